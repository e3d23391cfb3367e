// Package replicas simulates clients of replicated and overloaded servers, in
// the virtual time of testing/synctest. README.md has the method and the figures.
package replicas

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

// A Scenario is some traffic and the servers that it meets.
type Scenario struct {
	Name     string
	Method   string // GET if empty
	Clients  int    // 1 if 0; each call goes to one at random
	Traffic  []Traffic
	Servers  func() []Server
	Patience time.Duration // each call's timeout, if not 0
}

// Traffic is one stretch of calls.
type Traffic struct {
	For     time.Duration
	Rate    float64 // calls a second, evenly spaced
	Poisson bool    // spaced at random instead
	Burst   int     // calls at the start of the stretch
}

// A Client returns one transport for calls to http://service/. Its replicas
// have the given base URLs, and next reaches them.
type Client func(next http.RoundTripper, replicas []string, rand func() float64) http.RoundTripper

// A Run is the record of one simulation. Its times count from the start.
type Run struct {
	Calls    []Call
	Requests [][]time.Duration // when each reached each server
}

// A Call is one use of a client.
type Call struct {
	Began, Took time.Duration
	OK          bool
	Err         error
}

// Simulate plays the scenario. The seed fixes the streams of random numbers,
// but not the order of goroutines that wake at one instant.
func Simulate(t *testing.T, s Scenario, client Client, seed uint64) *Run {
	t.Helper()
	source := rand.New(rand.NewPCG(seed, 1))
	run := &Run{Calls: arrivals(s.Traffic, source)}
	synctest.Test(t, func(*testing.T) {
		net := newNetwork(s.Servers(), seed)
		clients := make([]http.RoundTripper, max(s.Clients, 1))
		for i := range clients {
			clients[i] = client(net, net.urls(), net.jitter)
		}
		var calls sync.WaitGroup
		for i := range run.Calls {
			call, c := &run.Calls[i], clients[source.IntN(len(clients))]
			time.Sleep(call.Began - time.Since(net.start))
			calls.Go(func() {
				call.OK, call.Err = s.call(c)
				call.Took = time.Since(net.start) - call.Began
			})
		}
		calls.Wait()
		run.Requests = net.arrivals
	})
	return run
}

func (s *Scenario) call(c http.RoundTripper) (ok bool, err error) {
	ctx := context.Background()
	if s.Patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.Patience)
		defer cancel()
	}
	req, err := http.NewRequestWithContext(ctx, s.Method, "http://service/", nil)
	if err != nil {
		return false, err
	}
	resp, err := c.RoundTrip(req)
	if err != nil {
		return false, err
	}
	return resp.StatusCode == http.StatusOK, resp.Body.Close()
}

func arrivals(traffic []Traffic, source *rand.Rand) (calls []Call) {
	var from time.Duration
	for _, t := range traffic {
		calls = append(calls, slices.Repeat([]Call{{Began: from}}, t.Burst)...)
		for at := from; t.Rate > 0 && at < from+t.For; {
			calls = append(calls, Call{Began: at})
			gap := float64(sec) / t.Rate
			if t.Poisson {
				gap *= source.ExpFloat64()
			}
			at += time.Duration(gap)
		}
		from += t.For
	}
	return calls
}

// A network carries requests to the servers, whose host names are their
// numbers. Any other name leads to the first.
type network struct {
	start time.Time

	mu       sync.Mutex
	rand     *rand.Rand
	servers  []Server
	arrivals [][]time.Duration
}

func newNetwork(servers []Server, seed uint64) *network {
	return &network{start: time.Now(), rand: rand.New(rand.NewPCG(seed, 2)), servers: servers, arrivals: make([][]time.Duration, len(servers))}
}

func (n *network) urls() (urls []string) {
	for i := range n.servers {
		urls = append(urls, "http://replica"+strconv.Itoa(i))
	}
	return urls
}

func (n *network) jitter() float64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.rand.Float64()
}

func (n *network) RoundTrip(req *http.Request) (*http.Response, error) {
	i, _ := strconv.Atoi(strings.TrimPrefix(req.URL.Host, "replica"))
	n.mu.Lock()
	now := time.Since(n.start)
	n.arrivals[i] = append(n.arrivals[i], now)
	status, took := n.servers[i](now, n.rand)
	n.mu.Unlock()

	timer := time.NewTimer(took)
	defer timer.Stop()
	select {
	case <-timer.C:
		return &http.Response{StatusCode: status, Body: http.NoBody, Request: req}, nil
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}
