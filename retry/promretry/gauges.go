package promretry

import (
	"iter"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/retrykit/retrykit/policy"
)

// A gauge is one metric of a policy.
type gauge struct {
	desc  *prometheus.Desc
	merge func(a, b float64) float64 // for policies that share their labels
}

var (
	budgetTokens = &gauge{describe("retry_budget_tokens", "Tokens in the retry budget."), math.Min}
	breakerState = &gauge{describe("retry_breaker_state", "State of the breaker: 0 closed, 1 open, 2 half-open."), mostOpen}

	limiterLimit      = &gauge{describe("retry_limiter_limit", "Attempts that the limiter lets run at once."), sum}
	limiterInFlight   = &gauge{describe("retry_limiter_in_flight", "Attempts that the limiter has let start."), sum}
	limiterWaiting    = &gauge{describe("retry_limiter_waiting", "Attempts that wait for room in the limiter."), sum}
	limiterOverloaded = &gauge{describe("retry_limiter_overloaded", "1 if the limiter has found the server at its capacity."), math.Max}

	poolMembers  = &gauge{describe("retry_pool_members", "Members of the pool."), sum}
	poolSetAside = &gauge{describe("retry_pool_members_set_aside", "Members that have failed, and not answered since."), sum}
	poolInFlight = &gauge{describe("retry_pool_in_flight", "Attempts that the pool's members are serving."), sum}

	everyGauge = []*gauge{
		budgetTokens, breakerState,
		limiterLimit, limiterInFlight, limiterWaiting, limiterOverloaded,
		poolMembers, poolSetAside, poolInFlight,
	}
)

func sum(a, b float64) float64 { return a + b }

func mostOpen(a, b float64) float64 {
	if open := float64(policy.Open); a == open || b == open {
		return open
	}
	return max(a, b)
}

// A Source has policies for each of its hosts. An *httpx.Transport is one, and
// so is a *grpcretry.Interceptor.
type Source interface {
	HostPolicies() iter.Seq2[string, []policy.Policy]
}

// Watch adds gauges for the policies of each of source's hosts, under the given
// name. They are read at every scrape, until stop is called. It panics if
// source is nil.
//
// Where several policies share their labels, as under the host "other", a gauge
// shows the emptiest budget, the most open breaker, and the sum of counts.
func (m *Metrics) Watch(name string, source Source) (stop func()) {
	refuseNil("Watch: the source", source)
	return m.gauges.watch(func(s *scrape) {
		for origin, policies := range source.HostPolicies() {
			host := strings.TrimPrefix(strings.TrimPrefix(origin, "https://"), "http://") // as in the counters
			s.readPolicies(labels{name, host}, policies)
		}
	})
}

// WatchPolicies is [Metrics.Watch] for policies that belong to no host, such as
// those given to retry.WithPolicy. One of a kind that has no gauge is ignored.
func (m *Metrics) WatchPolicies(name string, policies ...policy.Policy) (stop func()) {
	refuseNil("WatchPolicies: a policy", policies...)
	policies = slices.Clone(policies)
	return m.gauges.watch(func(s *scrape) { s.readPolicies(labels{name: name}, policies) })
}

// WatchPool is [Metrics.Watch] for a pool, and for the policies that its members
// share, such as its budget. Members have no series of their own, since they
// come and go.
func WatchPool[E comparable](m *Metrics, name string, pool *policy.Pool[E]) (stop func()) {
	refuseNil("WatchPool: the pool", pool)
	return m.gauges.watch(func(s *scrape) {
		l, members := labels{name: name}, pool.Members()
		var aside, inFlight float64
		for _, member := range members {
			aside += oneIf(member.SetAside)
			inFlight += float64(member.InFlight)
		}
		s.set(poolMembers, l, float64(len(members)))
		s.set(poolSetAside, l, aside)
		s.set(poolInFlight, l, inFlight)
		shared, _ := pool.Policies()
		s.readPolicies(l, shared)
	})
}

// refuseNil panics now, since a reader that did so would spoil every scrape.
func refuseNil[T any](what string, values ...T) {
	for _, value := range values {
		if v := reflect.ValueOf(value); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
			panic("promretry: " + what + " must not be nil")
		}
	}
}

// gauges holds a reader for each watch that has not been stopped.
type gauges struct {
	mu      sync.Mutex
	readers map[*reader]struct{}
}

type reader func(*scrape)

func (g *gauges) watch(read reader) (stop func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.readers == nil {
		g.readers = map[*reader]struct{}{}
	}
	g.readers[&read] = struct{}{}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.readers, &read)
	}
}

func (g *gauges) collect(out chan<- prometheus.Metric, l *labeller) {
	g.mu.Lock()
	readers := slices.Collect(maps.Keys(g.readers))
	g.mu.Unlock()
	s := scrape{l, map[series]float64{}}
	for _, read := range readers {
		(*read)(&s)
	}
	for key, value := range s.values {
		out <- prometheus.MustNewConstMetric(key.desc, prometheus.GaugeValue, value, key.name, key.host)
	}
}

// A scrape is one reading of every gauge. Prometheus rejects a whole scrape in
// which a series comes twice, so it merges those.
type scrape struct {
	labeller *labeller
	values   map[series]float64
}

type series struct {
	*gauge
	labels
}

func (s *scrape) set(g *gauge, raw labels, value float64) {
	key := series{g, s.labeller.bound(raw)}
	if earlier, ok := s.values[key]; ok {
		value = g.merge(earlier, value)
	}
	s.values[key] = value
}

func (s *scrape) readPolicies(l labels, policies []policy.Policy) {
	for _, p := range policies {
		switch p := p.(type) {
		case *policy.Budget:
			s.set(budgetTokens, l, p.Tokens())
		case *policy.Breaker:
			s.set(breakerState, l, float64(p.State()))
		case *policy.Limiter:
			s.readLimiter(l, p.State())
		}
	}
}

func (s *scrape) readLimiter(l labels, state policy.LimiterState) {
	s.set(limiterLimit, l, float64(state.Limit))
	s.set(limiterInFlight, l, float64(state.InFlight))
	s.set(limiterWaiting, l, float64(state.Waiting))
	s.set(limiterOverloaded, l, oneIf(state.Overloaded))
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
