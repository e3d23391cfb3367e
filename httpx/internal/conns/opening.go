package conns

import (
	"sync/atomic"
	"time"
)

// net/http assumes that a new HTTP/2 connection takes 100 streams until the
// server's SETTINGS say otherwise. A request that it is writing as they arrive
// can break the true limit, and Go's server resets that one with PROTOCOL_ERROR,
// which does not say that it was not processed. That needs a burst, and a link
// so short that the SETTINGS overtake it.
const (
	safeStreams = 8                     // fewer than any server allows
	settleTime  = 10 * time.Millisecond // for the SETTINGS to arrive over such a link
)

// An opening is the time just after a host's latest connections were made.
type opening struct {
	until    time.Time
	requests *atomic.Int32
}

// Opened notes a new connection that may be HTTP/2.
func (h *Host) Opened() {
	now := time.Now()
	next := &opening{now.Add(settleTime), new(atomic.Int32)}
	if o := h.opening.Load(); o != nil && now.Before(o.until) {
		next.requests = o.requests
	}
	h.opening.Store(next)
}

// Opening reports whether a connection may have been made just now.
func (h *Host) Opening() bool { return h.opening.Load() != nil }

// Joined notes a request on a connection that is in use and may be HTTP/2. It
// returns how long one that could not be resent should wait, in real time.
func (h *Host) Joined() time.Duration {
	o := h.opening.Load()
	if o == nil {
		return 0
	}
	left := time.Until(o.until)
	if left <= 0 || left > settleTime {
		h.opening.CompareAndSwap(o, nil)
		return 0
	}
	if o.requests.Add(1) < safeStreams {
		return 0
	}
	return left
}
