package policy_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func up(context.Context) error   { return nil }
func down(context.Context) error { return errors.New("down") }

func Example() {
	database := retry.Options(retry.WithPolicy(
		policy.NewBreaker(),
		policy.NewBudget(),
		policy.NewBulkhead(20),
	))
	fmt.Println(retry.Do(context.Background(), up, database))
	// Output: <nil>
}

func ExampleNewBudget() {
	budget := policy.NewBudget(policy.WithTokens(2), policy.WithTokensPerSecond(0))
	fmt.Println(retry.Do(context.Background(), down, retry.WithPolicy(budget), retry.WithClock(clock.NewAuto())))
	fmt.Println(budget.Tokens())
	// Output:
	// down (gave up after 3 attempts: attempt skipped: retry budget is empty: retries exhausted: attempt limit reached)
	// 0
}

func ExampleNewBulkhead() {
	oneAtATime := retry.WithPolicy(policy.NewBulkhead(1, policy.WithSlotWait(0)))
	_ = retry.Do(context.Background(), func(ctx context.Context) error {
		fmt.Println(retry.Do(ctx, up, oneAtATime)) // while the slot is taken
		return nil
	}, oneAtATime)
	// Output: gave up after 0 attempts: bulkhead is full
}

func ExampleNewPause() {
	c := clock.NewAuto()
	start := c.Now()
	opts := retry.Options(retry.WithPolicy(policy.NewPause()), retry.WithMaxAttempts(1), retry.WithClock(c))
	_ = retry.Do(context.Background(), func(ctx context.Context) error { return retry.After(down(ctx), 5*time.Second) }, opts)
	_ = retry.Do(context.Background(), up, opts) // another call
	fmt.Println(c.Now().Sub(start).Truncate(time.Second))
	// Output: 5s
}

func ExampleNewThrottle() {
	opts := retry.Options(retry.WithPolicy(policy.NewThrottle()), retry.WithMaxAttempts(1), retry.WithRand(func() float64 { return 0.5 }))
	sent := 0
	for range 100 {
		if err := retry.Do(context.Background(), down, opts); !errors.Is(err, policy.ErrThrottled) {
			sent++
		}
	}
	fmt.Println(sent)
	// Output: 20
}

func ExampleGate() {
	maintenance := policy.Gate(func(context.Context) error { return errors.New("closed for maintenance") })
	fmt.Println(retry.Do(context.Background(), up, retry.WithPolicy(maintenance)))
	// Output: gave up after 0 attempts: closed for maintenance
}

func ExampleFuncs() {
	var retrying atomic.Int32
	atMostTenRetriesAtOnce := policy.Funcs{
		Before: func(_ context.Context, a policy.Attempt) error {
			if a.Kind == policy.Retry && retrying.Add(1) > 10 {
				retrying.Add(-1)
				return policy.ErrSkip
			}
			return nil
		},
		After: func(_ context.Context, a policy.Attempt, _ policy.Result) {
			if a.Kind == policy.Retry {
				retrying.Add(-1)
			}
		},
	}

	retrying.Store(10)
	fmt.Println(retry.Do(context.Background(), down, retry.WithPolicy(atMostTenRetriesAtOnce), retry.WithClock(clock.NewAuto())))
	// Output: down (gave up after 1 attempt: attempt skipped: retries exhausted: attempt limit reached)
}

// With no wait for a token, a call ends as soon as the budget is empty.
func ExampleWithTokenWait() {
	budget := policy.NewBudget(policy.WithTokens(1), policy.WithTokensPerSecond(0), policy.WithTokenWait(0))
	fmt.Println(retry.Do(context.Background(), down, retry.WithPolicy(budget), retry.WithClock(clock.NewAuto())))
	// Output: down (gave up after 2 attempts: retry budget is empty)
}

// Every other call fails, which would never make 5 failures in a row.
func ExampleWithFailureRate() {
	breaker := policy.NewBreaker(policy.WithFailureRate(0.5, 10, time.Minute))
	opts := retry.Options(retry.WithPolicy(breaker), retry.WithMaxAttempts(1))
	for range 5 {
		_ = retry.Do(context.Background(), up, opts)
		_ = retry.Do(context.Background(), down, opts)
	}
	fmt.Println(breaker.State())
	// Output: open
}
