package httpx

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/retrykit/retrykit/policy"
)

// A connection that brings any bytes restarts the count of attempts, but only
// maxMeagre of them may bring less than a fair share: a thousandth of the
// whole, kept between these sizes.
const (
	maxMeagre    = 50
	minFairShare = 256
	maxFairShare = 64 << 10
)

var errMeagre = fmt.Errorf("gave up after %d connections that brought next to nothing", maxMeagre)

// A download is a GET body that continues by Range when it breaks or stalls.
// It is made of pieces, one response each.
type download struct {
	origin *call
	resource

	next       int64 // the offset of the reader's next byte in the resource
	pieceStart int64
	pieceEnd   int64  // or unknown
	meagre     int    // how many pieces were
	broke      error  // what ended the piece; the next Read resumes
	err        error  // what ended the download
	pending    []byte // the reader's buffer, during a resume
	filled     int    // how much of it the resume filled

	mu     sync.Mutex // Close may come from another goroutine
	piece  *attempt
	closed bool
	abort  context.CancelFunc // ends the resume in progress
}

// newDownload returns the body of a's response as a download, or nil if it
// could not be resumed.
func newDownload(a *attempt) *download {
	c := a.call
	if c.once || methodOf(c.req) != http.MethodGet || hasBody(c.req) {
		return nil
	}
	res, start, ok := resumable(a.resp)
	if !ok {
		return nil
	}
	return &download{origin: c, resource: res, next: start, pieceStart: start, pieceEnd: res.end, piece: a}
}

func (d *download) Read(p []byte) (n int, err error) {
	for n == 0 && len(p) > 0 && d.err == nil {
		if d.broke == nil {
			d.piece.stall.spare.Store(false) // after progress, a resume loses nothing
			n, d.broke = readPiece(d.piece, p, d.next, d.pieceEnd)
		} else {
			n, d.err = d.resume(p)
		}
		d.next += int64(n)
		if d.broke != nil && d.err == nil {
			if d.complete(d.piece) {
				d.err = io.EOF
			}
			_ = d.piece.Close()
		}
	}
	if d.err != nil && d.err != io.EOF {
		return n, d.origin.guard(d.err)
	}
	return n, d.err
}

// readPiece reads from a's response, whose next byte is at the given offset,
// and never past end.
func readPiece(a *attempt, p []byte, offset, end int64) (int, error) {
	n, err := watchedBody{a}.Read(p)
	if end != unknown && int64(n) > end-offset {
		return int(end - offset), io.EOF
	}
	return n, err
}

// resume gets the next piece through the retry loop, and its first bytes into p.
func (d *download) resume(p []byte) (int, error) {
	o := d.origin
	ctx, cancel := context.WithCancel(o.req.Context())
	defer cancel()
	if !d.adopt(d.piece, cancel) {
		return 0, http.ErrBodyReadAfterClose
	}
	if ctx.Err() != nil || canceled(o.req) {
		return 0, d.cancellation()
	}
	if d.next-d.pieceStart < min(max(d.total/1000, minFairShare), maxFairShare) {
		if d.meagre++; d.meagre > maxMeagre {
			return 0, fmt.Errorf("%w: %w", d.interruption(o), errMeagre)
		}
	}

	c := &call{next: o.next, cfg: o.cfg, req: o.req, resuming: d, overridden: o.overridden}
	c.safe = true
	d.askForRest(c.editHeader(), d.next)
	d.pieceStart, d.pending = d.next, p
	a, err := c.run(ctx)
	c.dropHeld()
	d.pending = nil
	switch {
	case a == nil:
	case err == nil && a.resp.StatusCode/100 == 2:
		if d.adopt(a, nil) {
			return d.filled, nil
		}
		err = http.ErrBodyReadAfterClose
	case d.endsAt(a.resp, d.next):
		a.discard()
		return 0, io.EOF
	case err == nil: // a redirect, which only http.Client could follow
		err = &StatusError{StatusCode: a.resp.StatusCode}
	}
	a.discard()
	return 0, &resumeError{d.next, err}
}

// join accepts the response to a resume, or says why not, and reads its first
// bytes. So an attempt succeeds only if it makes progress.
func (d *download) join(a *attempt) error {
	skip, end, err := d.locate(a.resp, d.next)
	if err != nil {
		return err
	}
	if _, err := io.CopyN(io.Discard, watchedBody{a}, skip); err != nil {
		return err
	}
	n := 0
	for n == 0 && err == nil {
		n, err = readPiece(a, d.pending, d.next, end)
	}
	d.filled, d.pieceEnd, d.broke = n, end, err
	if n == 0 && !d.complete(a) {
		return err
	}
	return nil
}

// complete reports whether the download ended with the given piece, which has.
func (d *download) complete(piece *attempt) bool {
	if d.end != unknown {
		return d.next == d.end
	}
	return d.broke == io.EOF && d.pieceEnd == unknown && piece.Err() == nil // a cancelled read can fake an EOF
}

// interruption is the failure that a resume, made by c, starts from.
func (d *download) interruption(c *call) error {
	cause := d.broke
	if errors.Is(cause, io.EOF) {
		cause = io.ErrUnexpectedEOF
	}
	return &failure{call: c, cause: cause, outcome: policy.Failure, transient: true}
}

// cancellation returns the error of a download that its caller ended.
func (d *download) cancellation() error {
	if err := d.origin.req.Context().Err(); err != nil && !errors.Is(d.broke, err) {
		return fmt.Errorf("%w: %w", d.interruption(d.origin), err)
	}
	if d.broke == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return d.broke
}

// adopt records what Close must end, and reports whether it has yet to be called.
func (d *download) adopt(piece *attempt, abort context.CancelFunc) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.closed {
		d.piece, d.abort = piece, abort
	}
	return !d.closed
}

func (d *download) Close() error {
	d.mu.Lock()
	d.closed = true
	piece, abort := d.piece, d.abort
	d.mu.Unlock()
	if abort != nil {
		abort()
	}
	return piece.Close()
}

// A resumeError is a download that could not be continued. Whatever the cause,
// the body was cut short, so it matches io.ErrUnexpectedEOF too.
type resumeError struct {
	offset int64
	err    error
}

func (e *resumeError) Error() string {
	return fmt.Sprintf("download broke at byte %d and could not be resumed: %v", e.offset, e.err)
}

func (e *resumeError) Unwrap() []error { return []error{e.err, io.ErrUnexpectedEOF} }
func (e *resumeError) Timeout() bool   { return isTimeout(e.err) }

// Retryable lets an enclosing loop start the download over.
func (e *resumeError) Retryable() bool { return true }
