package promretry_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/docs/recipes/promretry"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// newClient returns a client and the registry that has its metrics.
func newClient(next http.RoundTripper, policies func(host string) []policy.Policy) (*http.Client, *prometheus.Registry) {
	registry := prometheus.NewRegistry()
	transport := httpx.NewTransport(next, rig.Instant(),
		httpx.WithRetry(promretry.Counters(registry), retry.WithName("stock")),
		httpx.WithHostPolicies(policies))
	registry.MustRegister(promretry.Gauges{Transport: transport})
	return &http.Client{Transport: transport}, registry
}

// scrape returns the samples that Prometheus would read, one a line.
func scrape(registry *prometheus.Registry) (samples []string) {
	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest("GET", "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if !strings.HasPrefix(line, "#") {
			samples = append(samples, strings.TrimSpace(line))
		}
	}
	return samples
}

func Example() {
	server := rig.NewServer(200, 503)
	defer server.Close()
	client, registry := newClient(nil, func(string) []policy.Policy {
		return []policy.Policy{policy.NewBreaker(), policy.NewBudget(policy.WithTokensPerSecond(0))}
	})

	for range 3 {
		fmt.Println(rig.Send(client, "GET", server.URL, ""))
	}
	for _, sample := range scrape(registry) {
		fmt.Println(strings.ReplaceAll(sample, server.Host(), "server"))
	}
	// Output:
	// 200 <nil>
	// 503 <nil>
	// 503 <nil>
	// retry_attempts_total{host="server",name="stock"} 6
	// retry_breaker_state{origin="http://server"} 1
	// retry_budget_tokens{origin="http://server"} 7
	// retry_calls_total{host="server",name="stock",stop="exhausted"} 1
	// retry_calls_total{host="server",name="stock",stop="refused"} 1
	// retry_calls_total{host="server",name="stock",stop="succeeded"} 1
	// retry_retries_total{host="server",name="stock"} 4
}
