// Package ratelimit paces attempts with golang.org/x/time/rate.
package ratelimit

import (
	"golang.org/x/time/rate"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
)

// PerHost limits the attempts on each host, retries included, to limit a
// second in bursts of at most burst.
func PerHost(limit rate.Limit, burst int) httpx.Option {
	return httpx.WithHostPolicies(func(string) []policy.Policy {
		// The budget goes first, so that a retry it refuses uses up no turn.
		return []policy.Policy{policy.NewBudget(), policy.Gate(rate.NewLimiter(limit, burst).Wait)}
	})
}
