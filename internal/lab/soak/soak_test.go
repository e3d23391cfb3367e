package soak

import (
	"context"
	"flag"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrykit/retrykit/retry"
)

var (
	full = flag.Bool("full", false, "make 200,000 calls")
	seed = flag.Uint64("seed", 1, "the seed of the calls and faults")
)

const goroutines = 200

func TestSoak(t *testing.T) {
	calls, hung := 4_000, 2*time.Minute
	if *full {
		calls, hung = 200_000, 9*time.Minute
	}
	p, l, outcomes := newPlan(*seed), newLedger(calls), make([]outcome, calls)
	var stats retry.Stats
	callers := map[protocol]*caller{}
	for _, proto := range protocols {
		callers[proto] = newCaller(serve(t, proto, p, l), proto, p, l, &stats)
	}
	// Not a deadline, which httpx would see and plan its attempts around.
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(hung, cancel).Stop()

	before, began := measure(), time.Now()
	var next atomic.Int64
	var wg sync.WaitGroup
	for range goroutines {
		wg.Go(func() {
			for id := int(next.Add(1)) - 1; id < calls; id = int(next.Add(1)) - 1 {
				c := p.call(id)
				outcomes[id] = callers[c.protocol].do(ctx, c)
			}
		})
	}
	wg.Wait()
	if ctx.Err() != nil {
		t.Fatalf("calls were still running after %v", hung)
	}
	t.Logf("seed %d: %d calls from %d goroutines in %v", *seed, calls, goroutines, time.Since(began).Round(time.Millisecond))
	t.Logf("retry loops, with redirects and resumes: %v", &stats)
	awaitRelease(t, before, callers)

	l.mu.Lock()
	defer l.mu.Unlock()
	records := make([]record, calls)
	for id := range records {
		records[id] = record{p.call(id), l.entries[id], outcomes[id]}
	}
	forbid(t, records, forbidden)
	expectFaults(t, l)
	expect(t, records, expected)
	if *full {
		expect(t, records, rare)
	}
}

// awaitRelease waits until the process holds no more than it did before the
// calls. The clients and their context are still alive, with all they refer to.
func awaitRelease(t *testing.T, before usage, callers map[protocol]*caller) {
	t.Helper()
	var after usage
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		for _, c := range callers {
			for _, client := range c.clients {
				client.CloseIdleConnections()
			}
		}
		if after = measure(); after.within(before) {
			t.Logf("before: %v", before)
			t.Logf("after:  %v", after)
			runtime.KeepAlive(callers)
			return
		}
	}
	t.Errorf("leak\nbefore: %v\nafter:  %v", before, after)
	_ = pprof.Lookup("goroutine").WriteTo(t.Output(), 1) // the test has failed already
}
