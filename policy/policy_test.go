package policy_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
)

func TestMain(m *testing.M) { testutil.Main(m) }

const (
	ms  = time.Millisecond
	sec = time.Second
)

var everyOutcome = []policy.Outcome{policy.Failure, policy.Success, policy.Answered, policy.Throttled, policy.Abandoned, policy.NotRun}

// A driver makes attempts through one policy, as the retry loop would.
type driver struct {
	policy policy.Policy
	clock  clock.Clock
	roll   float64
}

// admit returns the function that reports the attempt's end, or the refusal.
func (d *driver) admit(ctx context.Context, kind policy.Kind) (func(policy.Outcome), error) {
	a := policy.Attempt{Kind: kind, Clock: d.clock, Rand: func() float64 { return d.roll }}
	ticket, err := d.policy.Admit(ctx, a)
	return func(o policy.Outcome) { d.policy.Report(ctx, a, ticket, policy.Result{Outcome: o}) }, err
}

// try makes n whole attempts, and returns how many were admitted.
func (d *driver) try(n int, kind policy.Kind, o policy.Outcome) (admitted int) {
	for range n {
		if report, err := d.admit(context.Background(), kind); err == nil {
			report(o)
			admitted++
		}
	}
	return admitted
}

// A rewound clock can jump back, as when a policy made outside a synctest
// bubble is used inside one.
type rewound struct {
	*clock.Fake
	by time.Duration
}

func (c *rewound) Now() time.Time { return c.Fake.Now().Add(-c.by) }

const years = 365 * 24 * time.Hour

func TestNonsensePanicsNamingTheOption(t *testing.T) {
	for name, build := range map[string]func(){
		"WithTokens":           func() { policy.WithTokens(0) },
		"WithTokensPerSuccess": func() { policy.WithTokensPerSuccess(math.NaN()) },
		"WithTokensPerSecond":  func() { policy.WithTokensPerSecond(math.Inf(1)) },
		"WithTokenWait":        func() { policy.WithTokenWait(-1) },
		"WithMaxWaiters":       func() { policy.WithMaxWaiters(0) },
		"WithFailures":         func() { policy.WithFailures(0) },
		"WithFailureRate":      func() { policy.WithFailureRate(50, 10, sec) },
		"WithFailureRate:":     func() { policy.WithFailureRate(0.5, 10, 0) },
		"WithCooldown":         func() { policy.WithCooldown(0) },
		"WithStateChange":      func() { policy.WithStateChange(nil) },
		"NewBulkhead":          func() { policy.NewBulkhead(0) },
		"WithSlotWait":         func() { policy.WithSlotWait(-1) },
		"WithPoolPolicies":     func() { policy.WithPoolPolicies((*policy.Budget)(nil)) },
		"WithMemberPolicies":   func() { policy.WithMemberPolicies(nil) },
		"WithMemberPolicies:": func() {
			policy.NewPool([]int{1}, policy.WithMemberPolicies(func() []policy.Policy { return []policy.Policy{nil} }))
		},
		"WithLimitWait":  func() { policy.WithLimitWait(-1) },
		"NewQuantile":    func() { policy.NewQuantile(95) },
		"NewQuantile:":   func() { policy.NewQuantile(math.NaN()) },
		"WithMaxPause":   func() { policy.WithMaxPause(0) },
		"WithMultiplier": func() { policy.WithMultiplier(0.5) },
		"WithWindow":     func() { policy.WithWindow(0) },
		"Gate":           func() { policy.Gate(nil) },
		"option":         func() { policy.NewBudget(nil) },
	} {
		if p := fmt.Sprint(testutil.Panic(build)); !strings.Contains(p, name) {
			t.Errorf("panic %q does not name %s", p, name)
		}
	}
}

func TestNames(t *testing.T) {
	testutil.Equal(t, "outcomes", fmt.Sprintf("%v %v", everyOutcome, policy.Outcome(99)), "[failure success answered throttled abandoned not run] unknown")
	testutil.Equal(t, "states", fmt.Sprint(policy.Closed, policy.Open, policy.HalfOpen), "closed open half-open")
}

func TestFuncs(t *testing.T) {
	var heard []policy.Outcome
	after := &driver{policy: policy.Funcs{After: func(_ context.Context, _ policy.Attempt, r policy.Result) { heard = append(heard, r.Outcome) }}}
	after.try(2, policy.First, policy.Answered)
	testutil.Equal(t, "heard", heard, []policy.Outcome{policy.Answered, policy.Answered})

	shut := &driver{policy: policy.Gate(func(context.Context) error { return testutil.ErrBoom })}
	_, err := shut.admit(t.Context(), policy.First)
	testutil.Is(t, err, testutil.ErrBoom)
}
