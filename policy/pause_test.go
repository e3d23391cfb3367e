package policy_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
)

func hint(p *policy.Pause, c clock.Clock, d time.Duration) {
	p.Report(context.Background(), policy.Attempt{Clock: c}, 0, policy.Result{Outcome: policy.Throttled, RetryAfter: d})
}

func TestPauseAgreesWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := testutil.Millis(1, 1000).Draw(t, "limit")
		c, pause := clock.NewAuto(), policy.NewPause(policy.WithMaxPause(limit))
		until := c.Now()
		t.Repeat(map[string]func(*rapid.T){
			"advance": func(t *rapid.T) { c.Advance(testutil.Millis(1, 500).Draw(t, "d")) },
			"hint": func(t *rapid.T) {
				d := testutil.Millis(0, 2000).Draw(t, "d")
				hint(pause, c, d)
				if end := c.Now().Add(min(d, limit)); end.After(until) {
					until = end
				}
			},
			"admit": func(t *rapid.T) {
				start, left := c.Now(), testutil.Millis(1, 2000).Draw(t, "time left")
				roll := rapid.Float64Range(0, 0.99).Draw(t, "roll")
				ctx, cancel := c.WithTimeout(context.Background(), left)
				defer cancel()
				ticket, err := pause.Admit(ctx, policy.Attempt{Clock: c, Rand: func() float64 { return roll }})
				if wait := max(until.Sub(start), 0); wait >= left {
					testutil.Is(t, err, policy.ErrPaused)
					testutil.Equal(t, "waited", c.Now().Sub(start), 0)
				} else {
					testutil.Is(t, err, nil)
					testutil.Between(t, "waited", c.Now().Sub(start), wait, min(wait*11/10, limit, left-1))
					testutil.Equal(t, "revoked", pause.Revoked(ticket), false)
				}
			},
		})
	})
}

func TestPauseIsExtendedAndCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pause, start := policy.NewPause(), time.Now()
		d := &driver{policy: pause, clock: clock.Real()}
		hint(pause, d.clock, 2*sec)
		time.AfterFunc(sec, func() { hint(pause, d.clock, time.Hour) })
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(30*sec, cancel)
		_, err := d.admit(ctx, policy.First)
		testutil.Is(t, err, context.Canceled)
		d.try(1, policy.First, policy.Success)
		testutil.Equal(t, "held for", time.Since(start), 61*sec)
	})
}

func TestPauseSurvivesTimeGoingBack(t *testing.T) {
	c, pause := &rewound{Fake: clock.NewAuto()}, policy.NewPause()
	hint(pause, c, 5*sec)
	c.by = 27 * years
	start := c.Now()
	(&driver{policy: pause, clock: c, roll: 0.5}).try(1, policy.First, policy.Success)
	testutil.Equal(t, "held for", c.Now().Sub(start), 5250*ms)
}
