package policy_test

import (
	"context"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
)

// A budgeted host is a budget that is driven inside a synctest bubble.
type budgeted struct {
	*policy.Budget
	t        testutil.T
	roll     float64       // the attempts' randomness
	deadline time.Duration // of each attempt, if set
}

func newBudgeted(t testutil.T, opts ...policy.BudgetOption) *budgeted {
	return &budgeted{Budget: policy.NewBudget(opts...), t: t}
}

// A request is an attempt that has asked a budget. Read it after synctest.Wait.
type request struct {
	policy.Attempt
	asked  time.Time
	cancel context.CancelFunc

	answered bool
	waited   time.Duration
	err      error
	end      func(policy.Result)
}

func (r *request) admitted() bool { return r.answered && r.err == nil }

// ask returns once a has its answer, or is waiting for it.
func (h *budgeted) ask(a policy.Attempt) *request {
	roll := h.roll
	a.Clock, a.Rand = clock.Real(), func() float64 { return roll }
	ctx, cancel := context.WithCancel(context.Background())
	h.t.Cleanup(cancel)
	if h.deadline > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, h.deadline)
		h.t.Cleanup(stop)
	}
	r := &request{Attempt: a, asked: time.Now(), cancel: cancel}
	go func() {
		ticket, err := h.Admit(ctx, a)
		r.answered, r.waited, r.err = true, time.Since(r.asked), err
		r.end = func(result policy.Result) {
			h.Report(ctx, a, ticket, result)
			synctest.Wait()
		}
	}()
	synctest.Wait()
	return r
}

// run makes n attempts, one after another. Each must be admitted at once.
func (h *budgeted) run(n int, a policy.Attempt, took time.Duration, o policy.Outcome) {
	h.t.Helper()
	for range n {
		r := h.ask(a)
		if !r.admitted() {
			h.t.Fatalf("%+v was not admitted at once: %v", a, r.err)
		}
		time.Sleep(took)
		r.end(policy.Result{Outcome: o})
	}
}
