package replicas

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// limited makes one attempt, through a limiter.
func limited(next http.RoundTripper, _ []string, _ func() float64) http.RoundTripper {
	return httpx.NewTransport(next, httpx.WithRetry(retry.WithMaxAttempts(1)), httpx.WithStallTimeout(0),
		httpx.WithHostPolicies(func(string) []policy.Policy { return []policy.Policy{policy.NewLimiter()} }))
}

func plain(next http.RoundTripper, _ []string, _ func() float64) http.RoundTripper { return next }

type failsafeLimiter struct {
	next    http.RoundTripper
	limiter adaptivelimiter.AdaptiveLimiter[struct{}]
}

func failsafe(next http.RoundTripper, _ []string, _ func() float64) http.RoundTripper {
	return failsafeLimiter{next, adaptivelimiter.NewBuilder[struct{}]().WithLimits(1, 100, 20).WithQueueing(2, 3).Build()}
}

func (f failsafeLimiter) RoundTrip(req *http.Request) (*http.Response, error) {
	permit, err := f.limiter.AcquirePermit(req.Context())
	if err != nil {
		return nil, err
	}
	defer permit.Record()
	return f.next.RoundTrip(req)
}

const warmUp = 30 * sec

// An overload is half a server's capacity for 30 s, and then a multiple of it.
type overload struct {
	name    string
	times   float64
	workers int
	work    Work
	timeout time.Duration

	clients int
	cold    bool          // there is no warm-up
	lasts   time.Duration // 20 s if 0
}

// play returns the figures of the overload, and its goodput as a percentage of capacity.
func (o overload) play(t *testing.T, c Client, server func() Server) (Figures, float64) {
	capacity := float64(o.workers) / o.work.Mean().Seconds()
	s := Scenario{Clients: o.clients, Servers: func() []Server { return []Server{server()} }}
	from := time.Duration(0)
	if !o.cold {
		from, s.Traffic = warmUp, []Traffic{{For: warmUp, Rate: capacity / 2, Poisson: true}}
	}
	s.Traffic = append(s.Traffic, Traffic{For: max(o.lasts, 20*sec), Rate: capacity * o.times, Poisson: true})
	f, goodput := worst(t, s, c, from)
	return f, 100 * goodput / capacity
}

func (o overload) queue() Server { return Workers(o.workers, o.work, o.timeout) }

func TestLimiterBesideFailsafe(t *testing.T) {
	for _, c := range []struct {
		overload
		goodput float64
		p99     time.Duration // half of failsafe-go's usual figure, and in the last row all of it
	}{
		{overload{name: "2×; 10 × 20 ms; 0.5 s", times: 2, workers: 10, work: Around(20 * ms), timeout: 500 * ms}, 95, 215 * ms},
		{overload{name: "10×; 10 × 20 ms; 0.5 s", times: 10, workers: 10, work: Around(20 * ms), timeout: 500 * ms}, 90, 237 * ms},
		{overload{name: "3×; 100 × 200 ms; 2 s", times: 3, workers: 100, work: Around(200 * ms), timeout: 2 * sec}, 95, 1300 * ms},
	} {
		t.Run(c.name, func(t *testing.T) {
			f, goodput := c.play(t, limited, c.queue)
			atLeast(t, "goodput", goodput, c.goodput)
			atMost(t, "p99", f.P99, c.p99)
			cells := []string{c.name, percent(goodput) + ", " + span(f.P99)}
			if *full {
				for _, peer := range []Client{failsafe, plain} {
					f, goodput := c.play(t, peer, c.queue)
					cells = append(cells, percent(goodput)+", "+span(f.P99))
				}
			}
			row(t, cells...)
		})
	}
}

func TestLimiterRefusesNothingWhileHealthy(t *testing.T) {
	bursts := slices.Repeat([]Traffic{{For: 5 * sec, Burst: 1000}}, 6)
	steady := []Traffic{{For: 40 * sec, Rate: 200, Poisson: true}}
	ok := func(w Work) Server { return Boundless(http.StatusOK, w) }
	for _, c := range []struct {
		name    string
		traffic []Traffic
		server  Server
	}{
		{"Bursts of 1,000 at 20 ms", bursts, ok(Around(20 * ms))},
		{"Bursts of 1,000 at 200 ms", bursts, ok(Around(200 * ms))},
		{"Bursts of 1,000 at 2 s", bursts, ok(Around(2 * sec))},
		{"Bursts of 1,000; half at 20 ms, half at 500 ms", bursts, ok(Mixed(Around(20*ms), 0.5, Around(500*ms)))},
		{"Bursts of 1,000 over 50 calls/s, at 200 ms", slices.Repeat([]Traffic{{For: 10 * sec, Rate: 50, Burst: 1000}}, 4), ok(Around(200 * ms))},
		{"200/s; a fifth at 2 s, the rest at 10 ms", steady, ok(Mixed(Around(10*ms), 0.2, Around(2*sec)))},
		{"200/s; a fifth are long polls of 50 s", steady, ok(Mixed(Around(50*ms), 0.2, Exactly(50*sec)))},
		{"200/s; 20 ms rises to 100 ms", steady, During(ok(Around(20*ms)), 20*sec, never, ok(Around(100*ms)))},
		{"200/s; 200 ms rises to 340 ms", steady, During(ok(Around(200*ms)), 20*sec, never, ok(Around(340*ms)))},
		{"200/s; 200 ms rises to 500 ms", steady, During(ok(Around(200*ms)), 20*sec, never, ok(Around(500*ms)))},
		{"200/s; 200 ms rises to 1 s", steady, During(ok(Around(200*ms)), 20*sec, never, ok(Around(sec)))},
		{"200/s; 200 ms is 1 s for a second", steady, During(ok(Around(200*ms)), 20*sec, 21*sec, ok(Around(sec)))},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := Scenario{Traffic: c.traffic, Servers: func() []Server { return []Server{c.server} }}
			f, _ := worst(t, s, limited, 0)
			atMost(t, "refused", f.Failed, 0)
			bare, _ := worst(t, s, plain, 0)
			cells := []string{c.name, fmt.Sprint(f.Failed), span(f.Mean), span(bare.Mean)}
			if *full {
				peer, _ := worst(t, s, failsafe, 0)
				cells = append(cells, percent(100-peer.Success))
			}
			row(t, cells...)
		})
	}
}

func TestLimiterSweep(t *testing.T) {
	quick, slow := Around(20*ms), Around(200*ms)
	mixed := Mixed(Around(10*ms), 0.3, Around(200*ms))
	for _, c := range []struct {
		overload
		server  func() Server // the queue if nil
		can     float64       // its mean capacity, as a multiple of the first; 1 if 0
		goodput float64
	}{
		{overload: overload{name: "1.1×; 10 × 20 ms", times: 1.1, workers: 10, work: quick, timeout: 500 * ms}, goodput: 90},
		{overload: overload{name: "5×; 2 × 20 ms", times: 5, workers: 2, work: quick, timeout: 500 * ms}, goodput: 90},
		{overload: overload{name: "3×; 2 × 2 ms", times: 3, workers: 2, work: Around(2 * ms), timeout: 200 * ms}, goodput: 90},
		{overload: overload{name: "3×; 10 × 200 ms", times: 3, workers: 10, work: slow, timeout: 2 * sec}, goodput: 90},
		{overload: overload{name: "10×; 50 × 200 ms", times: 10, workers: 50, work: slow, timeout: 2 * sec}, goodput: 90},
		{overload: overload{name: "3×; 200 × 2 s, for 2 min", times: 3, workers: 200, work: Around(2 * sec), timeout: 20 * sec, lasts: 120 * sec}, goodput: 90},
		{overload: overload{name: "3×; 20 workers, 30% at 200 ms and the rest at 10 ms", times: 3, workers: 20, work: mixed, timeout: 2 * sec}, goodput: 90},
		{overload: overload{name: "3×; 10 × 20 ms, from a cold start", times: 3, workers: 10, work: quick, timeout: 500 * ms, cold: true}, goodput: 90},
		{overload: overload{name: "3×; 100 × 200 ms, from a cold start", times: 3, workers: 100, work: slow, timeout: 2 * sec, cold: true}, goodput: 90},
		{overload: overload{name: "2×; 10 × 50 ms, for 5 min", times: 2, workers: 10, work: Around(50 * ms), timeout: sec, lasts: 300 * sec}, goodput: 90},
		{overload: overload{name: "3×; 10 × 20 ms; 10 clients", times: 3, workers: 10, work: quick, timeout: 500 * ms, clients: 10}, goodput: 80},
		{overload: overload{name: "2×; 50 × 200 ms; 10 clients, for 5 min", times: 2, workers: 50, work: slow, timeout: 2 * sec, clients: 10, lasts: 300 * sec}, goodput: 80},
		{overload: overload{name: "3×; 100 × 100 ms; 3 clients, for 1 min", times: 3, workers: 100, work: Around(100 * ms), timeout: 2 * sec, clients: 3, lasts: 60 * sec}, goodput: 90},
		{overload: overload{name: "2×; 100 × 200 ms; 30 clients, for 2 min", times: 2, workers: 100, work: slow, timeout: 2 * sec, clients: 30, lasts: 120 * sec}, goodput: 70},
		{overload{name: "3×; 40 × 100 ms; the workers halve after 10 s", times: 3, workers: 40, work: Around(100 * ms)}, func() Server {
			return During(Workers(40, Around(100*ms), sec), 40*sec, never, Workers(20, Around(100*ms), sec))
		}, 0.75, 90},
		{overload{name: "3×; 40 × 100 ms; the workers double after 10 s", times: 3, workers: 40, work: Around(100 * ms)}, func() Server {
			return During(Workers(40, Around(100*ms), sec), 40*sec, never, Workers(80, Around(100*ms), sec))
		}, 1.5, 90},
		{overload{name: "3×; 40 × 100 ms; the work doubles after 10 s", times: 3, workers: 40, work: Around(100 * ms)}, func() Server {
			return During(Workers(40, Around(100*ms), 2*sec), 40*sec, never, Workers(40, slow, 2*sec))
		}, 0.75, 85},
		{overload{name: "3×; 40 × 100 ms; a fifth fail at any load", times: 3, workers: 40, work: Around(100 * ms)}, func() Server {
			return Flaky(Workers(40, Around(100*ms), sec), 0.2)
		}, 1, 90},
		{overload{name: "3×; 40 × 100 ms; down for 5 s", times: 3, workers: 40, work: Around(100 * ms)}, func() Server {
			return During(Workers(40, Around(100*ms), sec), 35*sec, 40*sec, Boundless(http.StatusServiceUnavailable, Exactly(ms)))
		}, 0.75, 75},
		{overload{name: "3×; 40 slots × 100 ms, then 429", times: 3, workers: 40, work: Around(100 * ms)}, func() Server {
			return Shedding(http.StatusTooManyRequests, 40, Around(100*ms))
		}, 1, 70},
		{overload{name: "3×; 100 slots × 100 ms, then 503; 10 clients", times: 3, workers: 100, work: Around(100 * ms), clients: 10}, func() Server {
			return Shedding(http.StatusServiceUnavailable, 100, Around(100*ms))
		}, 1, 70},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.server == nil && c.clients != 3 {
				sweep(t)
			}
			if c.server == nil {
				c.server, c.can = c.queue, 1
			}
			f, goodput := c.play(t, limited, c.server)
			atLeast(t, "goodput", goodput/c.can, c.goodput)
			row(t, c.name, percent(goodput/c.can), span(f.P99), percent(max(f.Wasted, 0)))
		})
	}
}
