package policy_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// A history is the model of a sliding window: every event, with its time.
// Whole seconds in a window of ten make the real one's slots exact.
type history []event

type event struct {
	at   time.Time
	what string
}

const span = 10 * sec

func (h history) count(now time.Time, what string) (n float64) {
	for _, e := range h {
		if e.what == what && now.Sub(e.at) < span {
			n++
		}
	}
	return n
}

func health(o policy.Outcome) string { return map[bool]string{true: "good", false: "bad"}[o.Healthy()] }

func TestBreakerAgreesWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const cooldown = 3 * sec
		threshold, rate := rapid.IntRange(1, 4).Draw(t, "threshold"), rapid.SampledFrom([]float64{0, 0, 0.5, 1}).Draw(t, "rate")
		opt := policy.WithFailures(threshold)
		if rate > 0 {
			opt = policy.WithFailureRate(rate, threshold, span)
		}
		var announced, changes []policy.State
		var breaker *policy.Breaker
		breaker = policy.NewBreaker(opt, policy.WithCooldown(cooldown), policy.WithStateChange(func(_, to policy.State) {
			announced = append(announced, to)
			testutil.Equal(t, "State in the callback", breaker.State(), to)
		}))
		c := clock.NewFake()
		d := &driver{policy: breaker, clock: c}

		type attempt struct {
			report func(policy.Outcome)
			era    int
		}
		var running []*attempt
		var probe *attempt
		var seen history
		var until time.Time
		state, inARow := policy.Closed, 0
		move := func(to policy.State) {
			state, changes, seen, inARow, until = to, append(changes, to), nil, 0, c.Now().Add(cooldown)
		}
		admit := func(t *rapid.T) {
			report, err := d.admit(context.Background(), policy.First)
			if state != policy.Closed && c.Now().Before(until) {
				testutil.Is(t, err, policy.ErrOpen)
				return
			}
			testutil.Is(t, err, nil)
			if state == policy.Open {
				move(policy.HalfOpen)
			}
			probe, until = &attempt{report, len(changes)}, c.Now().Add(cooldown)
			running = append(running, probe)
		}
		t.Repeat(map[string]func(*rapid.T){
			"admit": admit, "admit again": admit,
			"advance": func(t *rapid.T) { c.Advance(time.Duration(rapid.IntRange(1, 4).Draw(t, "seconds")) * sec) },
			"report": func(t *rapid.T) {
				if len(running) == 0 {
					t.Skip()
				}
				i, o := rapid.IntRange(0, len(running)-1).Draw(t, "which"), rapid.SampledFrom(everyOutcome).Draw(t, "outcome")
				a := running[i]
				running = slices.Delete(running, i, i+1)
				a.report(o)
				switch {
				case a.era != len(changes):
				case o != policy.Failure && !o.Healthy():
					if a == probe {
						until = time.Time{}
					}
				case state == policy.HalfOpen && o.Healthy():
					move(policy.Closed)
				case o.Healthy():
					seen, inARow = append(seen, event{c.Now(), "good"}), 0
				default:
					seen, inARow = append(seen, event{c.Now(), "bad"}), inARow+1
					good, bad := seen.count(c.Now(), "good"), seen.count(c.Now(), "bad")
					if state == policy.HalfOpen || rate == 0 && inARow >= threshold || rate > 0 && good+bad >= float64(threshold) && bad >= rate*(good+bad) {
						move(policy.Open)
					}
				}
			},
			"": func(t *rapid.T) { testutil.Equal(t, "changes", announced, changes) },
		})
	})
}

func TestBreakerDefaults(t *testing.T) {
	c := &rewound{Fake: clock.NewFake()}
	d := &driver{policy: policy.NewBreaker(), clock: c}
	for _, o := range []policy.Outcome{policy.Abandoned, policy.Answered, policy.Throttled} {
		testutil.Equal(t, o.String(), d.try(100, policy.First, o), 100)
	}
	testutil.Equal(t, "failures let through", d.try(100, policy.First, policy.Failure), 5)
	c.by = 27 * years
	testutil.Equal(t, "after time went back", d.try(1, policy.First, policy.Success), 0)
	c.Advance(10*sec - 1)
	testutil.Equal(t, "before the cooldown", d.try(1, policy.First, policy.Success), 0)
	c.Advance(1)
	testutil.Equal(t, "after it", d.try(100, policy.First, policy.Success), 100)
}

func TestAnotherProbeFollowsOneThatShowsNothing(t *testing.T) {
	c, breaker := clock.NewFake(), policy.NewBreaker(policy.WithFailures(1))
	opts := retry.Options(retry.WithClock(c), retry.WithMaxAttempts(1), retry.WithPolicy(breaker))
	succeed := func(context.Context) error { return nil }
	for name, probe := range map[string]func(cancel func()){
		"cancelled": func(cancel func()) { cancel() },
		"panics":    func(func()) { panic("oops") },
		"hangs": func(func()) {
			testutil.Is(t, retry.Do(t.Context(), succeed, opts), policy.ErrOpen)
			c.Advance(10 * sec)
			testutil.Is(t, retry.Do(t.Context(), succeed, opts), nil) // and its own failure comes too late to count
		},
	} {
		_ = retry.Do(t.Context(), func(context.Context) error { return testutil.ErrBoom }, opts)
		testutil.Equal(t, name, breaker.State(), policy.Open)
		c.Advance(10 * sec)
		ctx, cancel := context.WithCancel(t.Context())
		testutil.Panic(func() {
			_ = retry.Do(ctx, func(context.Context) error { probe(cancel); return testutil.ErrBoom }, opts)
		})
		testutil.Is(t, retry.Do(t.Context(), succeed, opts), nil)
		testutil.Equal(t, name, breaker.State(), policy.Closed)
	}
}

func TestStateCallbackMayUseTheBreaker(t *testing.T) {
	d := &driver{clock: clock.NewFake()}
	admitted := -1
	d.policy = policy.NewBreaker(policy.WithStateChange(func(_, _ policy.State) { admitted = d.try(1, policy.First, policy.Success) }))
	d.try(5, policy.First, policy.Failure)
	testutil.Equal(t, "admitted within the callback", admitted, 0)
}
