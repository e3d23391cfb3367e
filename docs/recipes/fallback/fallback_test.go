package fallback_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/docs/recipes/fallback"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

var errDown, errGone = errors.New("down"), errors.New("gone")

type loader = func(context.Context) (int, error)

func answer(n int, err error) loader { return func(context.Context) (int, error) { return n, err } }

func ExampleCache() {
	ctx := context.Background()
	opts := retry.Options(retry.WithPolicy(policy.NewBreaker()), retry.WithClock(clock.NewAuto()))
	price := fallback.Cache[int]{MaxAge: time.Hour}

	fmt.Println(price.Get(ctx, answer(42, nil), opts))
	fmt.Println(price.Get(ctx, answer(0, errDown), opts)) // the attempts run out
	fmt.Println(price.Get(ctx, answer(0, errDown), opts)) // the breaker opens
	fmt.Println(price.Get(ctx, answer(43, nil), opts))    // and load is not called
	// Output:
	// 42 false <nil>
	// 42 true <nil>
	// 42 true <nil>
	// 42 true <nil>
}

func TestWhenTheValueStandsIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		canceled, cancel := context.WithCancel(ctx)
		cancel()
		expired, cancel := context.WithTimeout(ctx, 0)
		defer cancel()
		down := answer(0, errDown)

		cache := fallback.Cache[int]{MaxAge: time.Hour}
		for _, step := range []struct {
			name  string
			after time.Duration
			ctx   context.Context
			load  loader
			value int
			stale bool
			err   error
		}{
			{"nothing remembered", 0, ctx, down, 0, false, errDown},
			{"loaded", 0, ctx, answer(1, nil), 1, false, nil},
			{"canceled", 0, canceled, down, 0, false, context.Canceled},
			{"deadline passed", 0, expired, down, 1, true, nil},
			{"young enough", 59 * time.Minute, ctx, down, 1, true, nil},
			{"too old", 2 * time.Minute, ctx, down, 0, false, errDown},
			{"loaded again", 0, ctx, answer(2, nil), 2, false, nil},
			{"deleted", 0, ctx, answer(0, retry.Permanent(errGone)), 0, false, errGone},
			{"stays deleted", 0, ctx, down, 0, false, errDown},
		} {
			time.Sleep(step.after)
			value, stale, err := cache.Get(step.ctx, step.load)
			if value != step.value || stale != step.stale || !errors.Is(err, step.err) {
				t.Errorf("%s: got %d, %t, %v; want %d, %t, %v", step.name, value, stale, err, step.value, step.stale, step.err)
			}
		}
	})
}
