package policy

import (
	"math"
	"time"

	"github.com/retrykit/retrykit/internal/latency"
)

const (
	// A backlog leaves at paceTimes the rate of first attempts. Unpaced, it
	// crashes a server that has just restarted; any slower, and the calls from
	// the start of a 5 s outage run out of time.
	paceTimes  = 2
	rateMemory = 500 * time.Millisecond // over which that rate is measured
	widestGap  = 5 * time.Millisecond   // so that a quiet client's backlog leaves promptly
	paceBurst  = 25 * time.Millisecond  // covers late timers, and the brief holds on a flaky host
)

// A pace spaces out the retries that leave a [Budget]'s queue.
type pace struct {
	// calls counts first attempts, fading over rateMemory. It fades only as more
	// come, so a batch leaves at a pace that suits its size however long it waits.
	calls   float64
	counted latency.Instant
	next    latency.Instant // when the next retry may go
}

// count notes a first attempt.
func (p *pace) count(now latency.Instant) {
	p.calls = p.calls*math.Exp(-float64(now.Sub(p.counted).Abs())/float64(rateMemory)) + 1
	p.counted = now
}

// until returns how long the next retry must wait.
func (p *pace) until(now latency.Instant) time.Duration {
	if !now.Within(time.Second, p.next) { // long past, or the clock was set back
		return 0
	}
	return max(p.next.Sub(now), 0)
}

// step notes that a retry goes.
func (p *pace) step(now latency.Instant) {
	if !now.Within(paceBurst, p.next) {
		p.next = now.Add(-paceBurst)
	}
	p.next = p.next.Add(min(time.Duration(float64(rateMemory)/paceTimes/max(p.calls, 1)), widestGap))
}
