// Package chain measures how retries multiply from tier to tier. A caller and
// three services each call the next through a retrying client, so a request
// makes four hops to reach the bottom tier.
//
//	go test ./chain -full -v
package chain

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/internal/lab/outage"
)

const (
	services = 3
	latency  = 5 * time.Millisecond // of each simulated hop
)

// A Stack is what every tier runs.
type Stack struct {
	outage.Client
	Handler bool // the services use httpx.NewHandler
}

// Service returns a handler that calls the URL, and answers 502 unless it gets a 200.
func (s Stack) Service(transport http.RoundTripper, url string) http.Handler {
	client := &http.Client{Transport: transport}
	service := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, url, nil)
		resp, err := client.Do(req)
		if err == nil {
			resp.Body.Close()
		}
		if err != nil || resp.StatusCode != http.StatusOK {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	if s.Handler {
		return httpx.NewHandler(service)
	}
	return service
}

// A Bottom answers the nth request to the bottom tier, counting from 1.
type Bottom func(n int64, req *http.Request) (*http.Response, error)

// A Result is what a run came to.
type Result struct {
	Calls, Succeeded int
	Requests         int // at the bottom tier
	Slowest          time.Duration
}

// Load returns the requests at the bottom for each call.
func (r Result) Load() float64 { return float64(r.Requests) / float64(r.Calls) }

// Sum returns the result of the calls.
func Sum(calls []outage.Call, requests int) Result {
	r := Result{Calls: len(calls), Requests: requests}
	for _, c := range calls {
		if r.Slowest = max(r.Slowest, c.Ended-c.Began); c.OK {
			r.Succeeded++
		}
	}
	return r
}

// Simulate plays the calls of the scenario through a chain, in virtual time. The
// seed fixes the arrivals and the stream of jitter.
func Simulate(t *testing.T, stack Stack, calls outage.Scenario, bottom Bottom, seed uint64) (result Result) {
	t.Helper()
	synctest.Test(t, func(*testing.T) {
		var requests atomic.Int64
		var mu sync.Mutex
		source := rand.New(rand.NewPCG(seed, 4))
		jitter := func() float64 { mu.Lock(); defer mu.Unlock(); return source.Float64() }

		transport := stack.New(httpxtest.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			time.Sleep(latency)
			return bottom(requests.Add(1), req)
		}), jitter)
		for range services {
			transport = stack.New(link(stack.Service(transport, "http://next.test")), jitter)
		}
		played := outage.Play(calls, seed, "http://next.test", transport)
		result = Sum(played, int(requests.Load()))
	})
	return result
}

// link reaches h as a network would: of the caller's context, only its end gets across.
func link(h http.Handler) httpxtest.RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		time.Sleep(latency)
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		defer context.AfterFunc(req.Context(), cancel)()
		w := httptest.NewRecorder()
		if h.ServeHTTP(w, req.WithContext(ctx)); req.Context().Err() != nil {
			return nil, req.Context().Err()
		}
		resp := w.Result()
		resp.Request = req
		return resp, nil
	}
}
