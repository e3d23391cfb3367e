package promretry

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/retrykit/retrykit/retry"
)

var (
	attemptsDesc = describe("retry_attempts_total", "Runs of the operation, hedged copies included.")
	retriesDesc  = describe("retry_retries_total", "Failed attempts that a wait followed.")
	callsDesc    = describe("retry_calls_total", "Calls that have ended, by why.", "stop")
	counterDescs = []*prometheus.Desc{attemptsDesc, retriesDesc, callsDesc}
)

// counters holds a tally for each set of labels that the labeller has let through.
type counters struct {
	mu      sync.RWMutex
	tallies map[labels]*tally
}

// A tally counts the events that share their labels.
type tally struct {
	attempts atomic.Int64
	events   [retry.Refused + 1]atomic.Int64 // by Stop
}

func (t *tally) count(e *retry.Event) {
	runs := 1
	if e.Stop != retry.Retrying {
		runs = e.Attempt - e.Retries // those not yet counted
	}
	t.attempts.Add(int64(runs))
	t.events[e.Stop].Add(1)
}

// of returns the tally for an event's name and host.
func (c *counters) of(raw labels, l *labeller) *tally {
	c.mu.RLock()
	t := c.tallies[raw]
	c.mu.RUnlock()
	if t != nil {
		return t
	}
	key := l.bound(raw)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tallies == nil {
		c.tallies = map[labels]*tally{}
	}
	if c.tallies[key] == nil {
		c.tallies[key] = new(tally)
	}
	return c.tallies[key]
}

// collect sends every series of a tally, even at zero, so that rate sees the
// first retry and the first failure.
func (c *counters) collect(out chan<- prometheus.Metric) {
	c.mu.RLock()
	tallies := maps.Clone(c.tallies)
	c.mu.RUnlock()
	for key, t := range tallies {
		send := func(desc *prometheus.Desc, n *atomic.Int64, more ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n.Load()), append([]string{key.name, key.host}, more...)...)
		}
		send(retriesDesc, &t.events[retry.Retrying]) // before the attempts, so that it never exceeds them
		send(attemptsDesc, &t.attempts)
		for stop := retry.Succeeded; stop <= retry.Refused; stop++ {
			send(callsDesc, &t.events[stop], stop.String())
		}
	}
}
