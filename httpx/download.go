package httpx

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// A download is a GET body that continues by Range when it breaks or stalls.
// It is made of pieces, one response each.
type download struct {
	origin *call
	resource
	audit *audit // nil if the validator is to be trusted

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
	closed atomic.Bool
	abort  context.CancelFunc // ends the resume in progress
}

// newDownload returns the body of a's response as a download, or nil if it
// could not be resumed.
func newDownload(a *attempt) io.ReadCloser {
	c := a.call
	if c.limit == 1 || methodOf(c.req) != http.MethodGet || hasBody(c.req) {
		return nil
	}
	res, start, ok := resumable(a.resp)
	if !ok {
		return nil
	}
	d := &download{origin: c, resource: res, audit: newAudit(a.resp.Header, start, res.total), next: start, pieceStart: start, pieceEnd: res.end, piece: a}
	if res.end-start >= largeSize {
		return largeDownload{d, bufio.NewReaderSize(d, largeRead)}
	}
	return d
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
		if d.audit != nil {
			_, _ = d.audit.delivered.Write(p[:n])
		}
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

// complete reports whether the download ended with the given piece, which has.
func (d *download) complete(piece *attempt) bool {
	if d.end != unknown {
		return d.next == d.end
	}
	return d.broke == io.EOF && d.pieceEnd == unknown && piece.Err() == nil // a cancelled read can fake an EOF
}

// adopt records what Close must end, and reports whether it has yet to be called.
func (d *download) adopt(piece *attempt, abort context.CancelFunc) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.closed.Load() {
		d.piece, d.abort = piece, abort
	}
	return !d.closed.Load()
}

func (d *download) Close() error {
	d.mu.Lock()
	d.closed.Store(true)
	piece, abort := d.piece, d.abort
	d.mu.Unlock()
	if abort != nil {
		abort()
	}
	return piece.Close()
}

const largeSize, largeRead = 1 << 20, 32 << 10

// A largeDownload gathers small reads, each of which would set the stall timer.
type largeDownload struct {
	*download
	buffer *bufio.Reader
}

func (d largeDownload) Read(p []byte) (int, error) {
	if d.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	return d.buffer.Read(p)
}
