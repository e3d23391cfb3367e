package httpx

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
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
			return 0, &resumeError{d.next, fmt.Errorf("%w; %w", d.interruption(o), errMeagre)}
		}
	}

	c := &call{next: o.next, cfg: o.cfg, req: o.req, resuming: d, overridden: o.overridden}
	c.safe = true
	from := d.wanted()
	d.askForRest(c.editHeader(), from)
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
	if d.wanted() > from && errors.Is(err, retry.ErrExhausted) && a == nil {
		return 0, nil // the audit made progress, so the next resume carries on
	}
	return 0, &resumeError{d.next, err}
}

// wanted returns the offset that a resume asks for.
func (d *download) wanted() int64 {
	if d.audit != nil {
		return d.audit.next
	}
	return d.next
}

// join accepts the response to a resume, or says why not, and reads its first
// bytes. So an attempt succeeds only if it makes progress.
func (d *download) join(a *attempt) error {
	skip, end, err := d.locate(a.resp, d.wanted())
	if err != nil {
		return err
	}
	if _, err := io.CopyN(io.Discard, watchedBody{a}, skip); err != nil {
		return err
	}
	if d.audit != nil {
		if err = d.audit.check(watchedBody{a}, end, d.next); err == nil {
			d.audit = nil
		}
		d.askForRest(a.call.editHeader(), d.wanted()) // for any further attempt
		if err != nil {
			return err
		}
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

// interruption is the failure that a resume, made by c, starts from.
func (d *download) interruption(c *call) error {
	var err error = &failure{call: c, cause: notEOF(d.broke), outcome: policy.Failure, transient: true}
	if d.audit != nil {
		err = retry.After(err, tagResolution)
	}
	return err
}

// cancellation returns the error of a download that its caller ended.
func (d *download) cancellation() error {
	if err := d.origin.req.Context().Err(); err != nil && !errors.Is(d.broke, err) {
		return fmt.Errorf("%w: %w", d.interruption(d.origin), err)
	}
	return notEOF(d.broke)
}

// notEOF keeps a reader from taking a failure for the end of the download.
func notEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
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
