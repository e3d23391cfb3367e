package promretry_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/promretry"
)

// page returns what Prometheus would read from the registry.
func page(registry *prometheus.Registry) string {
	w := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, httptest.NewRequest("GET", "/metrics", nil))
	return w.Body.String()
}

// samples returns the lines of the page that start with prefix.
func samples(registry *prometheus.Registry, prefix string) (found []string) {
	for line := range strings.Lines(page(registry)) {
		if strings.HasPrefix(line, prefix) {
			found = append(found, strings.TrimSpace(line))
		}
	}
	return found
}

// flaky fails the first attempt of each request for /fail, without a socket.
type flaky struct{}

func (flaky) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Path == "/fail" && httpx.Attempt(req) == 1 {
		return &http.Response{StatusCode: 503, Body: http.NoBody}, nil
	}
	return &http.Response{StatusCode: 200, Body: http.NoBody}, nil
}

func Example() {
	registry, next := prometheus.NewRegistry(), flaky{}

	metrics, err := promretry.New(registry)
	if err != nil {
		log.Panic(err)
	}
	transport := httpx.NewTransport(next, httpx.WithRetry(metrics.Option(), retry.WithName("stock")))
	metrics.Watch("stock", transport)

	resp, err := (&http.Client{Transport: transport}).Get("http://stock.test/fail")
	if err != nil {
		log.Panic(err)
	}
	resp.Body.Close()
	fmt.Println(strings.Join(samples(registry, "retry_"), "\n"))
	// Output:
	// retry_attempts_total{host="stock.test",name="stock"} 2
	// retry_budget_tokens{host="stock.test",name="stock"} 10
	// retry_calls_total{host="stock.test",name="stock",stop="canceled"} 0
	// retry_calls_total{host="stock.test",name="stock",stop="exhausted"} 0
	// retry_calls_total{host="stock.test",name="stock",stop="not_retried"} 0
	// retry_calls_total{host="stock.test",name="stock",stop="refused"} 0
	// retry_calls_total{host="stock.test",name="stock",stop="succeeded"} 1
	// retry_retries_total{host="stock.test",name="stock"} 1
}

func ExampleMetrics_WatchPolicies() {
	registry := prometheus.NewRegistry()
	metrics, err := promretry.New(registry)
	if err != nil {
		log.Panic(err)
	}
	breaker := policy.NewBreaker()
	metrics.WatchPolicies("database", breaker)

	breaker.ForceOpen()
	_ = retry.Do(context.Background(), func(context.Context) error { return nil }, retry.WithPolicy(breaker))
	fmt.Println(samples(registry, "retry_"))
	// Output: [retry_breaker_state{host="",name="database"} 1]
}

func ExampleWatchPool() {
	registry := prometheus.NewRegistry()
	metrics, err := promretry.New(registry)
	if err != nil {
		log.Panic(err)
	}
	promretry.WatchPool(metrics, "cache", policy.NewPool([]string{"a:6379", "b:6379"}))
	fmt.Println(strings.Join(samples(registry, "retry_pool"), "\n"))
	// Output:
	// retry_pool_in_flight{host="",name="cache"} 0
	// retry_pool_members{host="",name="cache"} 2
	// retry_pool_members_set_aside{host="",name="cache"} 0
}
