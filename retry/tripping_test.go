package retry_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// eachLoop runs f in a bubble, for each way to enter the loop.
func eachLoop(t *testing.T, f func(*testing.T, loopFunc)) {
	valued := func(op func(context.Context) error) func(context.Context) (int, error) {
		return func(ctx context.Context) (int, error) { return 0, op(ctx) }
	}
	for name, loop := range map[string]loopFunc{
		"Do": retry.Do,
		"Until": func(ctx context.Context, op func(context.Context) error, opts ...retry.Option) error {
			_, err := retry.Until(ctx, valued(op), func(int) bool { return true }, append(opts, retry.WithMaxElapsed(24*time.Hour))...)
			return err
		},
		"Hedge": func(ctx context.Context, op func(context.Context) error, opts ...retry.Option) error {
			_, err := retry.Hedge(ctx, 24*time.Hour, valued(op), opts...)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { f(t, loop) }) })
	}
}

type loopFunc = func(context.Context, func(context.Context) error, ...retry.Option) error

// playing returns an operation that takes the steps on the real clock.
func playing(steps ...testutil.Step) func(context.Context) error {
	script := testutil.NewScript(clock.Real(), steps...)
	return func(ctx context.Context) error { _, err := script.Op(ctx); return err }
}

func TestACallThatOpensTheBreakerEndsAtOnce(t *testing.T) {
	const wait = 10 * time.Second
	for name, tt := range map[string]struct {
		failures int
		cooldown time.Duration
		want     []error
		elapsed  time.Duration
	}{
		"on its first attempt":        {1, time.Hour, []error{testutil.ErrBoom, policy.ErrOpen}, 0},
		"on its second":               {2, time.Hour, []error{testutil.ErrBoom, policy.ErrOpen}, wait},
		"unless the wait outlasts it": {1, time.Second, []error{nil}, wait},
	} {
		t.Run(name, func(t *testing.T) {
			eachLoop(t, func(t *testing.T, loop loopFunc) {
				breaker, start := policy.NewBreaker(policy.WithFailures(tt.failures), policy.WithCooldown(tt.cooldown)), time.Now()
				op := playing(append(slices.Repeat([]testutil.Step{{Err: testutil.ErrBoom}}, tt.failures), testutil.Step{})...)
				testutil.Is(t, loop(t.Context(), op, every(wait), retry.WithPolicy(breaker)), tt.want...)
				testutil.Equal(t, "elapsed", time.Since(start), tt.elapsed)
			})
		})
	}
}

func TestAnAttemptThatMeetsTheCallersDeadlineIsAFailure(t *testing.T) {
	for name, tt := range map[string]struct {
		deadline, cancel time.Duration
		want             policy.Outcome
	}{
		"a deadline":   {time.Second, time.Minute, policy.Failure},
		"cancellation": {time.Minute, time.Second, policy.Abandoned},
	} {
		t.Run(name, func(t *testing.T) {
			eachLoop(t, func(t *testing.T, loop loopFunc) {
				var heard outcomes
				ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
				time.AfterFunc(tt.cancel, cancel)
				err := loop(ctx, playing(testutil.Step{Takes: time.Hour}), retry.WithPolicy(spy(&heard)))
				testutil.Is(t, err, ctx.Err())
				testutil.Equal(t, "outcomes", heard, outcomes{tt.want})
			})
		})
	}
}
