package outage

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A Run is the record of one simulation.
type Run struct {
	Scenario
	Record
	Calls []Call
}

// A Call is one use of a client. Its times count from the start of the run.
type Call struct {
	Began, Ended time.Duration
	Route        string
	OK           bool
}

// Simulate plays the scenario against the client. The seed fixes the arrivals
// and the streams of latency and jitter. It does not fix the order of
// goroutines that wake at one instant.
func Simulate(t *testing.T, s Scenario, client Client, seed uint64) *Run {
	t.Helper()
	var run *Run
	synctest.Test(t, func(*testing.T) {
		host, jitter := NewServer(s, seed), sharedRand(seed)
		transports := make([]http.RoundTripper, max(s.Transports, 1))
		for i := range transports {
			transports[i] = client.New(host, jitter)
		}
		run = &Run{Scenario: s, Calls: Play(s, seed, "http://host.test", transports...), Record: host.Record()}
	})
	return run
}

// Pool plays the scenario until about the given number of calls have begun
// during its fault, and returns the runs as one. A scenario with few calls
// needs that for its shares to mean anything. No two seeds share a run.
func Pool(t *testing.T, s Scenario, client Client, seed uint64, calls int) *Run {
	t.Helper()
	pooled := Simulate(t, s, client, seed)
	each := float64(s.Batch) + s.Rate*s.Fault.Seconds()
	for i := uint64(1); float64(i)*each < float64(calls); i++ {
		run := Simulate(t, s, client, seed+i<<32)
		pooled.Calls, pooled.Requests = append(pooled.Calls, run.Calls...), append(pooled.Requests, run.Requests...)
		pooled.Peak, pooled.Crashes = max(pooled.Peak, run.Peak), pooled.Crashes+run.Crashes
	}
	return pooled
}

// Play makes the scenario's calls to the base URL, each at its time from now
// and through the transports in turn, and returns them once all have ended.
func Play(s Scenario, seed uint64, base string, transports ...http.RoundTripper) []Call {
	calls, start := arrivals(&s, rand.New(rand.NewPCG(seed, 1))), time.Now()
	var running sync.WaitGroup
	for i := range calls {
		call := &calls[i]
		call.Route = s.route(i)
		url, id := base+"/"+call.Route, strconv.Itoa(i)
		if s.IDs {
			url += "/" + id
		}
		time.Sleep(call.Began - time.Since(start))
		running.Go(func() {
			call.OK = get(transports[i%len(transports)], url+"?"+id, s.Deadline)
			call.Ended = time.Since(start)
		})
	}
	running.Wait()
	return calls
}

// sharedRand returns a seeded source of jitter that is safe for concurrent use.
func sharedRand(seed uint64) func() float64 {
	var mu sync.Mutex
	source := rand.New(rand.NewPCG(seed, 3))
	return func() float64 {
		mu.Lock()
		defer mu.Unlock()
		return source.Float64()
	}
}

// get reports whether a GET of url ends in a 200, within the deadline if there is one.
func get(transport http.RoundTripper, url string, deadline time.Duration) bool {
	ctx := context.Background()
	if deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, deadline)
		defer cancel()
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

func arrivals(s *Scenario, rand *rand.Rand) []Call {
	calls := slices.Repeat([]Call{{Began: s.Before}}, s.Batch)
	for at := time.Duration(0); s.Rate > 0; {
		if at += time.Duration(rand.ExpFloat64() / s.Rate * float64(time.Second)); at >= s.Before+s.Fault+s.After {
			break
		}
		calls = append(calls, Call{Began: at})
	}
	return calls
}
