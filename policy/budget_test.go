package policy_test

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
)

// The model is a bucket and a queue. The numbers are exact in binary, and each
// wait ends between two ticks, so that nothing turns on rounding or on a tie.
func TestBudgetAgreesWithModel(t *testing.T) {
	const tick, wait, perTick, perSuccess = 125 * ms, 600 * ms, 0.25, 0.125
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			size := rapid.IntRange(1, 3).Draw(t, "size")
			c := clock.NewFake()
			budget := policy.NewBudget(policy.WithTokens(size), policy.WithTokensPerSuccess(perSuccess), policy.WithTokenWait(wait))
			d := &driver{policy: budget, clock: c}
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()

			type attempt struct {
				kind   policy.Kind
				since  time.Time
				cancel func()
				want   error
				answer chan error
			}
			var waiting, running, answered []*attempt
			tokens := float64(size)
			add := func(n float64) {
				for tokens += n; tokens >= 1 && len(waiting) > 0; tokens-- {
					running, answered, waiting = append(running, waiting[0]), append(answered, waiting[0]), waiting[1:]
				}
				tokens = min(tokens, float64(size))
			}
			refuse := func(a *attempt, err error) {
				a.want, answered = err, append(answered, a)
				waiting = slices.DeleteFunc(waiting, func(b *attempt) bool { return a == b })
			}
			ask := func(t *rapid.T) {
				a := &attempt{kind: rapid.SampledFrom([]policy.Kind{policy.Retry, policy.Retry, policy.Hedge, policy.First}).Draw(t, "kind"), since: c.Now(), answer: make(chan error, 1)}
				ctx, cancel := context.WithCancel(ctx)
				a.cancel = cancel
				go func() { _, err := d.admit(ctx, a.kind); a.answer <- err }()
				switch {
				case a.kind == policy.First:
					running, answered = append(running, a), append(answered, a)
				case a.kind == policy.Hedge && tokens < 1:
					refuse(a, policy.ErrBudget)
				default:
					waiting = append(waiting, a)
					add(0)
				}
			}
			t.Repeat(map[string]func(*rapid.T){
				"ask": ask, "ask again": ask,
				"report": func(t *rapid.T) {
					if len(running) == 0 {
						t.Skip()
					}
					kind, o := running[0].kind, rapid.SampledFrom(everyOutcome).Draw(t, "outcome")
					running = running[1:]
					// It takes no time, so latency plays no part.
					budget.Report(ctx, policy.Attempt{Kind: kind, Clock: c}, policy.Ticket(c.Now().UnixNano()), policy.Result{Outcome: o})
					switch {
					case o.Healthy() && kind == policy.Retry:
						add(1 + perSuccess)
					case o.Healthy():
						add(perSuccess)
					case o == policy.NotRun && kind != policy.First:
						add(1)
					}
				},
				"cancel": func(t *rapid.T) {
					if len(waiting) == 0 {
						t.Skip()
					}
					a := rapid.SampledFrom(waiting).Draw(t, "waiter")
					a.cancel()
					refuse(a, context.Canceled)
				},
				"tick": func(*rapid.T) {
					for _, step := range []time.Duration{tick / 2, tick * 3 / 8, tick / 8} {
						c.Advance(step)
						synctest.Wait()
						for len(waiting) > 0 && c.Now().Sub(waiting[0].since) >= wait {
							refuse(waiting[0], policy.ErrSkip)
						}
						budget.Tokens() // takes a token that is due this very instant
						synctest.Wait()
						add(perTick * float64(step) / float64(tick))
					}
				},
				"": func(t *rapid.T) {
					synctest.Wait()
					for _, a := range answered {
						if len(a.answer) == 0 {
							t.Fatalf("an attempt is still waiting, want %v", a.want)
						}
						testutil.Is(t, <-a.answer, a.want)
					}
					answered = nil
					for _, a := range waiting {
						testutil.Equal(t, "answers to a waiter", len(a.answer), 0)
					}
					testutil.Equal(t, "tokens", budget.Tokens(), tokens, cmpopts.EquateApprox(0, 1e-6))
				},
			})
		})
	})
}

func TestBudgetDefaults(t *testing.T) {
	c := &rewound{Fake: clock.NewAuto()}
	budget := policy.NewBudget()
	d := &driver{policy: budget, clock: c}
	start := c.Now()
	testutil.Equal(t, "retries", d.try(60, policy.Retry, policy.Failure), 60)
	testutil.Between(t, "time for ten more than the bucket", c.Now().Sub(start), 5*sec, 5*sec+ms)
	testutil.Equal(t, "first attempts", d.try(1000, policy.First, policy.Failure), 1000)

	d.try(20, policy.First, policy.Success)
	testutil.Between(t, "tokens after 20 successes", budget.Tokens(), 2.999, 3.001)
	c.by = 27 * years
	budget.Tokens()
	c.Advance(10 * sec)
	testutil.Between(t, "tokens after 10 s with no traffic", budget.Tokens(), 22.999, 23.001)
	c.Advance(time.Hour)
	testutil.Equal(t, "tokens after an hour", budget.Tokens(), 50)
}

func drained(c clock.Clock, opts ...policy.BudgetOption) *driver {
	d := &driver{policy: policy.NewBudget(append(opts, policy.WithTokens(1), policy.WithTokensPerSecond(0))...), clock: c}
	d.try(1, policy.Retry, policy.Failure)
	return d
}

func TestFailFastBudgetEndsTheCall(t *testing.T) {
	_, err := drained(clock.NewFake(), policy.WithTokenWait(0)).admit(t.Context(), policy.Retry)
	testutil.Is(t, err, policy.ErrBudget)
	testutil.IsNot(t, err, policy.ErrSkip)
}

func TestBudgetWaitStopsShortOfTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 500*ms)
		defer cancel()
		_, err := drained(clock.Real()).admit(ctx, policy.Retry)
		testutil.Is(t, err, policy.ErrBudget, policy.ErrSkip)
		testutil.Is(t, ctx.Err(), nil)
	})
}

// queue starts n retries that wait on an empty budget, and returns the function
// that cancels them and says how many ended so.
func queue(n int) (cancel func() int) {
	d := drained(clock.Real(), policy.WithTokenWait(time.Hour))
	ctx, stop := context.WithCancel(context.Background())
	var waiters sync.WaitGroup
	var canceled atomic.Int32
	for range n {
		waiters.Go(func() {
			if _, err := d.admit(ctx, policy.Retry); err != nil && ctx.Err() != nil {
				canceled.Add(1)
			}
		})
	}
	return func() int {
		stop()
		waiters.Wait()
		return int(canceled.Load())
	}
}

func TestWaitersTakeLinearMemoryAndCancelAtOnce(t *testing.T) {
	sizes := []int{1000, 100_000}
	if testing.Short() {
		sizes[1] = 5000
	}
	synctest.Test(t, func(t *testing.T) {
		for _, n := range sizes {
			start, before := time.Now(), testutil.Heap()
			cancel := queue(n)
			synctest.Wait()
			testutil.Between(t, "heap bytes for each waiter", (testutil.Heap()-before)/int64(n), 0, 2048)
			testutil.Equal(t, "cancelled", cancel(), n)
			testutil.Equal(t, "time to cancel", time.Since(start), 0)
		}
	})
}

// The time for each waiter should not grow with their number.
func BenchmarkWaiters(b *testing.B) {
	for name, n := range map[string]int{"1000": 1000, "10000": 10_000, "100000": 100_000} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				cancel := queue(n)
				runtime.Gosched()
				cancel()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/waiter")
		})
	}
}
