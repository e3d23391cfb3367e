package policy_test

import (
	"context"
	"errors"
	"slices"
	"sync"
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

// callEvery makes calls through l, one every gap, and returns how many were refused.
func callEvery(l *policy.Limiter, calls int, gap time.Duration, op func()) int64 {
	var refused atomic.Int64
	var all sync.WaitGroup
	for range calls {
		all.Go(func() {
			err := retry.Do(context.Background(), func(context.Context) error { op(); return nil }, retry.WithPolicy(l))
			if errors.Is(err, policy.ErrLimited) {
				refused.Add(1)
			}
		})
		time.Sleep(gap)
	}
	all.Wait()
	return refused.Load()
}

// workers returns an operation that queues for one of n workers, for 100 ms of work.
func workers(n int) func() {
	busy := make(chan struct{}, n)
	return func() {
		busy <- struct{}{}
		time.Sleep(100 * ms)
		<-busy
	}
}

func TestLimiterFindsTheCapacityAndLetsGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, op := policy.NewLimiter(), workers(30)
		testutil.Equal(t, "refused at half the capacity", callEvery(l, 600, 7*ms, op), 0)

		var during policy.LimiterState
		time.AfterFunc(8*sec, func() { during = l.State() })
		served := 10_000 - callEvery(l, 10_000, ms, op)
		testutil.Between(t, "served in 10 s", served, 2900, 3300)
		testutil.Between(t, "limit", during.Limit, 30, 60)
		testutil.Equal(t, "overloaded", during.Overloaded, true)

		callEvery(l, 600, 7*ms, op)
		testutil.Equal(t, "overloaded afterwards", l.State().Overloaded, false)
		testutil.Equal(t, "refused by a server that has grown", callEvery(l, 2000, 0, workers(2000)), 0)
	})
}

func TestLimiterTellsASlowerServerFromAQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := policy.NewLimiter()
		for _, took := range []time.Duration{100 * ms, 500 * ms, 50 * ms} {
			testutil.Equal(t, "refused", callEvery(l, 3000, 5*ms, func() { time.Sleep(took) }), 0)
		}
	})
}

func TestLimiterLetsAttemptsPastHangingOnes(t *testing.T) {
	for want, l := range map[time.Duration]*policy.Limiter{5 * sec: policy.NewLimiter(), 0: policy.NewLimiter(policy.WithLimitWait(0))} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			testutil.Equal(t, "refused", callEvery(l, 100, 0, func() { time.Sleep(time.Hour) }), 0)
			testutil.Equal(t, "delay", time.Since(began)-time.Hour, want)
		})
	}
}

// A quarter of the first round hangs, and the search must not wait for it.
func TestLimiterLearnsBesideLongPolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, op := policy.NewLimiter(), workers(1)
		var n atomic.Int64
		mixed := func() {
			if n.Add(1) <= 4 {
				time.Sleep(time.Hour)
			} else {
				op()
			}
		}
		go callEvery(l, 200, 200*ms, mixed)
		time.Sleep(40 * sec)
		testutil.Between(t, "refused at five times the capacity", callEvery(l, 3000, 20*ms, op), 2000, 2500)
		time.Sleep(time.Hour)
	})
}

// saturated returns a limiter that failures have cut to 2, with both places
// taken, and the function that frees one.
func saturated(t *testing.T, opts ...policy.LimiterOption) (*driver, func(policy.Outcome)) {
	d := &driver{policy: policy.NewLimiter(opts...), clock: clock.Real()}
	d.try(10, policy.First, policy.Failure)
	_, _ = d.admit(t.Context(), policy.First)
	free, err := d.admit(t.Context(), policy.First)
	testutil.Is(t, err, nil)
	return d, free
}

func TestLimiterWaits(t *testing.T) {
	for name, c := range map[string]struct {
		opts     []policy.LimiterOption
		kind     policy.Kind
		deadline time.Duration
		want     []time.Duration // of one attempt after another
	}{
		"less once in vain": {deadline: time.Hour, want: []time.Duration{sec, 50 * ms}},
		"as told":           {opts: []policy.LimiterOption{policy.WithLimitWait(1500 * ms)}, deadline: time.Hour, want: []time.Duration{1500 * ms, 1500 * ms}},
		"not at all":        {opts: []policy.LimiterOption{policy.WithLimitWait(0)}, deadline: time.Hour, want: []time.Duration{0}},
		"half of its time":  {deadline: 400 * ms, want: []time.Duration{200 * ms}},
		"never as a hedge":  {kind: policy.Hedge, deadline: time.Hour, want: []time.Duration{0}},
	} {
		synctest.Test(t, func(t *testing.T) {
			d, _ := saturated(t, c.opts...)
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			defer cancel()
			for _, want := range c.want {
				began := time.Now()
				_, err := d.admit(ctx, c.kind)
				testutil.Is(t, err, policy.ErrLimited)
				testutil.Equal(t, name, time.Since(began), want)
			}
		})
	}
}

func TestLimiterServesTheNewestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, free := saturated(t)
		served := make(chan int, 3)
		for i := range cap(served) {
			go func() {
				if report, err := d.admit(t.Context(), policy.First); err == nil {
					served <- i
					report(policy.Abandoned)
				}
			}()
			synctest.Wait()
		}
		testutil.Equal(t, "state", d.policy.(*policy.Limiter).State(), policy.LimiterState{Limit: 2, InFlight: 2, Waiting: 3, Overloaded: true})
		free(policy.Abandoned)
		testutil.Equal(t, "order", []int{<-served, <-served, <-served}, []int{2, 1, 0})
	})
}

func TestLimiterBoundsItsQueue(t *testing.T) {
	if testing.Short() {
		t.Skip("starts 20,000 goroutines")
	}
	synctest.Test(t, func(t *testing.T) {
		d, _ := saturated(t)
		for range 20_010 {
			go d.admit(t.Context(), policy.First) //nolint:errcheck // only the count matters
		}
		synctest.Wait()
		testutil.Equal(t, "waiting", d.policy.(*policy.Limiter).State().Waiting, 20_000)
	})
}

func TestLimiterLosesNoPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			l := policy.NewLimiter()
			a := policy.Attempt{Clock: clock.Real()}
			var calls sync.WaitGroup
			for range rapid.IntRange(1, 8).Draw(t, "batches") {
				result := policy.Result{Outcome: rapid.SampledFrom(everyOutcome).Draw(t, "outcome"), Took: rapid.SampledFrom([]time.Duration{0, ms, sec, time.Hour}).Draw(t, "took")}
				ctx, cancel := context.WithCancel(context.Background())
				time.AfterFunc(rapid.SampledFrom([]time.Duration{0, sec, time.Minute}).Draw(t, "patience"), cancel)
				for _, a := range slices.Repeat([]policy.Attempt{a}, rapid.IntRange(1, 60).Draw(t, "calls")) {
					calls.Go(func() {
						if ticket, err := l.Admit(ctx, a); err == nil {
							time.Sleep(result.Took)
							l.Report(ctx, a, ticket, result)
						}
					})
				}
				time.Sleep(rapid.SampledFrom([]time.Duration{ms, sec, time.Minute}).Draw(t, "gap"))
				synctest.Wait()
				if s := l.State(); s.Limit < 2 || s.Waiting > 0 && s.InFlight < s.Limit {
					t.Errorf("attempts wait beside room, or there is none: %+v", s)
				}
			}
			calls.Wait()
			testutil.Equal(t, "left over", l.State().InFlight+l.State().Waiting, 0)
		})
	})
}
