package backoff_test

import (
	"fmt"
	"time"

	"github.com/retrykit/retrykit/backoff"
)

// show prints five delays, with the randomness fixed at a half.
func show(s backoff.Strategy) {
	var delays []time.Duration
	for step := (backoff.Step{Retry: 1, Rand: 0.5}); step.Retry <= 5; step.Retry++ {
		step.Prev = s.Delay(step)
		delays = append(delays, step.Prev)
	}
	fmt.Println(delays)
}

func Example_curves() {
	show(backoff.Constant(time.Second))
	show(backoff.Linear(time.Second, time.Minute))
	show(backoff.Fibonacci(time.Second, time.Minute))
	show(backoff.Exponential(time.Second, 10*time.Second))
	show(backoff.ExponentialBy(3, time.Second, time.Minute))
	// Output:
	// [1s 1s 1s 1s 1s]
	// [1s 2s 3s 4s 5s]
	// [1s 1s 2s 3s 5s]
	// [1s 2s 4s 8s 10s]
	// [1s 3s 9s 27s 1m0s]
}

func Example_jitter() {
	show(backoff.FullJitter(backoff.Exponential(time.Second, time.Minute)))
	show(backoff.EqualJitter(backoff.Exponential(time.Second, time.Minute)))
	show(backoff.DecorrelatedJitter(time.Second, time.Minute))
	// Output:
	// [500ms 1s 2s 4s 8s]
	// [750ms 1.5s 3s 6s 12s]
	// [2s 3.5s 5.75s 9.125s 14.1875s]
}

func ExampleFunc() {
	table := []time.Duration{0, time.Second, time.Minute}
	strategy := backoff.Func(func(s backoff.Step) time.Duration {
		return table[min(s.Retry, len(table))-1]
	})
	show(strategy)
	// Output: [0s 1s 1m0s 1m0s 1m0s]
}
