package fanout_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/docs/recipes/fanout"
	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

var errDown = errors.New("down")

func ExampleMap() {
	var attempts atomic.Int32
	lookUp := func(_ context.Context, id string) (string, error) {
		if attempts.Add(1) <= 2 {
			return "", errDown
		}
		return strings.ToUpper(id), nil
	}

	budget := policy.NewBudget() // one for the dependency, kept between batches
	names, err := fanout.Map(context.Background(), []string{"a", "b", "c"}, 2, budget, lookUp,
		retry.WithClock(clock.NewAuto()))

	fmt.Println(names, err, attempts.Load())
	// Output: [A B C] <nil> 5
}

func TestAnOutageCostsOneBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var attempts atomic.Int32
		budget := policy.NewBudget(policy.WithTokens(10), policy.WithTokensPerSecond(0))

		_, err := fanout.Map(t.Context(), make([]int, 100), 100, budget, func(context.Context, int) (int, error) {
			attempts.Add(1)
			return 0, errDown
		}, retry.WithBackoff(backoff.Constant(time.Second)))

		rig.ErrorIs(t, err, errDown)
		rig.ErrorIs(t, err, policy.ErrBudget)
		rig.Equal(t, "attempts", 100+10, attempts.Load())
	})
}

func TestAFailureCancelsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int32

		results, err := fanout.Map(t.Context(), []int{0, 1, 2, 3, 4}, 3, policy.NewBudget(), func(ctx context.Context, n int) (int, error) {
			started.Add(1)
			if n == 0 {
				time.Sleep(time.Second)
				return 0, retry.Permanent(errDown)
			}
			<-ctx.Done()
			return 0, ctx.Err()
		})

		rig.ErrorIs(t, err, errDown)
		rig.Equal(t, "results", nil, results)
		rig.Equal(t, "calls started", 3, started.Load())
	})
}
