package policy_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func ExampleNewLimiter() {
	limiter := policy.NewLimiter()
	guarded := retry.WithPolicy(limiter)
	fmt.Printf("%+v\n", limiter.State())

	busy := func(context.Context) error { return errors.New("too many connections") }
	_ = retry.Do(context.Background(), busy, guarded, retry.WithMaxAttempts(10), retry.WithClock(clock.NewAuto()))
	fmt.Printf("%+v\n", limiter.State())
	// Output:
	// {Limit:20 InFlight:0 Waiting:0 Overloaded:false}
	// {Limit:2 InFlight:0 Waiting:0 Overloaded:true}
}

func ExampleNewQuantile() {
	ctx, fake := context.Background(), clock.NewFake()
	lookup := func(context.Context) (string, error) {
		fake.Advance(30 * time.Millisecond)
		return "found", nil
	}

	slow := policy.NewQuantile(0.95)
	opts := retry.Options(retry.WithPolicy(slow), retry.WithClock(fake))
	for range 20 {
		_, _ = retry.Hedge(ctx, slow.Delay(), lookup, opts)
	}
	fmt.Println("a copy now starts after", slow.Delay())
	// Output: a copy now starts after 30ms
}
