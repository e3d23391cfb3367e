package retry_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/retry"
)

// The inner loop has spent all 4 attempts, so the outer one adds none.
func Example_nestedLoops() {
	instant := retry.WithClock(clock.NewAuto()) // skips the waits
	queries := 0
	loadUser := func(ctx context.Context) error {
		return retry.Do(ctx, func(context.Context) error { queries++; return errors.New("database is down") }, instant)
	}

	err := retry.Do(context.Background(), loadUser, instant)
	if gaveUp, ok := errors.AsType[*retry.Error](err); ok {
		fmt.Println("queries:", queries, "attempts:", gaveUp.Attempts, "spent:", gaveUp.Spent)
	}
	// Output: queries: 4 attempts: 1 spent: 4
}

func ExampleProgress() {
	calls := 0
	put := func(items []int) (rejected []int) { // accepts 10 at a time
		calls++
		return items[min(10, len(items)):]
	}
	ctx, items := context.Background(), make([]int, 100)

	err := retry.Do(ctx, func(context.Context) error {
		before := len(items)
		if items = put(items); len(items) == 0 {
			return nil
		}
		err := fmt.Errorf("%d items were not accepted", len(items))
		if len(items) < before {
			return retry.Progress(err)
		}
		return err
	}, retry.WithClock(clock.NewAuto())) // skips the waits
	fmt.Println(calls, err)
	// Output: 10 <nil>
}

func ExampleScope() {
	scope := retry.NewScope(context.Background())
	_ = retry.Do(scope, func(context.Context) error { return errors.New("down") }, retry.WithClock(clock.NewAuto()))
	fmt.Println("retried already:", scope.GaveUp())
	// Output: retried already: true
}

func ExampleErrUnsafe() {
	charges := 0
	err := retry.Do(context.Background(), func(context.Context) error {
		charges++
		return fmt.Errorf("the reply was lost: %w", retry.ErrUnsafe)
	})
	fmt.Println(charges, err)
	// Output: 1 the reply was lost: not safe to repeat
}

func ExampleWithBackoff_byError() {
	errDeadlock := errors.New("deadlock")
	failures := []error{errDeadlock, errors.New("database is starting"), nil}

	strategy := backoff.Func(func(s backoff.Step) time.Duration {
		if errors.Is(s.Err, errDeadlock) {
			return 5 * time.Millisecond
		}
		return time.Second
	})
	_ = retry.Do(context.Background(), func(context.Context) (err error) {
		err, failures = failures[0], failures[1:]
		return err
	}, retry.WithBackoff(strategy), retry.WithClock(clock.NewAuto()), retry.WithObserver(func(_ context.Context, e retry.Event) {
		fmt.Println(e.Stop, e.Delay, e.Elapsed)
	}))
	// Output:
	// retrying 5ms 0s
	// retrying 1s 5ms
	// succeeded 0s 1.005s
}
