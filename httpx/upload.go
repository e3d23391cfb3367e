package httpx

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// uploadChunk is the most that an upload reads at a time, so that its progress
// shows on a slow link. HTTP/2 would take 512 KiB.
const uploadChunk = 32 << 10

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// A bodyError is a failure to read or reopen the request's body.
type bodyError struct{ error }

func (e bodyError) Error() string { return "request body: " + e.error.Error() }
func (e bodyError) Unwrap() error { return e.error }

// openBody returns the attempt's own reader of the request's body.
func (a *attempt) openBody() (body io.ReadCloser, err error) {
	c := a.call
	switch body = c.req.Body; {
	case !hasBody(c.req):
		return body, nil
	case c.tape != nil:
		body = c.tape.open()
	case a.number > 1:
		if body, err = c.req.GetBody(); err != nil {
			return nil, bodyError{err}
		}
	}
	// A small body in memory has no progress to show, and net/http sends it in
	// one packet with the headers only if it can see its type.
	if _, inMemory := body.(io.WriterTo); inMemory && c.req.ContentLength > 0 && c.req.ContentLength <= uploadChunk {
		return body, nil
	}
	a.upload = &upload{attempt: a}
	return a.upload.watch(body), nil
}

// An upload watches an attempt's request body. It counts reads as progress,
// and notes their errors, which net/http can pass off as the network's.
type upload struct {
	attempt *attempt
	reader  atomic.Pointer[uploadReader]
	broken  atomic.Bool
}

func (u *upload) watch(body io.ReadCloser) io.ReadCloser {
	r := &uploadReader{upload: u, body: body}
	u.reader.Store(r)
	return r
}

// reopen is the GetBody of the attempt's request, for net/http's own resends.
func (u *upload) reopen() (io.ReadCloser, error) {
	body, err := u.attempt.call.req.GetBody()
	if err != nil {
		return nil, bodyError{err}
	}
	return &uploadReader{upload: u, body: body}, nil
}

// abort unblocks a Read of the body.
func (u *upload) abort() { _ = u.reader.Load().Close() }

// failed reports whether there is an upload and its body could not be read.
func (u *upload) failed() bool { return u != nil && u.broken.Load() }

type uploadReader struct {
	upload *upload
	body   io.ReadCloser
	closed atomic.Bool
	once   sync.Once
}

func (r *uploadReader) Read(p []byte) (int, error) {
	r.upload.reader.Store(r)
	stall := &r.upload.attempt.stall
	if stall.limit > 0 {
		p = p[:min(len(p), uploadChunk)]
	}
	_ = stall.set(false, false) // waiting on the caller's reader is no stall
	n, err := r.body.Read(p)
	_ = stall.set(true, false)
	if err != nil && err != io.EOF && !r.closed.Load() {
		r.upload.broken.Store(true)
	}
	return n, err
}

func (r *uploadReader) Close() (err error) {
	r.closed.Store(true)
	r.once.Do(func() { err = r.body.Close() })
	return err
}
