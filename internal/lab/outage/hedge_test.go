package outage

import (
	"slices"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
)

const hedgeAfter = 60 * ms // a little past the usual 98th percentile

// tail returns the 99th percentile of call latency, and requests per call, when
// the given share of replies is 50 times slower than the rest.
func tail(t *testing.T, share float64, opts ...httpx.Option) (p99 time.Duration, load float64) {
	s := Scenario{Rate: 500, Fault: 20 * time.Second, Median: 20 * ms, Stragglers: share}
	run := Simulate(t, s, ours("", opts...), seed)
	var took []time.Duration
	for _, c := range run.Calls {
		if !c.OK {
			t.Fatal("a call failed")
		}
		took = append(took, c.Ended-c.Began)
	}
	slices.Sort(took)
	return took[len(took)*99/100], float64(len(run.Requests)) / float64(len(run.Calls))
}

func TestHedgingCutsTheTail(t *testing.T) {
	plain, _ := tail(t, 0.02)
	hedged, load := tail(t, 0.02, httpx.WithHedge(hedgeAfter))
	t.Logf("p99 %v, hedged %v, at %.3f requests a call", plain, hedged, load)
	if hedged > plain/5 || load > 1.10 {
		t.Errorf("p99 %v, hedged %v at load %.2f; want a fifth at ≤ 1.10", plain, hedged, load)
	}
}

func TestBudgetBoundsHedges(t *testing.T) {
	_, load := tail(t, 1, httpx.WithHedge(hedgeAfter))
	_, unbounded := tail(t, 1, httpx.WithHedge(hedgeAfter), httpx.WithHostPolicies(nil))
	t.Logf("%.3f requests a call; %.3f with no budget", load, unbounded)
	if load >= 1.25 || unbounded < 1.9 {
		t.Errorf("load %.2f, and %.2f with no budget; want < 1.25 and about 2", load, unbounded)
	}
}
