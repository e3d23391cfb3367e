package policy

import (
	"time"

	"github.com/retrykit/retrykit/internal/latency"
)

// stopFor is how long income stays stopped if no later sample restarts it.
// With less, the transports of a large fleet, which each see few samples,
// resume before the server's queue has drained.
const stopFor = 5 * time.Second

// A bucket holds a [Budget]'s tokens. It may hold more than its size until
// spill is called, so that waiters can be served first.
type bucket struct {
	size, perSecond float64

	tokens   float64
	undoable float64         // earned since the bucket was last full, and not taken back
	refilled latency.Instant // when time's tokens were last added
	stopped  latency.Instant // when income was stopped; 0 while it flows
}

// refill adds the tokens that time has brought.
func (b *bucket) refill(now latency.Instant) {
	// Goroutines read the clock and take the lock in different orders, so a
	// small step back is ignored. After a large one, counting starts afresh.
	elapsed := now.Sub(b.refilled)
	if elapsed <= 0 && now.Within(time.Second, b.refilled) {
		return
	}
	b.refilled = now
	if now.Within(stopFor, b.stopped) {
		return
	}
	if b.stopped != 0 {
		elapsed, b.stopped = min(elapsed, now.Sub(b.stopped)-stopFor), 0
	}
	b.tokens += max(elapsed.Seconds(), 0) * b.perSecond
}

// earn adds n tokens, unless income is stopped.
func (b *bucket) earn(n float64) {
	if b.stopped == 0 {
		b.tokens += n
		b.undoable += n
	}
}

// undo takes back n earned tokens. What a full bucket spilled is not taken
// again, or a batch of downloads that are all cut once would be left in debt.
func (b *bucket) undo(n float64) {
	n = min(n, b.undoable)
	b.undoable -= n
	b.tokens = max(b.tokens-n, -b.size)
}

// brake halves the tokens and stops all income.
func (b *bucket) brake(now latency.Instant) {
	b.tokens, b.stopped = min(b.tokens, b.tokens/2), now
}

// release lets income flow again.
func (b *bucket) release() { b.stopped = 0 }

// spill drops the tokens that do not fit, and reports whether the bucket is full.
func (b *bucket) spill() (full bool) {
	if b.tokens < b.size {
		return false
	}
	b.tokens, b.undoable = b.size, 0
	return true
}

// price returns how many tokens must be in the bucket for a retry in the given
// lane to take one. A broken route leaves half of the bucket to the others.
func (b *bucket) price(l lane) float64 {
	if l == brokenLane {
		return min(1+b.size/2, b.size)
	}
	return 1
}

// until returns how long time alone needs to bring the bucket to n tokens, or
// an hour if that is sooner.
func (b *bucket) until(now latency.Instant, n float64) time.Duration {
	if b.tokens >= n {
		return 0
	}
	wait := time.Duration(min((n-b.tokens)/b.perSecond, time.Hour.Seconds())*float64(time.Second)) + 1
	if b.stopped != 0 {
		wait += stopFor - now.Sub(b.stopped)
	}
	return wait
}
