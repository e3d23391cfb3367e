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

// A Client is a way to retry.
type Client struct {
	Name string
	New  func(next http.RoundTripper, rand func() float64) http.RoundTripper
}

// retrykit, as it comes and with other budgets.
var (
	Default  = ours("retrykit")
	NoBudget = ours("retrykit, no budget", httpx.WithHostPolicies(nil))
	FailFast = ours("retrykit, fail-fast", budgeted(policy.WithTokenWait(0)))
	Frugal   = ours("retrykit, 2 tokens and 0.05 a second", budgeted(policy.WithTokens(2), policy.WithTokensPerSecond(0.05)))
)

// The peers under their own defaults.
var (
	RetryablehttpDefault = Client{"go-retryablehttp", func(next http.RoundTripper, _ func() float64) http.RoundTripper {
		return &retryablehttp.RoundTripper{Client: quietRetryablehttp(next)}
	}}

	FailsafeDefault = Client{"failsafe-go", func(next http.RoundTripper, _ func() float64) http.RoundTripper {
		return failsafehttp.NewRoundTripper(next, failsafehttp.NewRetryPolicyBuilder().Build())
	}}
)

// The peers on our schedule: 4 attempts, backing off from 300 ms.
var (
	Retryablehttp = Client{"go-retryablehttp, our schedule", func(next http.RoundTripper, _ func() float64) http.RoundTripper {
		c := quietRetryablehttp(next)
		c.RetryMax, c.RetryWaitMin, c.RetryWaitMax = 3, 300*ms, 10*time.Second
		return &retryablehttp.RoundTripper{Client: c}
	}}

	Failsafe = Client{"failsafe-go, our schedule and its budget", func(next http.RoundTripper, _ func() float64) http.RoundTripper {
		return failsafehttp.NewRoundTripper(next, failsafehttp.NewRetryPolicyBuilder().
			WithMaxAttempts(4).WithBackoff(300*ms, 10*time.Second).WithBudget(budget.New()).Build())
	}}
)

func ours(name string, opts ...httpx.Option) Client {
	return Client{name, func(next http.RoundTripper, rand func() float64) http.RoundTripper {
		return httpx.NewTransport(next, append([]httpx.Option{httpx.WithRetry(retry.WithRand(rand))}, opts...)...)
	}}
}

func budgeted(opts ...policy.BudgetOption) httpx.Option {
	return httpx.WithHostPolicies(func(string) []policy.Policy { return []policy.Policy{policy.NewBudget(opts...)} })
}

func quietRetryablehttp(next http.RoundTripper) *retryablehttp.Client {
	c := retryablehttp.NewClient()
	c.HTTPClient, c.Logger = &http.Client{Transport: next}, nil
	return c
}
