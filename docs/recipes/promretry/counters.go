// Package promretry exports retries and the state of policies to Prometheus.
// The file alerts.yml holds an alert on the retry rate.
package promretry

import (
	"context"
	"strconv"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/retrykit/retrykit/retry"
)

// Counters registers retry_attempts_total, retry_retries_total and
// retry_calls_total, and returns the option that feeds them. Call it once for
// a registry and share the option: a second call panics.
func Counters(registry prometheus.Registerer) retry.Option {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	attempts := counter("retry_attempts_total", "Runs of the operation.", "name", "host")
	retries := counter("retry_retries_total", "Failed attempts that a wait followed.", "name", "host")
	calls := counter("retry_calls_total", "Calls that have ended, by why.", "name", "host", "stop")

	return retry.WithObserver(func(_ context.Context, e retry.Event) {
		host := label(e.Host)
		// Fetching the series creates it at zero, so that rate sees the first retry.
		retried := retries.WithLabelValues(e.Name, host)
		runs := 1
		if e.Stop == retry.Retrying {
			retried.Inc()
		} else {
			runs = e.Attempt - e.Retries // those not yet counted
			calls.WithLabelValues(e.Name, host, e.Stop.String()).Inc()
		}
		attempts.WithLabelValues(e.Name, host).Add(float64(runs))
	})
}

// label makes a host fit for a label. A URL can hold one that is not UTF-8, at
// which the Prometheus client panics.
func label(host string) string {
	if utf8.ValidString(host) {
		return host
	}
	return strconv.Quote(host)
}
