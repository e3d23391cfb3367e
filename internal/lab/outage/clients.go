package outage

import (
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// A Client is a way to retry. Each makes 4 attempts, backing off from 300 ms.
type Client struct {
	Name string
	New  func(next http.RoundTripper, rand func() float64) http.RoundTripper
}

// The clients that are compared.
var (
	Default  = ours("retrykit")
	NoBudget = ours("retrykit, no budget", httpx.WithHostPolicies(nil))
	FailFast = ours("retrykit, fail-fast", httpx.WithHostPolicies(func(string) []policy.Policy {
		return []policy.Policy{policy.NewBudget(policy.WithTokenWait(0))}
	}))

	Retryablehttp = Client{"go-retryablehttp", func(next http.RoundTripper, _ func() float64) http.RoundTripper {
		c := retryablehttp.NewClient()
		c.HTTPClient, c.Logger = &http.Client{Transport: next}, nil
		c.RetryMax, c.RetryWaitMin, c.RetryWaitMax = 3, 300*ms, 10*time.Second
		return &retryablehttp.RoundTripper{Client: c}
	}}

	Failsafe = Client{"failsafe-go, budget", func(next http.RoundTripper, _ func() float64) http.RoundTripper {
		return failsafehttp.NewRoundTripper(next, failsafehttp.NewRetryPolicyBuilder().
			WithMaxAttempts(4).WithBackoff(300*ms, 10*time.Second).WithBudget(budget.New()).Build())
	}}
)

func ours(name string, opts ...httpx.Option) Client {
	return Client{name, func(next http.RoundTripper, rand func() float64) http.RoundTripper {
		return httpx.NewTransport(next, append([]httpx.Option{httpx.WithRetry(retry.WithRand(rand))}, opts...)...)
	}}
}
