package httpx

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/alarm"
	"github.com/retrykit/retrykit/internal/bridge"
)

// The last of an upload leaves the buffers along its way unseen, and on a slow
// link that looks like a stall. So once the default timeout has fired, it
// allows for this much to drain at this many bytes a second.
const (
	maxBuffered = 8 << 20
	slowLink    = 16 << 10
)

// stallLimit returns the stall timeout of the next attempt, or 0 for none.
func (c *call) stallLimit() time.Duration {
	switch {
	case c.cfg.stallSet:
		return c.cfg.stall
	case !c.safe:
		return 0
	}
	return c.cfg.stall + time.Duration(c.unseen.Load()/slowLink)*time.Second
}

// patient reports whether the default timeout should spare the latest attempt,
// and leave it to the call's own deadline: the timeout has fired once, so the
// server may only be slow, or else there can be no retry.
func (c *call) patient() bool {
	if c.cfg.stallSet || !c.stalled.Load() && int(c.sent.Load()) < c.limit {
		return false
	}
	_, ok := c.req.Context().Deadline()
	return ok || c.bounded || c.clock.TimeLeft(c.req.Context()) != clock.Never
}

// A watchdog cancels an attempt that waits too long on the network. Its timer
// runs only during such a wait.
type watchdog struct {
	limit time.Duration // 0: off
	timer alarm.Timer[attempt]
	gulp  int // the most to read of a chunked body at a time

	mu       sync.Mutex
	armed    bool
	headers  bool // the round trip is over, so the upload no longer counts
	fired    bool
	uploaded atomic.Int64 // bytes
	spare    atomic.Bool  // do not fire; see call.patient
}

// start begins to watch a's round trip.
func (w *watchdog) start(a *attempt, limit time.Duration) {
	if limit > 0 {
		w.limit, w.armed = limit, true
		w.spare.Store(a.call.patient())
		w.timer = alarm.After(a.call.clock, limit, a, (*attempt).fireStall)
	}
}

// spareQueueing returns the context for a's request. If the inner transport
// makes requests queue for a connection, the default timeout leaves out that wait.
func (w *watchdog) spareQueueing(a *attempt) context.Context {
	if t, ok := a.call.next.(*http.Transport); !ok || t.MaxConnsPerHost <= 0 || w.limit == 0 || a.call.cfg.stallSet {
		return a
	}
	return httptrace.WithClientTrace(a, &httptrace.ClientTrace{
		GetConn: func(string) { w.pause() },
		GotConn: func(httptrace.GotConnInfo) { w.progress() },
	})
}

// pause stops the timer while the round trip waits on something other than the network.
func (w *watchdog) pause() { _ = w.set(false, false) }

// progress starts the round trip's timer afresh.
func (w *watchdog) progress() { _ = w.set(true, false) }

// stop ends the watch on the round trip, and returns the stall if there was one.
func (w *watchdog) stop() error { return w.set(false, true) }

// set starts the timer afresh or stops it, and returns the stall if there was
// one. Once the response has come, only its readers have a say.
func (w *watchdog) set(armed, response bool) error {
	if w.limit == 0 {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fired {
		return stallError(w.limit)
	}
	if response || !w.headers {
		w.armed, w.headers = armed, response
		if armed {
			w.timer.Reset(w.limit)
		} else {
			w.timer.Stop()
		}
	}
	return nil
}

func (a *attempt) fireStall() {
	c, w := a.call, &a.stall
	w.mu.Lock()
	defer w.mu.Unlock()
	// The default spares a request that has outgrown its tape.
	if w.armed && !w.spare.Load() && (c.cfg.stallSet || c.tape == nil || c.tape.pin()) {
		w.fired = true
		c.stalled.Store(true)
		c.unseen.Store(min(w.uploaded.Load(), maxBuffered))
		a.cancel(stallError(w.limit))
	}
}

const minGulp, maxGulp = 256, 32 << 10

// watchedBody reads an attempt's response body under its stall timeout.
type watchedBody struct{ *attempt }

// Read keeps the reads of a chunked body as short as its pace requires. HTTP/1
// fills the buffer from a long chunk before it returns, which hides progress.
func (b watchedBody) Read(p []byte) (int, error) {
	w := &b.stall
	if w.limit == 0 || len(b.resp.TransferEncoding) == 0 {
		return b.read(p)
	}
	w.gulp = max(w.gulp, minGulp)
	start := b.call.clock.Now()
	n, err := b.read(p[:min(len(p), w.gulp)])
	switch took := b.call.clock.Now().Sub(start); {
	case took > w.limit/4:
		w.gulp /= 2
	case took < w.limit/8 && n == w.gulp:
		w.gulp = min(2*n, maxGulp)
	}
	return n, err
}

func (b watchedBody) read(p []byte) (int, error) {
	_ = b.stall.set(true, true)
	n, err := b.body.Read(p)
	if stalled := b.stall.set(false, true); stalled != nil {
		err = stalled // also in place of an EOF, which a cancelled read can fake
	}
	return n, err
}

type stallError time.Duration

func (e stallError) Error() string {
	return fmt.Sprintf("%v for %v (see httpx.WithStallTimeout)", bridge.ErrStalled, time.Duration(e))
}

func (stallError) Is(target error) bool {
	return target == bridge.ErrStalled || target == context.DeadlineExceeded
}

func (stallError) Timeout() bool { return true }
