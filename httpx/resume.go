package httpx

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/retrykit/retrykit/httpx/internal/ranges"
	"github.com/retrykit/retrykit/httpx/internal/silence"
	"github.com/retrykit/retrykit/retry"
)

const (
	firstBytes = 4 << 10     // the most new bytes that are read inside an attempt
	settleTime = time.Second // after which an ETag made of a time in seconds can be trusted
)

// A resume is the part of a plan that says which body it continues.
type resume struct {
	at       *ranges.Position
	failure  error          // that the call begins from
	member   string         // of a pool, that sent the last piece
	first    bool           // it follows the download's first response
	meagre   bool           // the last piece brought next to nothing
	spare    int            // see field
	distrust time.Time      // see field
	watch    *silence.Watch // the download's
}

// join accepts the response of an attempt, or says why not, and reads its first
// new bytes. So an attempt succeeds only if it gets somewhere.
func (r *resume) join(a *answer, body io.Reader) (*piece, error) {
	body = progressReader{body, r.watch}
	p := &piece{body: a.body(), wire: a.wire, at: new(*r.at)}
	if p.rest, p.err = p.at.Join(a.resp, body); p.err == nil {
		buf, n := make([]byte, firstBytes), 0
		if a.wire.Chunked() {
			buf = buf[:1] // a longer Read could wait for the rest of its chunk
		}
		for n == 0 && p.err == nil {
			n, p.err = p.rest.Read(body, buf)
		}
		if p.ahead = buf[:n]; n > 0 || p.err == io.EOF {
			return p, nil
		}
	}
	switch {
	case errors.Is(p.err, ErrChanged):
	case p.at.Progress() > r.at.Progress():
		return p, nil
	case p.at.Unsettled():
		return nil, retry.After(p.err, settleTime)
	}
	return nil, p.err
}

// A progressReader keeps a download's idle timeout from ending a long comparison.
type progressReader struct {
	io.Reader
	watch *silence.Watch
}

func (r progressReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 {
		r.watch.Progress()
	}
	return n, err
}

// interrupted returns the error of a download that its caller ended.
func interrupted(req *http.Request, broke error) error {
	if err := req.Context().Err(); err != nil && !errors.Is(broke, err) {
		return fmt.Errorf("%w: %w", brokenBy(req, broke), err)
	}
	return notEOF(broke)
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
func (e *resumeError) Temporary() bool { return e.Timeout() } // so that it is a net.Error

// Retryable lets an enclosing loop start the download over.
func (e *resumeError) Retryable() bool { return true }
