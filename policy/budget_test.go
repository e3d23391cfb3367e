package policy_test

import (
	"context"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
)

// Whatever happens in whatever order, no more retries and hedges start than
// were paid for, every request is answered in time, and no token is stranded.
func TestBudgetKeepsItsPromises(t *testing.T) {
	const longestWait = 8 * sec
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			size := rapid.IntRange(1, 4).Draw(t, "size")
			h := newBudgeted(t, policy.WithTokens(size), policy.WithMaxWaiters(6))
			start, paid, started := time.Now(), float64(size), 0.0
			var waiting, running []*request
			ask := func(t *rapid.T) {
				waiting = append(waiting, h.ask(policy.Attempt{
					Kind:     rapid.SampledFrom([]policy.Kind{policy.Retry, policy.Retry, policy.Hedge, policy.First}).Draw(t, "kind"),
					Number:   rapid.IntRange(2, 5).Draw(t, "number"),
					Flexible: rapid.Bool().Draw(t, "flexible"),
					Undoes:   rapid.Bool().Draw(t, "undoes"),
				}))
			}
			t.Repeat(map[string]func(*rapid.T){
				"ask": ask, "ask again": ask,
				"report": func(t *rapid.T) {
					if len(running) == 0 {
						t.Skip()
					}
					r, o := running[0], rapid.SampledFrom(everyOutcome).Draw(t, "outcome")
					running = running[1:]
					switch {
					case o.Healthy() && r.Kind == policy.Retry:
						paid += 2.1
					case o.Healthy():
						paid += 0.1
					case o == policy.NotRun && r.Kind != policy.First:
						paid++
					}
					r.end(policy.Result{Outcome: o})
				},
				"cancel": func(t *rapid.T) {
					if len(waiting) == 0 {
						t.Skip()
					}
					r := rapid.SampledFrom(waiting).Draw(t, "waiter")
					r.cancel()
					synctest.Wait()
					testutil.Is(t, r.err, context.Canceled)
				},
				"sleep": func(t *rapid.T) {
					time.Sleep(rapid.SampledFrom([]time.Duration{ms, 300 * ms, 3 * sec}).Draw(t, "time"))
				},
				"": func(t *rapid.T) {
					time.Sleep(50 * ms) // for the pace
					h.Tokens()          // hands out a token that is due this very instant
					synctest.Wait()
					waiting = slices.DeleteFunc(waiting, func(r *request) bool {
						if r.admitted() {
							running = append(running, r)
							if r.Kind != policy.First {
								started++
							}
						}
						return r.answered
					})
					for _, r := range waiting {
						testutil.Equal(t, "kind of a waiter", r.Kind, policy.Retry)
						testutil.Between(t, "its wait", time.Since(r.asked), 0, longestWait)
						if !r.Flexible && size == 1 { // so that a broken route pays no more
							testutil.Between(t, "tokens while it waits", h.Tokens(), -1, 1)
						}
					}
					testutil.Between(t, "waiters", len(waiting), 0, 6)
					testutil.Between(t, "tokens", h.Tokens(), -float64(size), float64(size))
					testutil.Between(t, "started, and tokens left", started+h.Tokens(), -float64(size), paid+time.Since(start).Seconds()+1e-6)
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
	testutil.Equal(t, "retries", d.try(20, policy.Retry, policy.Abandoned), 20)
	testutil.Between(t, "time for ten more than the bucket", c.Now().Sub(start), 10*sec, 10*sec+ms)
	testutil.Equal(t, "first attempts", d.try(1000, policy.First, policy.Failure), 1000)

	d.try(20, policy.First, policy.Success)
	testutil.Between(t, "tokens after 20 successes", budget.Tokens(), 1.999, 2.001)
	c.by = 27 * years
	budget.Tokens()
	c.Advance(5 * sec)
	testutil.Between(t, "tokens after 5 s with no traffic", budget.Tokens(), 6.999, 7.001)
	c.Advance(time.Hour)
	testutil.Equal(t, "tokens after an hour", budget.Tokens(), 10)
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
	d := drained(clock.Real(), policy.WithTokenWait(time.Hour), policy.WithMaxWaiters(n))
	return crowd(n, func(ctx context.Context) error {
		_, err := d.admit(ctx, policy.Retry)
		return err
	})
}

// crowd is queue for any way to wait. It returns once all n have begun.
func crowd(n int, wait func(context.Context) error) (cancel func() int) {
	ctx, stop := context.WithCancel(context.Background())
	var begun, waiters sync.WaitGroup
	var canceled atomic.Int32
	begun.Add(n)
	for range n {
		waiters.Go(func() {
			begun.Done()
			if err := wait(ctx); err != nil && ctx.Err() != nil {
				canceled.Add(1)
			}
		})
	}
	begun.Wait()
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

func TestAnIdleBudgetIsSmall(t *testing.T) {
	budgets := make([]*policy.Budget, 10_000)
	before := testutil.Heap()
	for i := range budgets {
		budgets[i] = policy.NewBudget()
		(&driver{policy: budgets[i], clock: clock.Real()}).try(2, policy.First, policy.Success)
	}
	testutil.Between(t, "bytes for each", (testutil.Heap()-before)/int64(len(budgets)), 1, 300)
	runtime.KeepAlive(budgets)
}

// The time for each waiter grows with their number, and so it does for
// goroutines that only sleep: a thousand reuse stacks that are in the CPU's
// cache, and a hundred thousand need fresh memory.
func BenchmarkWaiters(b *testing.B) {
	sleep := func(n int) func() int {
		return crowd(n, func(ctx context.Context) error { return clock.Real().Sleep(ctx, time.Hour) })
	}
	for _, n := range []int{1000, 10_000, 100_000} {
		run := func(name string, start func(int) func() int) {
			b.Run(name+"/"+strconv.Itoa(n), func(b *testing.B) {
				for b.Loop() {
					start(n)()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/waiter")
			})
		}
		run("budget", queue)
		run("sleep", sleep)
	}
}

func BenchmarkHealthyAttempt(b *testing.B) {
	budget, ctx := policy.NewBudget(), b.Context()
	a := policy.Attempt{Kind: policy.First, Clock: clock.Real()}
	for b.Loop() {
		ticket, _ := budget.Admit(ctx, a)
		budget.Report(ctx, a, ticket, policy.Result{Outcome: policy.Success})
	}
}
