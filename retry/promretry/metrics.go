// Package promretry exports retries, and the state of policies, to Prometheus.
//
// [New] registers the metrics. [Metrics.Option] counts the calls of any retry
// loop, and [Metrics.Watch] adds gauges for the policies of a transport. Any
// number of loops and transports can share a registry.
//
// Every metric has the labels name and host. The file alerts.yml holds an alert
// on the retry rate.
package promretry

import (
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/retrykit/retrykit/retry"
)

const (
	defaultMaxHosts = 100  // more than a service has dependencies, and under 1,000 series for a crawler
	maxNames        = 1000 // in case a program puts an ID in its names
)

// Metrics holds the counters and gauges of one registry. It is safe for
// concurrent use. Make one with [New].
type Metrics struct {
	labels   labeller
	counters counters
	gauges   gauges
}

// An Option configures [New].
type Option func(*Metrics)

// WithMaxHosts sets how many values the label host can take. The first n hosts
// to be seen keep their names, and all later ones are "other". The default is 100.
// If your users choose the URLs, pass 0.
func WithMaxHosts(n int) Option { return func(m *Metrics) { m.labels.hosts.limit = n } }

// New registers the metrics with registry. If it has them already, New returns
// those, so that parts of a program need not know of each other; it is an error
// if their options differ.
func New(registry prometheus.Registerer, opts ...Option) (*Metrics, error) {
	m := &Metrics{labels: labeller{names: valueSet{limit: maxNames}, hosts: valueSet{limit: defaultMaxHosts}}}
	for _, opt := range opts {
		if opt == nil {
			return nil, errors.New("promretry: an option is nil")
		}
		opt(m)
	}
	limit := m.labels.hosts.limit
	switch {
	case registry == nil:
		return nil, errors.New("promretry: the registry is nil; the default one is prometheus.DefaultRegisterer")
	case limit < 0:
		return nil, fmt.Errorf("promretry: WithMaxHosts(%d): must not be negative", limit)
	}
	err := registry.Register(collector{m})
	if taken, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
		if first, ours := taken.ExistingCollector.(collector); ours {
			m, err = first.Metrics, nil
		}
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("promretry: %w", err)
	case m.labels.hosts.limit != limit:
		return nil, fmt.Errorf("promretry: the registry already has these metrics for %d hosts, not %d", m.labels.hosts.limit, limit)
	}
	return m, nil
}

// Option returns the option that counts a loop's calls, in retry_attempts_total,
// retry_retries_total and retry_calls_total. The label name is from
// [retry.WithName]. For a transport, pass it to httpx.WithRetry.
func (m *Metrics) Option() retry.Option {
	return retry.WithObserver(func(_ context.Context, e retry.Event) {
		m.counters.of(labels{e.Name, e.Host}, &m.labels).count(&e)
	})
}

// A collector keeps the methods of [prometheus.Collector] off Metrics, which is
// registered already.
type collector struct{ *Metrics }

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range counterDescs {
		out <- desc
	}
	for _, g := range everyGauge {
		out <- g.desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	c.counters.collect(out)
	c.gauges.collect(out, &c.labels)
}
