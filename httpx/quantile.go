package httpx

import (
	"net/url"
	"time"

	"github.com/retrykit/retrykit/policy"
)

// WithHedgeQuantile is [WithHedge] with a delay that is learned for each host,
// or for each pool: the time within which the share q of its requests are
// answered. At 0.95, about one request in 20 is hedged. None is until 20 have
// been timed; see policy.Quantile. Of the two options, the later one stands.
//
// What is learned is kept with the Option. To learn quick and slow routes apart,
// give each its own under [When].
func WithHedgeQuantile(q float64) Option {
	if !(q > 0 && q < 1) {
		return invalid("WithHedgeQuantile(%v): must be above 0 and below 1", q)
	}
	table := &hostTable{build: func(string) []policy.Policy { return []policy.Policy{policy.NewQuantile(q)} }}
	return func(c *config) { c.quantiles = table }
}

// hedging returns the delay before a copy of a request for u, and the policy
// that learns it, if there is one.
func (c *config) hedging(u *url.URL) (after time.Duration, learner []policy.Policy) {
	if c.quantiles == nil {
		return c.hedge, nil
	}
	learner = c.quantiles.policiesOf(c.quantiles.find(u))
	return learner[0].(*policy.Quantile).Delay(), learner
}
