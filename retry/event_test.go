package retry_test

import (
	"context"
	"encoding/json"
	"expvar"
	"log/slog"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func TestEvents(t *testing.T) {
	type key struct{}
	var events []retry.Event
	s, onClock := auto(fail)
	_, _ = retry.Run(context.WithValue(t.Context(), key{}, true), s.Op, onClock, every(sec), retry.WithMaxAttempts(3), retry.WithName("load"),
		retry.WithObserver(func(ctx context.Context, e retry.Event) {
			testutil.Equal(t, "context value", ctx.Value(key{}), any(true))
			events = append(events, e)
		}))
	testutil.Equal(t, "events", events, []retry.Event{
		{Stop: retry.Retrying, Name: "load", Attempt: 1, Outcome: policy.Failure, Err: boom, Delay: sec},
		{Stop: retry.Retrying, Name: "load", Attempt: 2, Retries: 1, Outcome: policy.Failure, Err: boom, Delay: sec, Elapsed: sec},
		{Stop: retry.Exhausted, Name: "load", Attempt: 3, Retries: 2, Outcome: policy.Failure, Err: retry.ErrExhausted, Elapsed: 2 * sec},
	}, cmpopts.EquateErrors())
	testutil.Equal(t, "a Stop out of range", retry.Stop(99).String(), "unknown")
}

// everyEnding makes one call that ends in each way.
func everyEnding(t *testing.T, observe retry.Option) {
	run := func(ctx context.Context, opt retry.Option, steps ...step) {
		s, onClock := auto(steps...)
		_, _ = retry.Run(ctx, s.Op, onClock, every(sec), retry.WithMaxAttempts(2), opt, observe)
	}
	run(t.Context(), retry.Option{}, ok)
	run(t.Context(), retry.Option{}, step{Err: retry.Permanent(boom)})
	run(t.Context(), retry.WithName("load"), fail, ok)
	run(t.Context(), retry.Option{}, step{Err: retry.After(boom, 100*sec)})
	run(t.Context(), retry.WithPolicy(refuse(policy.ErrOpen)), ok)
	ctx, cancel := context.WithCancel(t.Context())
	run(ctx, retry.WithRetryIf(func(error) bool { cancel(); return true }), fail)
}

func TestLogAtTheDefaultLevel(t *testing.T) {
	var log strings.Builder
	everyEnding(t, retry.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{ReplaceAttr: dropTime}))))
	testutil.Equal(t, "log", log.String(), `level=INFO msg=retrying name=load attempt=1 delay=1s error=boom
level=INFO msg=recovered name=load attempt=2 stop=succeeded
level=WARN msg="gave up" attempt=1 stop=exhausted error="boom (gave up after 1 attempt: retries exhausted: the server asked for a wait of 1m40s, more than WithMaxRetryAfter(1m0s))"
level=WARN msg="gave up" attempt=0 stop=refused error="gave up after 0 attempts: circuit breaker is open"
level=WARN msg="gave up" attempt=1 stop=canceled error="boom (gave up after 1 attempt: context canceled)"
`)
}

func TestStats(t *testing.T) {
	var stats retry.Stats
	testutil.Equal(t, "rate of nothing", stats.Snapshot().RetryRate(), 0)
	everyEnding(t, retry.WithObserver(stats.Observe))
	var published map[string]float64
	testutil.Is(t, json.Unmarshal([]byte(expvar.Var(&stats).String()), &published), nil)
	testutil.Equal(t, "JSON", published, map[string]float64{
		"calls": 6, "attempts": 6, "retries": 1, "recovered": 1, "failed": 4, "refused": 1, "retry_rate": 1.0 / 6,
	})
}
