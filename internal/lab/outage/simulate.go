package outage

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A Run is the record of one simulation.
type Run struct {
	Scenario
	Calls    []Call
	Requests []time.Duration // when each reached the server
}

// A Call is one use of a client. Its times count from the start of the run.
type Call struct {
	Began, Ended time.Duration
	OK           bool
}

// Simulate plays the scenario against the client. The seed fixes the arrivals
// and the streams of latency and jitter. It does not fix the order of
// goroutines that wake at one instant.
func Simulate(t *testing.T, s Scenario, client Client, seed uint64) *Run {
	t.Helper()
	run := &Run{Scenario: s, Calls: arrivals(&s, rand.New(rand.NewPCG(seed, 1)))}
	synctest.Test(t, func(*testing.T) {
		host := &server{Scenario: &s, start: time.Now(), rand: rand.New(rand.NewPCG(seed, 2)), allowed: map[time.Duration]int{}}
		jitter := sharedRand(seed)
		transports := make([]http.RoundTripper, max(s.Transports, 1))
		for i := range transports {
			transports[i] = client.New(host, jitter)
		}
		run.play(host, func(i int) bool {
			return get(transports[i%len(transports)], "http://host.test"+[]string{"/", "/slow"}[i%2])
		})
	})
	return run
}

// play makes each of the run's calls at its time, and waits for them.
func (r *Run) play(host *server, do func(i int) bool) {
	var calls sync.WaitGroup
	for i := range r.Calls {
		call := &r.Calls[i]
		time.Sleep(call.Began - time.Since(host.start))
		calls.Go(func() {
			call.OK = do(i)
			call.Ended = time.Since(host.start)
		})
	}
	calls.Wait()
	host.mu.Lock()
	defer host.mu.Unlock()
	r.Requests = host.arrivals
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

// get reports whether a GET of url ends in a 200.
func get(transport http.RoundTripper, url string) bool {
	req, err := http.NewRequest(http.MethodGet, url, nil)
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

// Figures sum up a run.
type Figures struct {
	Saved float64 // percent of the calls begun during the fault that succeed
	Load  float64 // requests during the fault for each such call
	After float64 // percent of later calls that succeed; 100 if there are none

	Failing []time.Duration // how long each failed call took, in order
}

// Figures returns the run's figures.
func (r *Run) Figures() Figures {
	var f Figures
	var during, after tally
	for _, c := range r.Calls {
		if r.during(c.Began) {
			during.add(c.OK)
		} else if c.Began >= r.Before {
			after.add(c.OK)
		}
		if !c.OK {
			f.Failing = append(f.Failing, c.Ended-c.Began)
		}
	}
	for _, at := range r.Requests {
		if r.during(at) {
			f.Load += 1 / max(during.all, 1)
		}
	}
	slices.Sort(f.Failing)
	f.Saved, f.After = during.percent(), after.percent()
	return f
}

type tally struct{ all, failed float64 }

func (t *tally) add(ok bool) {
	t.all++
	if !ok {
		t.failed++
	}
}

func (t *tally) percent() float64 { return 100 - 100*t.failed/max(t.all, 1) }
