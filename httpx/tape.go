package httpx

import (
	"errors"
	"math"
	"net/http"
	"sync"
)

var errSuperseded = errors.New("httpx: the attempt is over")

// A tape lets each attempt read a body that has no GetBody from its start. It
// reads the body only as an attempt asks for it, and holds what was read until
// that passes the limit. From then on the one attempt streams the rest, and
// there can be no other.
//
// An attempt may go on reading after its round trip has returned, so the tape
// is pinned while a retry is pending: that reader then waits rather than let
// the tape go.
type tape struct {
	spool
	maxHeld int

	// Guarded by spool.mu.
	reader    *cursor // of the attempt that may read, or nil
	pinned    bool
	streaming bool // the start of the body is gone
	finished  bool // the call is over

	closeOnce sync.Once
}

func newTape(req *http.Request, maxHeld int) *tape {
	t := &tape{maxHeld: min(maxHeld, math.MaxInt-1)}
	if req.ContentLength > 0 {
		t.buf = make([]byte, 0, min(req.ContentLength, int64(t.maxHeld))+1)
	}
	t.init(req.Body, t.maxHeld+1)
	return t
}

// pin reports whether the body can be sent again, and if so keeps that true
// until the next attempt opens it or the call finishes.
func (t *tape) pin() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pinned = !t.streaming
	return t.pinned
}

// open returns a reader at the start of the body, and cuts off the one before.
func (t *tape) open() *cursor {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reader, t.pinned = &cursor{tape: t}, false
	t.changed.Broadcast()
	return t.reader
}

// finish says that no attempt will follow.
func (t *tape) finish() {
	t.mu.Lock()
	t.finished, t.pinned = true, false
	t.unlock()
}

// unlock releases t.mu, and closes the body if no one can need it any more.
func (t *tape) unlock() {
	unwanted := t.reader == nil && (t.finished || t.streaming)
	t.changed.Broadcast()
	t.mu.Unlock()
	if unwanted {
		t.closeOnce.Do(func() { _ = t.src.Close() })
	}
}

// A cursor is one attempt's view of a tape.
type cursor struct {
	tape *tape
	pos  int
}

func (c *cursor) Read(p []byte) (int, error) {
	n, direct, err := c.replay(p)
	if direct {
		return c.tape.src.Read(p)
	}
	return n, err
}

// replay reads from the tape, or reports that the body is to be read directly.
func (c *cursor) replay(p []byte) (n int, direct bool, err error) {
	t := c.tape
	t.mu.Lock()
	defer t.mu.Unlock()
	for ; t.reader == c; t.changed.Wait() {
		switch {
		case t.streaming:
			return 0, true, nil
		case c.pos < len(t.buf) || len(p) == 0 || t.err != nil:
			n = copy(p, t.buf[c.pos:])
			if c.pos += n; c.pos < len(t.buf) {
				return n, false, nil
			}
			return n, false, t.err
		case c.pos <= t.maxHeld: // a body of exactly maxHeld needs one more read, to find its end
			t.fill(c.pos+1, c.pos+min(len(p), t.maxHeld+1-c.pos))
		case !t.pinned:
			t.streaming, t.buf = true, nil
			return 0, true, nil
		}
	}
	return 0, false, errSuperseded
}

// Close ends this attempt's reading, also one that is blocked.
func (c *cursor) Close() error {
	t := c.tape
	t.mu.Lock()
	if t.reader == c {
		t.reader = nil
	}
	t.unlock()
	return nil
}
