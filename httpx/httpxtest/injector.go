package httpxtest

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
)

// RoundTripFunc makes an [http.RoundTripper] of a function.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// An Injector is an [http.RoundTripper] that gives some requests a [Fault], and
// passes the rest on untouched. Put it under the client that is being tested.
// It is safe for concurrent use, and holds only a counter for each fault.
type Injector struct {
	next   http.RoundTripper
	faults []Fault

	mu     sync.Mutex
	random *rand.Rand
	counts []int
}

// NewInjector returns an Injector in front of next, or of
// http.DefaultTransport as it is now if next is nil.
//
// A request meets at most one fault, so the rates add up. The seed fixes which
// fault the nth request meets; among concurrent requests, which is the nth is
// up to the scheduler. NewInjector panics if a rate is negative, or their sum
// is over 1.
func NewInjector(next http.RoundTripper, seed uint64, faults ...Fault) *Injector {
	const rounding = 1e-9 // 0.2 + 0.4 + 0.3 + 0.1 is a little over 1
	var sum float64
	for _, f := range faults {
		if sum += f.rate; !(f.rate >= 0 && sum <= 1+rounding) {
			panic(fmt.Sprintf("httpxtest: bad rate %v: each must be at least 0, and their sum at most 1", f.rate))
		}
	}
	if next == nil {
		next = http.DefaultTransport
	}
	return &Injector{next: next, faults: slices.Clone(faults), random: rand.New(rand.NewPCG(seed, 0)), counts: make([]int, len(faults))}
}

// RoundTrip implements [http.RoundTripper].
func (in *Injector) RoundTrip(req *http.Request) (*http.Response, error) {
	if f, ok := in.draw(); ok {
		return f.inject(in.next, req)
	}
	return in.next.RoundTrip(req)
}

func (in *Injector) draw() (Fault, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	roll := in.random.Float64()
	for i, f := range in.faults {
		if roll -= f.rate; roll < 0 {
			in.counts[i]++
			return f, true
		}
	}
	return Fault{}, false
}

// Counts returns how many requests were picked for each fault, in the order in
// which the faults were given.
func (in *Injector) Counts() []int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.counts)
}

// CloseIdleConnections forwards to the inner transport, if it has that method.
func (in *Injector) CloseIdleConnections() { (&http.Client{Transport: in.next}).CloseIdleConnections() }
