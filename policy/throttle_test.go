package policy_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
)

func TestThrottleAgreesWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k := rapid.SampledFrom([]float64{1, 1.5, 2}).Draw(t, "k")
		c := clock.NewFake()
		d := &driver{policy: policy.NewThrottle(policy.WithMultiplier(k), policy.WithWindow(span)), clock: c}
		var seen history
		t.Repeat(map[string]func(*rapid.T){
			"advance": func(t *rapid.T) { c.Advance(time.Duration(rapid.IntRange(1, 11).Draw(t, "seconds")) * sec) },
			"burst": func(t *rapid.T) {
				d.roll = rapid.Float64Range(0, 0.99).Draw(t, "roll")
				o := rapid.SampledFrom(everyOutcome).Draw(t, "outcome")
				for range rapid.IntRange(1, 30).Draw(t, "n") {
					now := c.Now()
					accepts := seen.count(now, "good")
					finished := accepts + seen.count(now, "bad")
					requests := finished + seen.count(now, "refused")
					well := finished-accepts <= 0.8*(1-1/k)*finished
					refused := finished >= 20 && !well && d.roll < (requests-k*accepts)/(requests+1)
					testutil.Equal(t, "refused", d.try(1, policy.First, o) == 0, refused)
					if refused {
						seen = append(seen, event{now, "refused"})
					} else if o != policy.Abandoned && o != policy.NotRun {
						seen = append(seen, event{now, health(o)})
					}
				}
			},
		})
	})
}

func TestThrottleDefaults(t *testing.T) {
	c := &rewound{Fake: clock.NewFake()}
	d := &driver{policy: policy.NewThrottle(), clock: c}
	d.try(30, policy.First, policy.Success)
	testutil.Equal(t, "failures let through", d.try(100, policy.First, policy.Throttled), 31)
	_, err := d.admit(t.Context(), policy.First)
	testutil.Is(t, err, policy.ErrThrottled)
	c.by = 27 * years
	testutil.Equal(t, "after time went back", d.try(100, policy.First, policy.Failure), 20)

	for roll, want := range map[float64]int{0.95: 20, 0.96: 21} { // the chance is 20/21
		d := &driver{policy: policy.NewThrottle(), clock: c, roll: roll}
		testutil.Equal(t, "let through", d.try(21, policy.First, policy.Failure), want)
	}
}

// offer sends 200 attempts a second through d for the given time, and returns
// how many the throttle let through to the server, which answers by serve.
func offer(d *driver, c *clock.Fake, random *rand.Rand, span time.Duration, serve func() policy.Outcome) (sent int) {
	for range span / (5 * ms) {
		c.Advance(5 * ms)
		d.roll = random.Float64()
		if report, err := d.admit(context.Background(), policy.First); err == nil {
			report(serve())
			sent++
		}
	}
	return sent
}

func TestThrottleRecoversWithinItsWindow(t *testing.T) {
	for _, tt := range []struct{ k, stillFailing float64 }{{2, 0}, {2, 0.1}, {1.1, 0}, {1, 0}} {
		for seed := range uint64(10) {
			c, random := clock.NewFake(), rand.New(rand.NewPCG(seed, 0))
			d := &driver{policy: policy.NewThrottle(policy.WithMultiplier(tt.k)), clock: c}
			failing := func(share float64) func() policy.Outcome {
				return func() policy.Outcome {
					if random.Float64() < share {
						return policy.Failure
					}
					return policy.Success
				}
			}
			offer(d, c, random, 30*sec, failing(0))
			offer(d, c, random, 60*sec+time.Duration(seed)*3*sec, failing(1))
			offer(d, c, random, 30*sec, failing(tt.stillFailing))
			testutil.Equal(t, fmt.Sprintf("%+v, seed %d: sent", tt, seed), offer(d, c, random, 10*sec, failing(tt.stillFailing)), 2000)
		}
	}
}

func TestThrottleHoldsASteadyOverloadNearK(t *testing.T) {
	for seed := range uint64(5) {
		c, random := clock.NewFake(), rand.New(rand.NewPCG(seed, 0))
		d := &driver{policy: policy.NewThrottle(), clock: c}
		var second, served int64
		twentyASecond := func() policy.Outcome {
			if now := c.Now().Unix(); now != second {
				second, served = now, 0
			}
			if served++; served > 20 {
				return policy.Throttled
			}
			return policy.Success
		}
		offer(d, c, random, 60*sec, twentyASecond)
		for range 30 {
			testutil.Between(t, "sent in 3 s", offer(d, c, random, 3*sec, twentyASecond), 80, 160)
		}
	}
}
