package policy_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
		probes, longest := rapid.IntRange(1, 3).Draw(t, "probes"), rapid.SampledFrom([]time.Duration{cooldown, 8 * sec}).Draw(t, "longest")
		var announced, changes []policy.State
		var breaker *policy.Breaker
		breaker = policy.NewBreaker(opt, policy.WithCooldown(cooldown), policy.WithMaxCooldown(longest), policy.WithProbes(probes), policy.WithStateChange(func(_, to policy.State) {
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
		var era, inARow, passed int
		state, rest, forced := policy.Closed, cooldown, false
		move := func(to policy.State) {
			if to != state {
				changes = append(changes, to)
			}
			if to == policy.Closed {
				rest = cooldown
			}
			state, era, seen, inARow, passed, forced, until = to, era+1, nil, 0, 0, false, c.Now().Add(rest)
		}
		admit := func(t *rapid.T) {
			report, err := d.admit(context.Background(), policy.First)
			if forced || state != policy.Closed && c.Now().Before(until) {
				want := &policy.OpenError{Forced: forced}
				if state == policy.Open && !forced {
					want.Left = until.Sub(c.Now())
				}
				testutil.Equal(t, "refusal", err, error(want))
				return
			}
			testutil.Is(t, err, nil)
			if state == policy.Open {
				move(policy.HalfOpen)
			}
			probe, until = &attempt{report, era}, c.Now().Add(cooldown)
			running = append(running, probe)
		}
		t.Repeat(map[string]func(*rapid.T){
			"admit": admit, "admit again": admit,
			"by hand": func(t *rapid.T) {
				switch rapid.IntRange(0, 9).Draw(t, "control") { // seldom, or no run would get far
				case 5:
					breaker.ForceOpen()
					move(policy.Open)
					forced = true
				case 6, 7:
					breaker.Reset()
					move(policy.Closed)
				}
			},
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
				case a.era != era:
				case o != policy.Failure && !o.Healthy():
					if a == probe {
						until = time.Time{}
					}
				case state == policy.HalfOpen && o.Healthy():
					if passed++; passed == probes {
						move(policy.Closed)
					} else if a == probe {
						until = time.Time{}
					}
				case state == policy.HalfOpen:
					rest = min(2*rest, longest)
					move(policy.Open)
				case o.Healthy():
					seen, inARow = append(seen, event{c.Now(), "good"}), 0
				default:
					seen, inARow = append(seen, event{c.Now(), "bad"}), inARow+1
					good, bad := seen.count(c.Now(), "good"), seen.count(c.Now(), "bad")
					if rate == 0 && inARow >= threshold || rate > 0 && good+bad >= float64(threshold) && bad >= rate*(good+bad) {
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

func TestReplacedProbeDoesNotFreeTheCurrentOne(t *testing.T) {
	for _, late := range []policy.Outcome{policy.Abandoned, policy.Throttled, policy.Success} {
		c := clock.NewFake()
		d := &driver{policy: policy.NewBreaker(policy.WithProbes(3)), clock: c}
		d.try(5, policy.First, policy.Failure)
		c.Advance(10 * sec)
		hung, _ := d.admit(t.Context(), policy.First)
		c.Advance(10 * sec)
		current, err := d.admit(t.Context(), policy.First)
		testutil.Is(t, err, nil)
		hung(late)
		testutil.Equal(t, "admitted beside the current probe", d.try(1, policy.First, policy.NotRun), 0)
		current(late)
		testutil.Equal(t, "admitted after it", d.try(1, policy.First, policy.NotRun), 1)
	}
}

func TestCooldownGrowsAndStartsOver(t *testing.T) {
	c := clock.NewFake()
	d := &driver{policy: policy.NewBreaker(policy.WithFailures(1), policy.WithMaxCooldown(time.Minute)), clock: c}
	var cooldowns []time.Duration
	for range 2 {
		for range 5 {
			d.try(1, policy.First, policy.Failure)
			_, err := d.admit(t.Context(), policy.First)
			cooldowns = append(cooldowns, err.(*policy.OpenError).Left/sec) //nolint:errorlint // Admit does not wrap it
			c.Advance(time.Minute)
		}
		d.try(1, policy.First, policy.Success)
	}
	testutil.Equal(t, "seconds", cooldowns, []time.Duration{10, 20, 40, 60, 60, 10, 20, 40, 60, 60})
}

// A forecast of refusal is right if Admit then refuses, and complete if Admit
// otherwise lets the retry through.
func TestForecastAgreesWithAdmit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seconds := func(label string) time.Duration { return time.Duration(rapid.IntRange(0, 12).Draw(t, label)) * sec }
		c, breaker := clock.NewAuto(), policy.NewBreaker(policy.WithOpenWait(seconds("patience")))
		d := &driver{policy: breaker, clock: c}
		d.try(rapid.IntRange(4, 5).Draw(t, "failures"), policy.First, policy.Failure)
		c.Advance(seconds("since"))
		wait := seconds("wait")
		forecast := breaker.Forecast(policy.Attempt{Kind: policy.Retry, Clock: c}, wait)
		c.Advance(wait)
		testutil.Equal(t, "refused", d.try(1, policy.Retry, policy.Success) == 0, errors.Is(forecast, policy.ErrOpen))
	})
}

func TestForecastWhenForcedOpen(t *testing.T) {
	for patience, want := range map[time.Duration]error{0: &policy.OpenError{Forced: true}, sec: nil} {
		breaker := policy.NewBreaker(policy.WithOpenWait(patience))
		breaker.ForceOpen()
		testutil.Equal(t, "forecast", breaker.Forecast(policy.Attempt{Clock: clock.NewFake()}, time.Hour), want)
	}
}

func TestOpenErrorSaysHowLong(t *testing.T) {
	for want, err := range map[string]*policy.OpenError{
		"for another 1.235s": {Left: 1234567 * time.Microsecond},
		"for another 1ms":    {Left: 1},
		"while a probe runs": {},
		"until it is reset":  {Forced: true},
	} {
		testutil.Equal(t, "text", err.Error(), "circuit breaker is open "+want)
	}
}

func TestBreakerNonsensePanicsNamingTheOption(t *testing.T) {
	for name, build := range map[string]func(){
		"WithProbes":                        func() { policy.WithProbes(0) },
		"WithOpenWait":                      func() { policy.WithOpenWait(-1) },
		"WithMaxCooldown: must be positive": func() { policy.WithMaxCooldown(0) },
		"WithMaxCooldown: must not be less": func() { policy.NewBreaker(policy.WithMaxCooldown(sec)) },
	} {
		if p := fmt.Sprint(testutil.Panic(build)); !strings.Contains(p, name) {
			t.Errorf("panic %q does not say %s", p, name)
		}
	}
}

func BenchmarkClosedBreaker(b *testing.B) {
	breaker, ctx, a := policy.NewBreaker(), b.Context(), policy.Attempt{Clock: clock.Real()}
	for b.Loop() {
		ticket, _ := breaker.Admit(ctx, a)
		breaker.Report(ctx, a, ticket, policy.Result{Outcome: policy.Success})
	}
}
