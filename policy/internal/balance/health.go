package balance

import (
	"time"

	"github.com/retrykit/retrykit/internal/latency"
)

const (
	firstRest   = time.Second
	longestRest = 10 * time.Second // also how long a probe may hang before another goes
)

// Health says whether a member is set aside. One that is rests, and then takes
// one attempt at a time, a probe, until it answers. The zero value is in service.
type Health struct {
	epoch    uint32 // counts the changes, so that the results of earlier attempts are ignored
	failures int    // in a row
	rest     time.Duration
	since    latency.Instant // the start of the rest or of the probe
	probing  bool
}

// A Pass is what Health remembers of an attempt. It fits in 32 bits.
type Pass uint32

const probeBit Pass = 1

func (h *Health) pass() Pass { return Pass(h.epoch << 1) }

// Aside reports whether the member has been set aside and has not answered since.
func (h *Health) Aside() bool { return h.rest > 0 }

// Sound reports whether the member is in service, and its latest result was no failure.
func (h *Health) Sound() bool { return !h.Aside() && h.failures == 0 }

// Confirmed reports whether a probe has failed as well.
func (h *Health) Confirmed() bool { return h.rest > firstRest }

// Ready reports whether the member is in service or due for a probe.
func (h *Health) Ready(now latency.Instant) bool {
	if h.probing {
		return !now.Within(longestRest, h.since)
	}
	return h.rest == 0 || !now.Within(h.rest, h.since)
}

// Start notes an attempt, which is the probe if one is due.
func (h *Health) Start(now latency.Instant) Pass {
	if !h.Aside() || !h.Ready(now) {
		return h.pass()
	}
	h.probing, h.since = true, now
	return h.pass() | probeBit
}

// Current reports whether nothing has changed since the attempt started.
func (h *Health) Current(p Pass) bool { return p&^probeBit == h.pass() }

// Answered notes an attempt that the member answered. It reports whether that
// shows the failure before it to have been a stray one.
func (h *Health) Answered(p Pass) (stray bool) {
	if !h.Current(p) {
		return false
	}
	if stray, h.failures = h.failures > 0, 0; h.Aside() {
		stray, *h = !h.Confirmed(), Health{epoch: h.epoch + 1}
	}
	return stray
}

// Failed notes a failure. The member is set aside at limit of them in a row,
// and for at least the server's hint, within the longest rest.
func (h *Health) Failed(p Pass, now latency.Instant, limit int, hint time.Duration) {
	if !h.Current(p) || h.Aside() && p&probeBit == 0 {
		return
	}
	if h.failures++; h.failures >= limit || h.Aside() {
		*h = Health{epoch: h.epoch + 1, since: now, rest: min(max(2*h.rest, firstRest, hint), longestRest)}
	}
}

// Withdrawn notes an attempt that showed nothing. If it was the probe, another may go.
func (h *Health) Withdrawn(p Pass) {
	if h.Current(p) && p&probeBit != 0 {
		h.probing, h.since = false, 0
	}
}
