package retry_test

import (
	"context"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func TestBadOptions(t *testing.T) {
	op := func(context.Context) (int, error) { panic("ran") }
	for name, opt := range map[string]retry.Option{
		"WithMaxAttempts(0)":       retry.WithMaxAttempts(0),
		"WithMaxAttempts(-1)":      retry.WithMaxAttempts(-1),
		"WithMaxElapsed(0s)":       retry.WithMaxElapsed(0),
		"WithAttemptTimeout(-1ns)": retry.WithAttemptTimeout(-1),
		"WithResetAfter(-1ns)":     retry.WithResetAfter(-1),
		"WithMaxRetryAfter(-1ns)":  retry.WithMaxRetryAfter(-1),
		"WithBackoff(nil)":         retry.WithBackoff(nil),
		"WithBackoff":              retry.WithBackoff(backoff.FullJitter(nil)),
		"WithRetryIf":              retry.WithRetryIf(nil),
		"WithPolicy":               retry.WithPolicy(policy.NewBudget(), nil),
		"WithPolicy(nil)":          retry.WithPolicy((*policy.Breaker)(nil)),
		"WithClock":                retry.WithClock(nil),
		"WithRand":                 retry.WithRand(nil),
		"WithObserver":             retry.WithObserver(nil),
		"WithLogger":               retry.WithLogger(nil),
		"WithMaxCopies(0)":         retry.WithMaxCopies(0),
		"WithRelease":              retry.WithRelease[int](nil),
	} {
		_, inRun := retry.Run(t.Context(), op, retry.Options(opt))
		_, inUntil := retry.Until(t.Context(), op, func(int) bool { return true }, opt, retry.Forever())
		_, inHedge := retry.Hedge(t.Context(), sec, op, retry.Options(), retry.Options(opt))
		for _, err := range []error{inRun, inUntil, inHedge} {
			testutil.Is(t, err, retry.ErrInvalidOption)
			if !strings.Contains(err.Error(), name) {
				t.Errorf("%q does not name %s", err, name)
			}
		}
	}
}

func TestLaterOptionsWinOrAccumulate(t *testing.T) {
	var seen []string
	mark := func(name string) retry.Option {
		return retry.Options(
			retry.WithPolicy(policy.Gate(func(context.Context) error { seen = append(seen, "policy "+name); return nil })),
			retry.WithObserver(func(context.Context, retry.Event) { seen = append(seen, "observer "+name) }),
		)
	}
	base := retry.Options(retry.Forever(), mark("a"))
	for _, name := range []string{"b", "c"} { // the first must leave base as it was
		seen = nil
		err := retry.Do(t.Context(), func(context.Context) error { return boom }, base, retry.WithMaxAttempts(1), mark(name))
		testutil.Equal(t, "calls", seen, []string{"policy a", "policy " + name, "observer a", "observer " + name})
		testutil.Equal(t, "text", err.Error(), "boom (gave up after 1 attempt: retries exhausted: attempt limit reached)")
	}
}
