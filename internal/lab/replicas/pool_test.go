package replicas

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func pooledWith(poolOpts []policy.PoolOption, opts ...httpx.Option) Client {
	return func(next http.RoundTripper, replicas []string, rand func() float64) http.RoundTripper {
		pool := httpx.WithPool("service", policy.NewPool(replicas, poolOpts...))
		return httpx.NewTransport(next, append([]httpx.Option{pool, httpx.WithRetry(retry.WithRand(rand))}, opts...)...)
	}
}

var pooled = pooledWith(nil)

// pooledAndLimited has a limiter for each member, for which callers wait.
func pooledAndLimited(next http.RoundTripper, replicas []string, rand func() float64) http.RoundTripper {
	return pooledWith(nil, httpx.WithHostPolicies(func(string) []policy.Policy {
		return []policy.Policy{policy.NewLimiter(policy.WithLimitWait(time.Hour))}
	}))(next, replicas, rand)
}

// single knows of one host, which is the first server.
func single(next http.RoundTripper, _ []string, rand func() float64) http.RoundTripper {
	return httpx.NewTransport(next, httpx.WithRetry(retry.WithRand(rand)))
}

// atRandom has no pool: each call goes to a replica at random, and is retried there.
func atRandom(next http.RoundTripper, replicas []string, rand func() float64) http.RoundTripper {
	transport := single(next, replicas, rand)
	return roundTripper(func(req *http.Request) (_ *http.Response, err error) {
		req = req.Clone(req.Context())
		if req.URL, err = url.Parse(replicas[int(rand()*float64(len(replicas)))]); err != nil {
			return nil, err
		}
		return transport.RoundTrip(req)
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

const unlimited = 1 << 30

func steady(d time.Duration) Server    { return Boundless(http.StatusOK, Exactly(d)) }
func refusing(status int) Server       { return Boundless(status, Exactly(0)) }
func loaded(base time.Duration) Server { return Loaded(http.StatusOK, base, 60, unlimited) }

// oneOfTwo is two replicas, of which the second has a fault between two times.
func oneOfTwo(usual func() Server, from, to time.Duration, fault func() Server) func() []Server {
	return func() []Server { return []Server{usual(), During(usual(), from, to, fault())} }
}

func blackHole(method string) Scenario {
	return Scenario{
		Name: "200 " + method + "s/s at 600 ms; one never answers after 3 s", Method: method, Clients: 10, Patience: 30 * sec,
		Traffic: []Traffic{{For: 10 * sec, Rate: 200}},
		Servers: oneOfTwo(func() Server { return steady(600 * ms) }, 3*sec, never, func() Server { return steady(never) }),
	}
}

func TestDialogueScenarios(t *testing.T) {
	usual := func() Server { return loaded(60 * ms) }
	for _, c := range []struct {
		Scenario
		client        Client
		success, load float64
		mean          time.Duration
	}{
		{Scenario{
			Name: "500/s at 120 ms; one gives instant 503s for 57 s", Clients: 10, Traffic: []Traffic{{For: 90 * sec, Rate: 500}},
			Servers: oneOfTwo(func() Server { return steady(120 * ms) }, 3*sec, 60*sec, func() Server { return refusing(503) }),
		}, pooled, 100, 1.005, 121 * ms},
		{Scenario{
			Name: "200/s, loaded 60 ms; one gives 503s, loaded 1 s, for 7 s", Clients: 10, Traffic: []Traffic{{For: 15 * sec, Rate: 200}},
			Servers: oneOfTwo(usual, 3*sec, 10*sec, func() Server { return Loaded(503, sec, 60, unlimited) }),
		}, pooled, 100, 1.05, 89 * ms},
		{Scenario{
			Name: "200/s, loaded 60 ms; one gives 200s, loaded 10 s, for 7 s", Clients: 10, Traffic: []Traffic{{For: 20 * sec, Rate: 200}},
			Servers: oneOfTwo(usual, 3*sec, 10*sec, func() Server { return loaded(10 * sec) }),
		}, pooled, 100, 1.05, 125 * ms},
		{blackHole(http.MethodPost), pooled, 96, 1.001, 30 * sec},
		{blackHole(http.MethodGet), pooled, 100, 1.1, 30 * sec},
		{Scenario{
			Name: "One client, 20 POSTs/s at 2 s; one gives instant 500s for 20 s", Method: http.MethodPost, Traffic: []Traffic{{For: 80 * sec, Rate: 20}},
			Servers: oneOfTwo(func() Server { return steady(2 * sec) }, 30*sec, 50*sec, func() Server { return refusing(500) }),
		}, pooled, 99.5, 1.001, 2 * sec},
		{Scenario{
			Name: "500/s at three replicas that can take 60/s; limiters", Clients: 10, Traffic: []Traffic{{For: 20 * sec, Rate: 500}},
			Servers: func() []Server {
				return []Server{Loaded(200, 600*ms, 30, 40), Loaded(200, 800*ms, 30, 40), Loaded(200, sec, 30, 40)}
			},
		}, pooledAndLimited, 99.5, 1.2, 150 * sec},
	} {
		t.Run(c.Name, func(t *testing.T) {
			f, _ := worst(t, c.Scenario, c.client, 0)
			atLeast(t, "success", f.Success, c.success)
			atMost(t, "load", f.Load, c.load)
			atMost(t, "mean", f.Mean, c.mean)
			cells := []string{c.Name, summary(f)}
			if *full {
				f, _ = worst(t, c.Scenario, atRandom, 0)
				cells = append(cells, summary(f))
			}
			row(t, cells...)
		})
	}
}

func summary(f Figures) string {
	return percent(f.Success) + ", " + times(f.Load) + ", " + span(f.Mean)
}

// many returns n servers.
func many(n int, server func(i int) Server) func() []Server {
	return func() (servers []Server) {
		for i := range n {
			servers = append(servers, server(i))
		}
		return servers
	}
}

func TestADeadPoolGetsNoMoreRetriesThanADeadHost(t *testing.T) {
	s := Scenario{Traffic: []Traffic{{For: 20 * sec, Rate: 200}}, Servers: many(100, func(int) Server { return refusing(503) })}
	for seed := range seeds(t) {
		extra := func(c Client) (n int) {
			run := Simulate(t, s, c, seed)
			for i := range run.Requests {
				n += run.Received(i, 0, 20*sec)
			}
			return n - len(run.Calls)
		}
		pool, host := extra(pooled), extra(single)
		atMost(t, "extra requests", pool, host)
		t.Logf("%d extra requests in 20 s to 100 dead members, and %d to one dead host", pool, host)
	}
}

func TestAStandbyCoversForThePrimary(t *testing.T) {
	s := Scenario{Traffic: []Traffic{{For: 60 * sec, Rate: 200, Poisson: true}}, Servers: func() []Server {
		return []Server{During(steady(20*ms), 10*sec, 30*sec, refusing(503)), steady(20 * ms)}
	}}
	client := pooledWith([]policy.PoolOption{policy.InOrder()},
		httpx.WithHostPolicies(func(string) []policy.Policy { return []policy.Policy{policy.NewBreaker()} }))
	f, _ := worst(t, s, client, 0)
	atMost(t, "failed", f.Failed, 0)
	atMost(t, "longest call", f.Longest, 20*ms)
	run := Simulate(t, s, client, 0)
	atMost(t, "requests to the standby outside the fault", run.Received(1, 0, 10*sec)+run.Received(1, 41*sec, never), 0)
	atMost(t, "requests to the primary during it", run.Received(0, 10*sec, 30*sec), 6)
}

func TestAnUnkeyedPostNeverFailsOverOnceSent(t *testing.T) {
	for seed := range seeds(t) {
		run := Simulate(t, blackHole(http.MethodPost), pooledWith(nil, httpx.WithRetry(retry.WithAttemptTimeout(2*sec))), seed)
		f := run.Since(0)
		atLeast(t, "lost replies", float64(f.Failed), 1)
		atMost(t, "requests", run.Received(0, 0, never)+run.Received(1, 0, never), f.Calls)
		for _, c := range run.Calls {
			if !c.OK && !errors.Is(c.Err, httpx.ErrOutcomeUnknown) {
				t.Fatalf("a lost reply gave %v", c.Err)
			}
		}
	}
}

func TestPoolSweep(t *testing.T) {
	sweep(t)
	healthy := func() Server { return Boundless(http.StatusOK, Around(50*ms)) }
	some := func(every int, fault Server) func(int) Server {
		return func(i int) Server {
			if i%every != 0 {
				return healthy()
			}
			return During(healthy(), 5*sec, 15*sec, fault)
		}
	}
	mixed := Mixed(Around(10*ms), 0.2, Around(200*ms))
	for _, c := range []struct {
		name    string
		success float64
		server  func(i, n int, rate float64) Server
	}{
		{"Half give instant 503s", 99, func(i, _ int, _ float64) Server { return some(2, refusing(503))(i) }},
		{"One gives 503s after 1 s", 99, func(i, n int, _ float64) Server { return some(n, Boundless(503, Exactly(sec)))(i) }},
		{"One is 20 times slower", 100, func(i, n int, _ float64) Server { return some(n, Boundless(200, Around(sec)))(i) }},
		{"One never answers", 99, func(i, n int, _ float64) Server { return some(n, steady(never))(i) }},
		{"All fail 5%, at 60% of capacity", 99.5, func(_, n int, rate float64) Server {
			return Flaky(Workers(int(rate*0.057/0.6)/n+1, Around(50*ms), 2*sec), 0.05)
		}},
		{"Mixed endpoints; half are 3 times slower", 100, func(i, _ int, _ float64) Server {
			return Boundless(200, func(r *rand.Rand) time.Duration { return mixed(r) * time.Duration(1+2*(i%2)) })
		}},
	} {
		for _, size := range []struct {
			members, clients int
			rate             float64
		}{{2, 1, 20}, {3, 1, 1000}, {10, 10, 500}, {100, 1, 1000}} {
			t.Run(fmt.Sprint(c.name, size), func(t *testing.T) {
				s := Scenario{
					Clients: size.clients, Patience: 30 * sec, Traffic: []Traffic{{For: 20 * sec, Rate: size.rate, Poisson: true}},
					Servers: many(size.members, func(i int) Server { return c.server(i, size.members, size.rate) }),
				}
				f, _ := worst(t, s, pooled, 0)
				atLeast(t, "success", f.Success, c.success)
				random, _ := worst(t, s, atRandom, 0)
				row(t, c.name, fmt.Sprintf("%d; %d; %v/s", size.members, size.clients, size.rate), summary(f), summary(random))
			})
		}
	}
}
