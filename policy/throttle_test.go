package policy_test

import (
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
					refused := finished >= 20 && d.roll < (requests-k*accepts)/(requests+1)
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
