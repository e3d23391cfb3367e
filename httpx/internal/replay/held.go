package replay

import (
	"errors"
	"io"
	"math"
	"sync"

	"github.com/retrykit/retrykit/httpx/internal/readahead"
)

// maxPrealloc is the most that is allocated on the word of a ContentLength.
const maxPrealloc = 1 << 20

var errSuperseded = errors.New("httpx: the attempt is over")

// A heldBody lets each attempt read a body that has no GetBody from its start.
// It reads the body only as an attempt asks for it, and holds what was read
// until that passes the limit. From then on the one attempt streams the rest,
// and there can be no other.
//
// An attempt may go on reading after its round trip has returned, so the body
// is pinned while a retry is pending: that reader then waits rather than let
// the start go.
type heldBody struct {
	readahead.Buffer
	src     io.ReadCloser
	maxHeld int

	// Guarded by the buffer's lock.
	reader    *cursor // of the attempt that may read, or nil
	pinned    bool
	streaming bool // the start of the body is gone
	finished  bool // the call is over

	closeOnce sync.Once
}

func newHeldBody(src io.ReadCloser, length int64, maxHeld int) *heldBody {
	h := &heldBody{src: src, maxHeld: min(maxHeld, math.MaxInt-1)}
	if length > 0 {
		h.Bytes = make([]byte, 0, min(length, int64(h.maxHeld), maxPrealloc)+1)
	}
	h.Init(src, h.maxHeld+1)
	return h
}

func (h *heldBody) pin() bool {
	h.Lock()
	defer h.Unlock()
	h.pinned = !h.streaming
	return h.pinned
}

// open returns a reader at the start of the body, and cuts off the one before.
func (h *heldBody) open() *cursor {
	h.Lock()
	defer h.Unlock()
	h.reader, h.pinned = &cursor{body: h}, false
	h.Changed.Broadcast()
	return h.reader
}

func (h *heldBody) finish() {
	h.Lock()
	h.finished, h.pinned = true, false
	h.unlock()
}

// unlock releases the lock, and closes the body if no one can need it any more.
func (h *heldBody) unlock() {
	unwanted := h.reader == nil && (h.finished || h.streaming)
	h.Changed.Broadcast()
	h.Unlock()
	if unwanted {
		h.closeOnce.Do(func() { _ = h.src.Close() })
	}
}

// A cursor is one attempt's view of a held body.
type cursor struct {
	body *heldBody
	pos  int
}

func (c *cursor) Read(p []byte) (int, error) {
	n, direct, err := c.replay(p)
	if direct {
		return c.body.src.Read(p)
	}
	return n, err
}

// replay reads what is held, or reports that the body is to be read directly.
func (c *cursor) replay(p []byte) (n int, direct bool, err error) {
	h := c.body
	h.Lock()
	defer h.Unlock()
	for ; h.reader == c; h.Changed.Wait() {
		switch {
		case h.streaming:
			return 0, true, nil
		case c.pos < len(h.Bytes) || len(p) == 0 || h.Err != nil:
			n = copy(p, h.Bytes[c.pos:])
			if c.pos += n; c.pos < len(h.Bytes) {
				return n, false, nil
			}
			return n, false, h.Err
		case c.pos <= h.maxHeld: // a body of exactly maxHeld needs one more read, to find its end
			h.Fill(c.pos+1, c.pos+min(len(p), h.maxHeld+1-c.pos))
		case !h.pinned:
			h.streaming, h.Bytes = true, nil
			return 0, true, nil
		}
	}
	return 0, false, errSuperseded
}

// Close ends this attempt's reading, also one that is blocked.
func (c *cursor) Close() error {
	h := c.body
	h.Lock()
	if h.reader == c {
		h.reader = nil
	}
	h.unlock()
	return nil
}
