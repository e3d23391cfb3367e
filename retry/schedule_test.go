package retry_test

import (
	"context"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestSchedules(t *testing.T) {
	hint := func(d time.Duration) step { return step{Err: retry.After(boom, d)} }
	slow := func(d time.Duration) step { return step{Takes: d, Err: boom} }
	doubling := retry.WithBackoff(backoff.Exponential(sec, time.Hour))
	exhausted, late := []error{retry.ErrExhausted}, []error{retry.ErrExhausted, context.DeadlineExceeded}
	for name, tt := range map[string]struct {
		deadline time.Duration
		opts     []retry.Option
		steps    []step
		starts   times
		ends     time.Duration
		errs     []error
		says     string
	}{
		"a time limit lifts the default limit": {
			opts: []retry.Option{retry.WithMaxElapsed(15 * sec), every(3 * sec)}, steps: []step{fail},
			starts: times{0, 3 * sec, 6 * sec, 9 * sec, 12 * sec, 14990 * ms}, ends: 14990 * ms, errs: exhausted, says: "time limit",
		},
		"a time limit cuts an attempt": {
			opts: []retry.Option{retry.WithMaxElapsed(2 * sec)}, steps: []step{hang},
			starts: times{0}, ends: 2 * sec, errs: exhausted, says: "time limit",
		},
		"an attempt timeout is retried": {
			opts: []retry.Option{retry.WithAttemptTimeout(sec), every(sec)}, steps: []step{hang, ok},
			starts: times{0, 2 * sec}, ends: 2 * sec,
		},
		"the last wait leaves room for an attempt like the first": {
			deadline: 10 * sec, opts: []retry.Option{retry.Options(every(time.Hour))}, steps: []step{slow(4 * sec), {Takes: 4 * sec}},
			starts: times{0, 4990 * ms}, ends: 8990 * ms,
		},
		"no sleep where no attempt can follow": {
			deadline: 10 * sec, opts: []retry.Option{every(5 * sec)}, steps: []step{slow(6 * sec)},
			starts: times{0}, ends: 6 * sec, errs: late,
		},
		"one slow attempt does not forfeit the rest of the time": {
			deadline: 10 * sec, opts: []retry.Option{every(sec)}, steps: []step{slow(6 * sec), ok},
			starts: times{0, 7 * sec}, ends: 7 * sec,
		},
		"nor does one that leaves just room for another": {
			opts: []retry.Option{retry.WithMaxElapsed(15 * sec), every(5 * sec)}, steps: []step{slow(7 * sec), fail, ok},
			starts: times{0, 7 * sec, 12 * sec}, ends: 12 * sec,
		},
		"a hint replaces the backoff and does not feed it": {
			opts:  []retry.Option{roll(0.5), retry.WithBackoff(backoff.Func(func(s backoff.Step) time.Duration { return s.Prev + sec }))},
			steps: []step{fail, hint(10 * sec), fail, ok}, starts: times{0, sec, 12 * sec, 14 * sec}, ends: 14 * sec,
		},
		"a hint that is not positive is ignored": {
			opts: []retry.Option{every(sec)}, steps: []step{hint(0), hint(-sec), ok}, starts: times{0, sec, 2 * sec}, ends: 2 * sec,
		},
		"a hint past the cap": {
			steps: []step{hint(math.MaxInt64)}, starts: times{0}, errs: exhausted, says: "WithMaxRetryAfter(1m0s)",
		},
		"a hint past the deadline": {
			deadline: 30 * sec, steps: []step{hint(time.Minute)}, starts: times{0}, errs: late, says: "asked for a wait of 1m0s",
		},
		"a hint's jitter keeps within the deadline": {
			deadline: 10*sec + 5*ms, steps: []step{hint(10 * sec), ok}, starts: times{0, 10 * sec}, ends: 10 * sec,
		},
		"an hour of health restarts everything": {
			opts:   []retry.Option{doubling, retry.WithMaxAttempts(3), retry.WithMaxElapsed(30 * sec), retry.WithResetAfter(time.Minute)},
			steps:  []step{fail, fail, slow(time.Hour), fail},
			starts: times{0, sec, 3 * sec, time.Hour + 4*sec, time.Hour + 6*sec}, ends: time.Hour + 6*sec, errs: exhausted, says: "5 attempts",
		},
		"our own timeout restarts nothing": {
			opts:  []retry.Option{doubling, retry.WithMaxAttempts(2), retry.WithAttemptTimeout(5 * sec), retry.WithResetAfter(sec)},
			steps: []step{hang}, starts: times{0, 6 * sec}, ends: 11 * sec, errs: late,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := t.Context(), func() {}
				if tt.deadline > 0 {
					ctx, cancel = context.WithTimeout(ctx, tt.deadline)
				}
				defer cancel()
				s := testutil.NewScript(clock.Real(), tt.steps...)
				_, err := retry.Run(ctx, s.Op, tt.opts...)
				testutil.Equal(t, "starts", s.Starts(), tt.starts)
				testutil.Equal(t, "ends", s.Elapsed(), tt.ends)
				testutil.Is(t, err, tt.errs...)
				if (err == nil) != (tt.errs == nil) || err != nil && !strings.Contains(err.Error(), tt.says) {
					t.Errorf("got error %v, want %v saying %q", err, tt.errs, tt.says)
				}
			})
		})
	}
}

func TestAFakeClockHasOnlyItsOwnDeadlines(t *testing.T) {
	guard, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c := clock.NewAuto()
	opts := retry.Options(retry.WithClock(c), every(time.Hour))
	s := testutil.NewScript(c, fail, step{Err: retry.After(boom, time.Minute)}, fail, ok)
	_, err := retry.Run(guard, s.Op, opts, roll(0))
	testutil.Is(t, err, nil)
	testutil.Equal(t, "elapsed", s.Elapsed(), 2*time.Hour+time.Minute)

	ctx, cancel := c.WithTimeout(t.Context(), 30*sec)
	defer cancel()
	s = testutil.NewScript(c, step{Err: retry.After(boom, time.Minute)})
	_, err = retry.Until(ctx, s.Op, func(int) bool { return true }, opts)
	testutil.Is(t, err, retry.ErrExhausted, context.DeadlineExceeded)
	testutil.Equal(t, "elapsed", s.Elapsed(), 0)
}

func TestCallersToldTheSameSpreadOut(t *testing.T) {
	waits := make(times, 200)
	var calls sync.WaitGroup
	for i := range waits {
		calls.Go(func() {
			s, onClock := auto(step{Err: retry.After(boom, 2*sec)}, ok)
			_, _ = retry.Run(t.Context(), s.Op, onClock)
			waits[i] = s.Elapsed()
		})
	}
	calls.Wait()
	testutil.Between(t, "shortest", slices.Min(waits), 2*sec, 2100*ms)
	testutil.Between(t, "longest", slices.Max(waits), 2300*ms, 2400*ms)
}
