package migration_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	cenkalti "github.com/cenkalti/backoff/v7"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/retry"
)

func Example_cenkalti() {
	ctx, wait := context.Background(), time.Millisecond
	load, _ := failing(errDown)

	// Before
	v1, err1 := cenkalti.Retry(ctx, func() (string, error) { return load(ctx) },
		cenkalti.WithMaxTries(3), cenkalti.WithBackOff(cenkalti.NewConstantBackOff(wait)))

	// After
	v2, err2 := retry.Run(ctx, load, retry.WithMaxAttempts(3), retry.WithBackoff(backoff.Constant(wait)))

	fmt.Println("before:", v1, errors.Is(err1, errDown), errors.Is(err1, cenkalti.ErrExhausted))
	fmt.Println("after:", v2, errors.Is(err2, errDown), errors.Is(err2, retry.ErrExhausted))
	// Output:
	// before: partial true true
	// after: partial true true
}

func Example_cenkaltiPermanent() {
	ctx := context.Background()

	_, err := cenkalti.Retry(ctx, func() (string, error) { return "", cenkalti.Permanent(errDown) })
	fmt.Println("before:", err)

	err = retry.Do(ctx, func(context.Context) error { return retry.Permanent(errDown) })
	fmt.Println("after:", err)

	// retrykit does not know the other library's mark.
	load, runs := failing(cenkalti.Permanent(errDown))
	_, _ = retry.Run(ctx, load, retry.WithBackoff(backoff.Constant(0)))
	fmt.Println("after, with the old mark: runs =", *runs)
	// Output:
	// before: backoff: permanent error (last error: down)
	// after: down
	// after, with the old mark: runs = 4
}

func Example_cenkaltiCanceledContext() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()

	load, runs := failing(errDown)
	_, _ = cenkalti.Retry(ctx, func() (string, error) { return load(ctx) })
	fmt.Println("before: runs =", *runs)

	load, runs = failing(errDown)
	_, _ = retry.Run(ctx, load)
	fmt.Println("after: runs =", *runs)
	// Output:
	// before: runs = 1
	// after: runs = 0
}
