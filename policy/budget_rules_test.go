package policy_test

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

var (
	firstAttempt = policy.Attempt{Kind: policy.First, Number: 1}
	promptRetry  = policy.Attempt{Kind: policy.Retry, Number: 2}
	noRefill     = policy.WithTokensPerSecond(0)
)

// flexibleRetry is a call's nth retry, under the default backoff.
func flexibleRetry(n int) policy.Attempt {
	return policy.Attempt{Kind: policy.Retry, Number: n + 1, Flexible: true}
}

func (h *budgeted) wantTokens(what string, want float64) {
	h.t.Helper()
	testutil.Equal(h.t, "tokens "+what, h.Tokens(), want, cmpopts.EquateApprox(0, 1e-6))
}

// inBubble runs test as a subtest, on a new budget.
func inBubble(t *testing.T, name string, test func(*testing.T, *budgeted), opts ...policy.BudgetOption) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, newBudgeted(t, opts...)) })
	})
}

func TestWhatAnAttemptEarns(t *testing.T) {
	success, hedge := policy.Result{Outcome: policy.Success}, policy.Attempt{Kind: policy.Hedge}
	for name, tt := range map[string]struct {
		before  policy.Outcome
		attempt policy.Attempt
		took    time.Duration
		result  policy.Result
		want    float64
	}{
		"a first attempt":       {policy.Failure, firstAttempt, 20 * ms, success, 0.1},
		"a 404":                 {policy.Failure, firstAttempt, 20 * ms, policy.Result{Outcome: policy.Answered}, 0.1},
		"a redirect":            {policy.Failure, firstAttempt, 20 * ms, policy.Result{Outcome: policy.Success, Partial: true}, 0},
		"a retry":               {policy.Failure, promptRetry, 39 * ms, success, 2.1},
		"a late retry":          {policy.Failure, promptRetry, 41 * ms, success, 1.1},
		"a retry after a 429":   {policy.Throttled, promptRetry, 20 * ms, success, 1.1},
		"a meagre resume":       {policy.Failure, promptRetry, 20 * ms, policy.Result{Outcome: policy.Success, Partial: true}, 0},
		"a failed retry":        {policy.Failure, promptRetry, 20 * ms, policy.Result{Outcome: policy.Failure}, 0},
		"a retry that is unrun": {policy.Failure, promptRetry, 0, policy.Result{Outcome: policy.NotRun}, 1},
		"a hedge":               {policy.Failure, hedge, 20 * ms, success, 0.1},
	} {
		inBubble(t, name, func(_ *testing.T, h *budgeted) {
			h.run(40, firstAttempt, 20*ms, policy.Success)
			h.run(4, promptRetry, 20*ms, tt.before)
			r := h.ask(tt.attempt)
			had := h.Tokens()
			time.Sleep(tt.took)
			r.end(tt.result)
			h.wantTokens("afterwards", had+tt.want)
		}, noRefill)
	}
}

func TestUndoingASuccess(t *testing.T) {
	mend := policy.Attempt{Kind: policy.Retry, Number: 2, Undoes: true}
	inBubble(t, "takes its income back", func(t *testing.T, h *budgeted) {
		h.run(10, promptRetry, 0, policy.Failure)
		h.run(15, firstAttempt, 0, policy.Success)
		h.run(1, promptRetry, 0, policy.Failure)
		for range 100 {
			testutil.Is(t, h.ask(mend).err, policy.ErrBudget)
		}
		h.wantTokens("afterwards", -1)
	}, noRefill, policy.WithTokenWait(0))

	inBubble(t, "unless the bucket was too full for it", func(_ *testing.T, h *budgeted) {
		h.run(100, firstAttempt, 5*ms, policy.Success)
		h.run(10, mend, 0, policy.Abandoned)
		h.wantTokens("afterwards", 0)
	}, noRefill)
}

func TestHowLongARetryIsHeld(t *testing.T) {
	slow := flexibleRetry(3)
	slow.Previous = 200 * ms
	for name, tt := range map[string]struct {
		attempt  policy.Attempt
		roll     float64
		deadline time.Duration
		want     time.Duration
	}{
		"the first":                {flexibleRetry(1), 0, 0, 0},
		"the second, at least":     {flexibleRetry(2), 0, 0, 2250 * ms},
		"the second, at most":      {flexibleRetry(2), 1, 0, 3 * sec},
		"the third":                {flexibleRetry(3), 0.5, 0, 7 * sec},
		"the ninth":                {flexibleRetry(9), 1, 0, 8 * sec},
		"under a wild WithRand":    {flexibleRetry(3), 50, 0, 8 * sec},
		"under a chosen backoff":   {policy.Attempt{Kind: policy.Retry, Number: 4}, 0, 0, 0},
		"before a deadline":        {flexibleRetry(3), 0, 5 * sec, 4500 * ms},
		"with room for the usual":  {flexibleRetry(3), 0, sec, 700 * ms},
		"with room for the last":   {slow, 0, sec, 400 * ms},
		"with no room for a delay": {slow, 0, 500 * ms, 0},
	} {
		inBubble(t, name, func(t *testing.T, h *budgeted) {
			h.run(1, firstAttempt, 100*ms, policy.Success)
			h.run(1, firstAttempt, 0, policy.Failure)
			h.roll, h.deadline = tt.roll, tt.deadline
			r := h.ask(tt.attempt)
			time.Sleep(time.Minute)
			synctest.Wait()
			testutil.Is(t, r.err, nil)
			testutil.Equal(t, "wait", r.waited, tt.want)
		})
	}
	inBubble(t, "under WithTokenWait", func(_ *testing.T, h *budgeted) {
		h.run(3, flexibleRetry(3), 0, policy.Failure)
	}, policy.WithTokenWait(sec))
}

func TestWhatEndsAHold(t *testing.T) {
	for name, tt := range map[string]struct {
		result policy.Result
		ends   bool
	}{
		"a success":         {policy.Result{Outcome: policy.Success}, true},
		"a 404":             {policy.Result{Outcome: policy.Answered}, true},
		"a 429 with a hint": {policy.Result{Outcome: policy.Throttled, RetryAfter: sec}, true},
		"a bare 429":        {policy.Result{Outcome: policy.Throttled}, false},
		"a 503 with a hint": {policy.Result{Outcome: policy.Failure, RetryAfter: sec}, false},
		"a redirect":        {policy.Result{Outcome: policy.Success, Partial: true}, false},
		"a cancelled call":  {policy.Result{Outcome: policy.Abandoned}, false},
	} {
		inBubble(t, name, func(t *testing.T, h *budgeted) {
			h.run(1, firstAttempt, 0, policy.Failure)
			held := h.ask(flexibleRetry(2))
			h.ask(firstAttempt).end(tt.result)
			testutil.Equal(t, "released", held.admitted(), tt.ends)
		})
	}
}

func TestARetryThatIsNotHeldPassesThoseThatAre(t *testing.T) {
	inBubble(t, "as a token comes", func(t *testing.T, h *budgeted) {
		h.run(10, promptRetry, 0, policy.Failure)
		time.Sleep(500 * ms)
		held, prompt := h.ask(flexibleRetry(3)), h.ask(promptRetry)
		time.Sleep(600 * ms)
		synctest.Wait()
		testutil.Equal(t, "admitted", []bool{held.admitted(), prompt.admitted()}, []bool{false, true})
	})
}

func TestABacklogLeavesAtTwiceTheRateOfCalls(t *testing.T) {
	for gap, want := range map[time.Duration]int{ms: 2000, 4 * ms: 500, sec: 200} {
		inBubble(t, gap.String(), func(t *testing.T, h *budgeted) {
			h.run(int(3*sec/gap), firstAttempt, gap, policy.Failure)
			var backlog []*request
			for range want {
				backlog = append(backlog, h.ask(flexibleRetry(3)))
			}
			h.run(1, firstAttempt, 0, policy.Success)
			time.Sleep(475 * ms) // half a second's worth, with the burst
			synctest.Wait()
			left := 0
			for left < want && backlog[left].admitted() {
				left++
			}
			testutil.Between(t, "the oldest retries that have left", left, want*48/100, want*52/100)
			testutil.Equal(t, "a newcomer goes first", h.ask(flexibleRetry(1)).admitted(), false)
		}, policy.WithTokens(5000))
	}
}

func TestTheBrake(t *testing.T) {
	// congest leaves a budget braked by a queue that its retries may have caused.
	congest := func(h *budgeted) {
		h.run(40, firstAttempt, 20*ms, policy.Success)
		h.run(2, promptRetry, 0, policy.Abandoned)
		h.run(1, firstAttempt, 400*ms, policy.Success)
		h.wantTokens("after one late answer", 8.5)
		h.run(1, firstAttempt, 400*ms, policy.Failure)
		h.wantTokens("after two", 4.45)
	}
	inBubble(t, "stops income for 5 s", func(_ *testing.T, h *budgeted) {
		congest(h)
		h.run(1, promptRetry, 0, policy.Success)
		time.Sleep(6 * sec)
		h.wantTokens("a second later", 4.45)
	})
	inBubble(t, "or until answers are on time", func(t *testing.T, h *budgeted) {
		congest(h)
		h.run(1, firstAttempt, 30*ms, policy.Success)
		had := h.Tokens()
		time.Sleep(sec)
		h.wantTokens("a second later", had+1)
	})
	inBubble(t, "takes no 429 for a queue", func(_ *testing.T, h *budgeted) {
		h.run(40, firstAttempt, 20*ms, policy.Success)
		h.run(5, firstAttempt, 400*ms, policy.Throttled)
		h.wantTokens("afterwards", 10)
	})
	inBubble(t, "works straight after a burst", func(t *testing.T, h *budgeted) {
		h.run(40, firstAttempt, 20*ms, policy.Success)
		h.run(200, firstAttempt, 0, policy.Abandoned)
		h.run(4, firstAttempt, 400*ms, policy.Failure)
		testutil.Between(t, "tokens", h.Tokens(), 0, 2.5)
	})
	inBubble(t, "learns little from a queue of its own making", func(t *testing.T, h *budgeted) {
		h.run(40, firstAttempt, 20*ms, policy.Success)
		h.run(2, firstAttempt, 100*ms, policy.Failure)
		h.run(1, promptRetry, 0, policy.Abandoned)
		h.run(1, firstAttempt, 2*sec, policy.Success)
		had := h.Tokens()
		h.run(4, firstAttempt, 80*ms, policy.Success)
		h.wantTokens("after four answers that are still late", had/16)
	})
	inBubble(t, "accepts a rise that outlasts the retries", func(t *testing.T, h *budgeted) {
		congest(h)
		h.run(12, firstAttempt, 400*ms, policy.Success)
		testutil.Between(t, "tokens after 5 s", h.Tokens(), 0, 0.1)
		h.run(50, firstAttempt, 400*ms, policy.Success)
		h.wantTokens("after 25 s", 10)
	})
}

func TestABrokenRouteYieldsToTheOthers(t *testing.T) {
	on := func(name, path string) policy.Attempt {
		return policy.Attempt{Kind: policy.Retry, Number: 2, Name: name, Path: path}
	}
	// fail makes a route's retries fail while the host is otherwise well, and leaves 5 tokens.
	fail := func(h *budgeted, retries int) {
		for id := range retries {
			h.run(1, on("shop", "/carts/"+strconv.Itoa(id)+"/items"), 0, policy.Failure)
			h.run(20, firstAttempt, 0, policy.Success)
		}
		h.run(5, policy.Attempt{Kind: policy.Hedge}, 0, policy.Abandoned)
	}
	broken := on("shop", "/carts/a7f/items")
	for name, tt := range map[string]struct {
		failures int
		attempt  policy.Attempt
		goes     bool
	}{
		"another ID":     {8, broken, false},
		"seven failures": {7, broken, true},
		"another path":   {8, on("shop", "/carts/1/total"), true},
		"another name":   {8, on("till", "/carts/1/items"), true},
	} {
		inBubble(t, name, func(t *testing.T, h *budgeted) {
			fail(h, tt.failures)
			testutil.Equal(t, "takes from the lower half", h.ask(tt.attempt).admitted(), tt.goes)
		}, noRefill)
	}
	inBubble(t, "until a retry succeeds", func(_ *testing.T, h *budgeted) {
		fail(h, 8)
		waiting := h.ask(broken)
		h.run(11, firstAttempt, 0, policy.Success)
		waiting.end(policy.Result{Outcome: policy.Success})
		h.run(7, broken, 0, policy.Abandoned)
	}, noRefill)
	inBubble(t, "whatever else fails now and then", func(t *testing.T, h *budgeted) {
		fail(h, 8)
		for i := range 300 { // enough routes to share every slot
			h.run(40, firstAttempt, 0, policy.Success)
			h.run(1, on(strconv.Itoa(i), ""), 0, policy.Failure)
			h.run(1, broken, 0, policy.Failure)
			h.run(30, firstAttempt, 0, policy.Success)
			for h.Tokens() >= 6 {
				h.run(1, policy.Attempt{Kind: policy.Hedge}, 0, policy.Abandoned)
			}
			r := h.ask(broken)
			testutil.Equal(t, "takes from the lower half", r.admitted(), false)
			r.cancel()
			synctest.Wait()
		}
	}, noRefill)
	inBubble(t, "but an outage breaks none", func(_ *testing.T, h *budgeted) {
		h.run(10, broken, 0, policy.Failure)
	}, noRefill)
}

func TestRetriesBeyondTheBoundAreSkipped(t *testing.T) {
	inBubble(t, "of two", func(t *testing.T, h *budgeted) {
		h.run(10, promptRetry, 0, policy.Failure)
		first, second, third := h.ask(promptRetry), h.ask(flexibleRetry(1)), h.ask(promptRetry)
		testutil.Equal(t, "answered", []bool{first.answered, second.answered}, []bool{false, false})
		testutil.Is(t, third.err, policy.ErrSkip, policy.ErrBudget)
		first.cancel()
		synctest.Wait()
		testutil.Equal(t, "answered, once there is room", h.ask(promptRetry).answered, false)
	}, policy.WithMaxWaiters(2))
}

func TestAHoldLeavesTimeForTheAttemptsAfterIt(t *testing.T) {
	for _, failures := range []int{2, 3} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 3*sec)
			defer cancel()
			steps := append(slices.Repeat([]testutil.Step{{Err: testutil.ErrBoom}}, failures), testutil.Step{Takes: 350 * ms})
			_, err := retry.Run(ctx, testutil.NewScript(clock.Real(), steps...).Op,
				retry.WithPolicy(policy.NewBudget()), retry.WithRand(func() float64 { return 0.25 }))
			testutil.Is(t, err, nil)
		})
	}
}
