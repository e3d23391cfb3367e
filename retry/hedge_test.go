package retry_test

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// onHedges returns an option under which extra copies, and only they, pass through wait.
func onHedges(wait func(context.Context) error) retry.Option {
	return retry.WithPolicy(policy.Funcs{Before: func(ctx context.Context, a policy.Attempt) error {
		if a.Kind != policy.Hedge {
			return nil
		}
		return wait(ctx)
	}})
}

func TestHedge(t *testing.T) {
	takes := func(d time.Duration, err error) step { return step{Takes: d, Err: err} }
	empty := policy.NewBudget(policy.WithTokens(1), policy.WithTokensPerSecond(0), policy.WithTokensPerSuccess(0))
	_, _ = empty.Admit(t.Context(), policy.Attempt{Kind: policy.Retry, Clock: clock.Real()})
	for name, tt := range map[string]struct {
		opt    retry.Option
		steps  []step
		starts times
		ends   time.Duration
		value  int
		err    error
	}{
		"a quick answer":            {steps: []step{takes(ms, nil)}, starts: times{0}, ends: ms, value: 1},
		"the copy wins":             {steps: []step{hang, ok}, starts: times{0, sec}, ends: sec, value: 2},
		"two at once by default":    {steps: []step{takes(9*sec, nil)}, starts: times{0, sec}, ends: 9 * sec, value: 1},
		"more, within the limit":    {opt: retry.WithMaxCopies(9), steps: []step{takes(9*sec, nil)}, starts: times{0, sec, 2 * sec, 3 * sec}, ends: 9 * sec, value: 1},
		"a fast failure loses":      {steps: []step{takes(9*sec, nil), fail}, starts: times{0, sec, 2 * sec, 3 * sec}, ends: 9 * sec, value: 1},
		"a hint stops more copies":  {steps: []step{takes(3*sec, boom), {Err: retry.After(boom, 20*sec)}, ok}, starts: times{0, sec, 23 * sec}, ends: 23 * sec, value: 3},
		"a permanent error ends it": {steps: []step{hang, {Err: retry.Permanent(boom)}}, starts: times{0, sec}, ends: sec, value: 2, err: boom},
		"all fail, so it backs off": {steps: []step{takes(1500*ms, boom)}, opt: retry.WithMaxAttempts(2), starts: times{0, sec}, ends: 2500 * ms, value: 2, err: retry.ErrExhausted},
		"quick failures back off":   {steps: []step{fail}, starts: times{0, 10 * sec, 20 * sec, 30 * sec}, ends: 30 * sec, value: 4, err: retry.ErrExhausted},
		"an empty budget":           {opt: retry.WithPolicy(empty), steps: []step{takes(9*sec, nil)}, starts: times{0}, ends: 9 * sec, value: 1},
		"a refused first copy":      {opt: retry.WithPolicy(refuse(boom)), steps: []step{ok}, err: boom},
		"a time limit cuts the lot": {opt: retry.Options(retry.WithMaxElapsed(5*sec), retry.WithMaxAttempts(2)), steps: []step{hang, fail}, starts: times{0, sec}, ends: 5 * sec, value: 2, err: boom},
		"a refused copy is asked for again": {
			opt: retry.Options(retry.WithMaxAttempts(2), retry.WithPolicy(refuse(nil, boom, boom))), steps: []step{hang, ok}, starts: times{0, 3 * sec}, ends: 3 * sec, value: 2,
		},
		"a hint stops a copy that was waiting": {
			opt:   retry.Options(retry.WithMaxCopies(3), onHedges(func(context.Context) error { time.Sleep(1500 * ms); return nil })),
			steps: []step{takes(9*sec, nil), {Err: retry.After(boom, 20*sec)}}, starts: times{0, 2500 * ms}, ends: 9 * sec, value: 1,
		},
		"a freed slot starts no copy after the end": {
			opt:   retry.WithPolicy(policy.NewBulkhead(1), policy.Funcs{After: func(context.Context, policy.Attempt, policy.Result) { time.Sleep(ms) }}),
			steps: []step{takes(2*sec, retry.Permanent(boom)), ok}, starts: times{0}, ends: 2*sec + ms, value: 1, err: boom,
		},
		"a copy that waits for ever": {
			opt:   onHedges(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }),
			steps: []step{takes(2*sec, boom), ok}, starts: times{0, 12 * sec}, ends: 12 * sec, value: 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := testutil.NewScript(clock.Real(), tt.steps...)
				v, err := retry.Hedge(t.Context(), sec, s.Op, every(10*sec), roll(0), tt.opt)
				testutil.Equal(t, "starts", s.Starts(), tt.starts)
				testutil.Equal(t, "ends", s.Elapsed(), tt.ends)
				testutil.Equal(t, "value", v, tt.value)
				testutil.Is(t, err, tt.err)
			})
		})
	}
}

func TestHedgeAccountsForEveryCopy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
			return step{Takes: testutil.Millis(0, 9).Draw(t, "takes"), Err: rapid.SampledFrom([]error{nil, boom, boom}).Draw(t, "err")}
		}), 1, 8).Draw(t, "steps")
		after, copies, limit := testutil.Millis(0, 4).Draw(t, "after"), rapid.IntRange(1, 4).Draw(t, "copies"), rapid.IntRange(1, 8).Draw(t, "limit")
		rapid.SyncTest(t, func(t *rapid.T) {
			s := testutil.NewScript(clock.Real(), steps...)
			var running, successes, released atomic.Int32
			_, err := retry.Hedge(context.Background(), after, func(ctx context.Context) (int, error) {
				testutil.Between(t, "copies at once", int(running.Add(1)), 1, copies)
				defer running.Add(-1)
				v, err := s.Op(context.WithoutCancel(ctx)) // so that losers succeed too
				if err == nil {
					successes.Add(1)
				}
				return v, err
			}, retry.WithMaxCopies(copies), retry.WithMaxAttempts(limit), retry.WithRelease(func(int) { released.Add(1) }))

			testutil.Equal(t, "still running", running.Load(), 0)
			testutil.Equal(t, "succeeded", err == nil, successes.Load() > 0)
			testutil.Equal(t, "released", released.Load(), max(successes.Load()-1, 0))
			testutil.Between(t, "runs", len(s.Starts()), 1, limit)
			if err != nil {
				testutil.Equal(t, "Attempts", gaveUp(t, err).Attempts, limit)
			}
		})
	})
}

func TestHedgeWithNoDelayDoesNotSpin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		_, err := retry.Hedge(t.Context(), 0, func(ctx context.Context) (int, error) {
			if runs.Add(1) == 1 {
				<-ctx.Done()
			}
			return 0, boom
		}, retry.WithMaxElapsed(100*ms))
		testutil.Is(t, err, retry.ErrExhausted)
		testutil.Between(t, "runs", int(runs.Load()), 2, 102)
	})
}

func TestHedgeOnAFakeClock(t *testing.T) {
	c := clock.NewFake()
	s := testutil.NewScript(c, hang, ok)
	go func() {
		testutil.Is(t, c.AwaitSleepers(t.Context(), 1), nil)
		c.Advance(sec)
	}()
	v, err := retry.Hedge(t.Context(), sec, s.Op, retry.WithClock(c))
	testutil.Is(t, err, nil)
	testutil.Equal(t, "winner", v, 2)
}

func TestHedgeCarriesAPanicToTheCaller(t *testing.T) {
	for _, culprit := range []int32{1, 2} {
		for want, leave := range map[any]func(){"oops": func() { panic("oops") }, nil: runtime.Goexit} {
			synctest.Test(t, func(t *testing.T) {
				var started atomic.Int32
				var released []int32
				slots := retry.WithPolicy(policy.NewBulkhead(2, policy.WithSlotWait(0)))
				left := make(chan any)
				go func() {
					defer func() { left <- recover() }()
					_, _ = retry.Hedge(t.Context(), sec, func(ctx context.Context) (int32, error) {
						n := started.Add(1)
						if n == culprit {
							time.Sleep(2 * sec)
							leave()
						}
						<-ctx.Done()
						return n, nil
					}, slots, retry.WithRelease(func(n int32) { released = append(released, n) }))
					t.Error("Hedge returned")
				}()
				testutil.Equal(t, "panic", <-left, want)
				testutil.Equal(t, "released the other", slices.Equal(released, []int32{3 - culprit}), true)
				testutil.Is(t, retry.Do(t.Context(), func(context.Context) error { return nil }, slots, slots), nil)
			})
		}
	}
}

func TestHedgeRejects(t *testing.T) {
	op := func(context.Context) (int, error) { panic("ran") }
	_, err := retry.Hedge(t.Context(), -1, op)
	testutil.Is(t, err, retry.ErrInvalidOption)
	_, err = retry.Hedge(t.Context(), sec, op, retry.WithRelease(func(string) {}))
	testutil.Is(t, err, retry.ErrInvalidOption)
}

func TestHedgeKeepsNoResultAlive(t *testing.T) {
	testutil.CheckFreed(t, func(c clock.Clock, data []byte) {
		_, err := retry.Hedge(t.Context(), time.Hour, func(context.Context) ([]byte, error) { return data, nil }, retry.WithClock(c))
		testutil.Equal(t, "succeeded", err == nil, true)
	})
}
