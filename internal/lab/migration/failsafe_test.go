package migration_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/retrypolicy"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// The breaker opens after two runs. failsafe-go goes on to spend its remaining
// retries on the open breaker; retrykit stops, and keeps the real failure.
func Example_failsafe() {
	ctx := context.Background()
	load, runs := failing(errDown)

	// Before
	retries := retrypolicy.NewBuilder[string]().WithMaxRetries(4).Build()
	cb := circuitbreaker.NewBuilder[string]().WithFailureThreshold(2).Build()
	_, err1 := failsafe.With[string](retries, cb).WithContext(ctx).Get(func() (string, error) { return load(ctx) })

	// After
	breaker := policy.NewBreaker(policy.WithFailures(2))
	_, err2 := retry.Run(ctx, load, retry.WithMaxAttempts(5),
		retry.WithBackoff(backoff.Constant(0)), retry.WithPolicy(breaker))

	fmt.Println("runs of both:", *runs)
	fmt.Printf("before: open=%t exhausted=%t down=%t\n",
		errors.Is(err1, circuitbreaker.ErrOpen), errors.Is(err1, retrypolicy.ErrExceeded), errors.Is(err1, errDown))
	fmt.Printf("after: open=%t exhausted=%t down=%t\n",
		errors.Is(err2, policy.ErrOpen), errors.Is(err2, retry.ErrExhausted), errors.Is(err2, errDown))
	// Output:
	// runs of both: 4
	// before: open=true exhausted=true down=false
	// after: open=true exhausted=false down=true
}
