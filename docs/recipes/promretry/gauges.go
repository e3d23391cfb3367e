package promretry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
)

var (
	budgetTokens = prometheus.NewDesc("retry_budget_tokens",
		"Tokens in the retry budget.", []string{"origin"}, nil)
	breakerState = prometheus.NewDesc("retry_breaker_state",
		"State of the breaker: 0 closed, 1 open, 2 half-open.", []string{"origin"}, nil)
)

// Gauges is a [prometheus.Collector] that reads the budget and the breaker of
// each of a transport's hosts at every scrape. A host may have one of each.
type Gauges struct{ Transport *httpx.Transport }

// Describe implements [prometheus.Collector].
func (Gauges) Describe(out chan<- *prometheus.Desc) {
	out <- budgetTokens
	out <- breakerState
}

// Collect implements [prometheus.Collector].
func (g Gauges) Collect(out chan<- prometheus.Metric) {
	for origin, policies := range g.Transport.HostPolicies() {
		for _, p := range policies {
			switch p := p.(type) {
			case *policy.Budget:
				out <- prometheus.MustNewConstMetric(budgetTokens, prometheus.GaugeValue, p.Tokens(), label(origin))
			case *policy.Breaker:
				out <- prometheus.MustNewConstMetric(breakerState, prometheus.GaugeValue, float64(p.State()), label(origin))
			}
		}
	}
}
