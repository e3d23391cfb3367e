package replicas

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry"
)

func hedged(next http.RoundTripper, _ []string, rand func() float64) http.RoundTripper {
	return httpx.NewTransport(next, httpx.WithHedgeQuantile(0.95), httpx.WithRetry(retry.WithRand(rand)))
}

// In each scenario 2% of replies are 50 times slower than the rest. Latency may
// change after 10 s, and the figures are of the calls from 18 s on.
func TestHedgingAtAQuantile(t *testing.T) {
	stragglers := func(median time.Duration) Server {
		return Boundless(http.StatusOK, Mixed(Around(median), 0.02, Around(50*median)))
	}
	for _, c := range []struct {
		rate          float64
		before, after time.Duration
		sweep         bool
	}{
		{500, 20 * ms, 20 * ms, false},
		{500, 20 * ms, 100 * ms, false},
		{500, 100 * ms, 20 * ms, true},
		{50, 20 * ms, 100 * ms, true},
		{2000, 2 * ms, 10 * ms, true},
		{200, 200 * ms, sec, true},
	} {
		name := fmt.Sprintf("%v/s; %v, then %v", c.rate, c.before, c.after)
		t.Run(name, func(t *testing.T) {
			if c.sweep {
				sweep(t)
			}
			s := Scenario{
				Traffic: []Traffic{{For: 18*sec + time.Duration(5000/c.rate*float64(sec)), Rate: c.rate, Poisson: true}},
				Servers: func() []Server { return []Server{During(stragglers(c.before), 10*sec, never, stragglers(c.after))} },
			}
			f, _ := worst(t, s, hedged, 18*sec)
			bare, _ := worst(t, s, plain, 18*sec)
			atMost(t, "p99 in medians", float64(f.P99)/float64(c.after), 5.5)
			atMost(t, "load", f.Load, 1.08)
			row(t, name, fmt.Sprintf("%.1f", float64(f.P99)/float64(c.after)), times(f.Load), fmt.Sprintf("%.0f", float64(bare.P99)/float64(c.after)))
		})
	}
}
