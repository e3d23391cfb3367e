//go:build !race

package retry_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func TestAllocations(t *testing.T) {
	timed, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	plain := retry.Options(retry.WithMaxAttempts(4), every(0))
	guarded := retry.Options(retry.WithPolicy(policy.NewPause(), policy.NewBudget(), policy.NewBreaker(), policy.NewBulkhead(1), policy.NewThrottle()))
	adaptive := retry.WithPolicy(policy.NewQuantile(0.95), policy.NewLimiter())
	observed := retry.Options(retry.WithObserver(new(retry.Stats).Observe), retry.WithLogger(slog.New(slog.DiscardHandler)))
	pool := policy.NewPool([]string{"a", "b", "c"})
	run := func(ctx context.Context, failures int, opts ...retry.Option) {
		_, err := retry.Run(ctx, func(context.Context) (int, error) {
			if failures--; failures >= 0 {
				return 0, boom
			}
			return 1, nil
		}, opts...)
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, tt := range map[string]struct {
		call func()
		most float64
	}{
		"no options":        {func() { run(t.Context(), 0) }, 0},
		"a bundle":          {func() { run(t.Context(), 0, plain) }, 0},
		"under a deadline":  {func() { run(timed, 0, plain) }, 0},
		"every policy":      {func() { run(t.Context(), 0, guarded) }, 0},
		"observers":         {func() { run(t.Context(), 0, observed) }, 0},
		"three failures":    {func() { run(t.Context(), 3, plain) }, 0},
		"Do, with a bundle": {func() { _ = retry.Do(t.Context(), func(context.Context) error { return nil }, plain) }, 0},
		"Across": {func() {
			_, _ = retry.Across(t.Context(), pool, func(context.Context, string) (int, error) { return 1, nil }, plain)
		}, 0},
		"a limiter and a quantile": {func() { run(t.Context(), 0, adaptive) }, 0},
		"inline options": {func() {
			run(t.Context(), 0, retry.WithMaxAttempts(4), retry.WithBackoff(backoff.FullJitter(backoff.Exponential(ms, sec))))
		}, 2},
	} {
		testutil.Between(t, name, testing.AllocsPerRun(100, tt.call), 0, tt.most)
	}
}
