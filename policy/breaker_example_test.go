package policy_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func ExampleNewBreaker() {
	breaker := policy.NewBreaker(policy.WithFailures(2), policy.WithStateChange(func(from, to policy.State) {
		fmt.Println(from, "->", to)
	}))
	c := clock.NewAuto()
	opts := retry.Options(retry.WithPolicy(breaker), retry.WithBackoff(backoff.Constant(0)), retry.WithClock(c))
	fmt.Println(retry.Do(context.Background(), func(context.Context) error { return errors.New("down") }, opts))
	c.Advance(10 * time.Second)
	fmt.Println(retry.Do(context.Background(), func(context.Context) error { return nil }, opts))
	// Output:
	// closed -> open
	// down (gave up after 2 attempts: circuit breaker is open for another 10s)
	// open -> half-open
	// half-open -> closed
	// <nil>
}

func ExampleBreaker_ForceOpen() {
	breaker := policy.NewBreaker()
	ping := func(context.Context) error { return nil }

	breaker.ForceOpen()
	fmt.Println(retry.Do(context.Background(), ping, retry.WithPolicy(breaker)))
	breaker.Reset()
	fmt.Println(retry.Do(context.Background(), ping, retry.WithPolicy(breaker)))
	// Output:
	// gave up after 0 attempts: circuit breaker is open until it is reset
	// <nil>
}

func ExampleOpenError() {
	breaker := policy.NewBreaker(policy.WithFailures(1), policy.WithCooldown(time.Minute))
	err := retry.Do(context.Background(), func(context.Context) error { return errors.New("down") },
		retry.WithPolicy(breaker), retry.WithBackoff(backoff.Constant(0)), retry.WithClock(clock.NewAuto()))
	if open, ok := errors.AsType[*policy.OpenError](err); ok {
		fmt.Println("come back in", open.Left)
	}
	// Output: come back in 1m0s
}

func ExampleWithOpenWait() {
	breaker := policy.NewBreaker(
		policy.WithOpenWait(clock.Never),
		policy.WithMaxCooldown(time.Minute),
	)
	c := clock.NewAuto()
	start := c.Now()
	err := retry.Do(context.Background(), func(context.Context) error {
		now := c.Now().Sub(start)
		fmt.Print(now, " ")
		if now < 2*time.Minute {
			return errors.New("down")
		}
		return nil
	}, retry.Forever(), retry.WithPolicy(breaker), retry.WithBackoff(backoff.Constant(time.Second)), retry.WithClock(c))
	fmt.Println(err)
	// Output: 0s 1s 2s 3s 4s 14s 34s 1m14s 2m14s <nil>
}

func ExampleWithProbes() {
	breaker := policy.NewBreaker(policy.WithFailures(1), policy.WithProbes(3))
	c := clock.NewFake()
	opts := retry.Options(retry.WithPolicy(breaker), retry.WithMaxAttempts(1), retry.WithClock(c))
	_ = retry.Do(context.Background(), func(context.Context) error { return errors.New("down") }, opts)
	c.Advance(10 * time.Second)
	for range 3 {
		_ = retry.Do(context.Background(), func(context.Context) error { return nil }, opts)
		fmt.Println(breaker.State())
	}
	// Output:
	// half-open
	// half-open
	// closed
}
