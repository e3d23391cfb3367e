package migration_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	avast "github.com/avast/retry-go/v5"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/retry"
)

func Example_avast() {
	ctx, wait := context.Background(), time.Millisecond
	load, _ := failing(errDown)

	// Before
	v1, err1 := avast.NewWithData[string](avast.Context(ctx), avast.Attempts(3),
		avast.Delay(wait), avast.DelayType(avast.FixedDelay)).Do(func() (string, error) { return load(ctx) })

	// After
	v2, err2 := retry.Run(ctx, load, retry.WithMaxAttempts(3), retry.WithBackoff(backoff.Constant(wait)))

	if all, ok := errors.AsType[avast.Error](err1); ok {
		fmt.Printf("before: value=%q errors=%v\n", v1, all.WrappedErrors())
	}
	if gaveUp, ok := errors.AsType[*retry.Error](err2); ok {
		fmt.Printf("after: value=%q attempts=%d last=%v\n", v2, gaveUp.Attempts, gaveUp.Last)
	}
	// Output:
	// before: value="" errors=[down down down]
	// after: value="partial" attempts=3 last=down
}

func Example_avastZeroAttempts() {
	runs := 0
	recovers := func() error {
		if runs++; runs < 20 {
			return errDown
		}
		return nil
	}

	err := avast.New(avast.Attempts(0), avast.Delay(0), avast.DelayType(avast.FixedDelay)).Do(recovers)
	fmt.Printf("before: runs=%d error=%v\n", runs, err)

	for _, limit := range []retry.Option{retry.WithMaxAttempts(0), retry.Forever()} {
		runs = 0
		err = retry.Do(context.Background(), func(context.Context) error { return recovers() },
			limit, retry.WithBackoff(backoff.Constant(0)))
		fmt.Printf("after: runs=%d error=%v\n", runs, err)
	}
	// Output:
	// before: runs=20 error=<nil>
	// after: runs=0 error=retry: invalid option: WithMaxAttempts(0): need at least 1; for no limit use Forever
	// after: runs=20 error=<nil>
}
