// Package latency has the parts from which policies estimate how long a server
// takes: a compact [Instant], a [Sampler] that chooses the attempts to time,
// and a moving [Mean].
package latency

import (
	"math"
	"time"

	"github.com/retrykit/retrykit/clock"
)

// An Instant is a reading of a clock in 8 bytes, so that it fits in a policy's
// ticket or in an atomic. It follows the monotonic clock where there is one.
// No reading is 0, which is free to mean "never".
type Instant int64

var origin = time.Now()

// Now reads c. On the real clock, it counts from the start of the process.
func Now(c clock.Clock) Instant {
	var i Instant
	if c == clock.Real() {
		i = Instant(time.Since(origin)) // reads one system clock, where time.Now reads two
	} else {
		now := c.Now()
		if i = Instant(now.Sub(origin)); i == math.MinInt64 || i == math.MaxInt64 { // a fake clock, centuries away
			i = Instant(now.UnixNano())
		}
	}
	if i == 0 {
		return 1
	}
	return i
}

// Sub returns the time from earlier to i. It is negative if the clock went back.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// Add returns the instant d after i.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Within reports whether i is less than d from other, on either side, so that
// a clock that is set back cannot stretch a span for years. No instant is
// within any distance of 0.
func (i Instant) Within(d time.Duration, other Instant) bool {
	return other != 0 && i.Sub(other).Abs() < d
}
