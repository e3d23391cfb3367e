package clock_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/retry"
)

func alwaysFails(context.Context) error { return errors.New("down") }

func ExampleNewAuto() {
	ctx := context.Background()
	c := clock.NewAuto()
	start := c.Now()
	err := retry.Do(ctx, alwaysFails, retry.WithClock(c), retry.WithBackoff(backoff.Constant(time.Hour)))
	fmt.Println(errors.Is(err, retry.ErrExhausted), c.Now().Sub(start))
	// Output: true 3h0m0s
}

func ExampleNewFake() {
	ctx := context.Background()
	c := clock.NewFake()
	done := make(chan error)
	go func() { done <- retry.Do(ctx, alwaysFails, retry.WithClock(c), retry.WithMaxAttempts(2)) }()
	if err := c.AwaitSleepers(ctx, 1); err == nil { // the call is now in its backoff
		c.Advance(time.Second)
	}
	fmt.Println(<-done)
	// Output: down (gave up after 2 attempts: retries exhausted: attempt limit reached)
}
