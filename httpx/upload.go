package httpx

import (
	"bytes"
	"io"
	"net/http"
	"reflect"
	"strings"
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
	instant := inMemory(body)
	if instant && c.req.ContentLength > 0 && c.req.ContentLength <= uploadChunk {
		return body, nil
	}
	a.upload = &upload{attempt: a}
	a.upload.first = uploadReader{upload: a.upload, instant: instant, body: body, untouched: true}
	a.upload.reader.Store(&a.upload.first)
	return &a.upload.first, nil
}

var nopCloserType = reflect.TypeOf(io.NopCloser(&bytes.Reader{}))

// inMemory reports whether body is what http.NewRequest makes of bytes or a string.
func inMemory(body io.ReadCloser) bool {
	if reflect.TypeOf(body) != nopCloserType {
		return false
	}
	switch reflect.ValueOf(body).Field(0).Interface().(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
		return true
	}
	return false
}

// An upload watches an attempt's request body. It counts reads as progress,
// and notes their errors, which net/http can pass off as the network's.
type upload struct {
	attempt *attempt
	first   uploadReader
	reader  atomic.Pointer[uploadReader] // the one in use
	broken  atomic.Bool
}

// reopen is the GetBody of the attempt's request, for net/http's own resends.
// It opens nothing before the first Read: HTTP/2 drops such a body unclosed
// when it has to dial.
func (u *upload) reopen() (io.ReadCloser, error) { return &uploadReader{upload: u}, nil }

// abort unblocks a Read of the body.
func (u *upload) abort() {
	r := u.reader.Load()
	r.settle()
	_ = r.Close()
}

// failed reports whether there is an upload and its body could not be read.
func (u *upload) failed() bool { return u != nil && u.broken.Load() }

type uploadReader struct {
	upload  *upload
	instant bool // the body is in memory, so a Read never waits

	mu     sync.Mutex
	body   io.ReadCloser // nil until it is opened
	closed bool

	// HTTP/2 closes a body that it had no room to send, and then sends it on
	// another connection. So until it is read or settled, Close is put off.
	untouched, closeDue bool
}

func (r *uploadReader) Read(p []byte) (n int, err error) {
	u := r.upload
	stall := &u.attempt.stall
	if stall.limit > 0 {
		p = p[:min(len(p), uploadChunk)]
	}
	if !r.instant {
		stall.pause() // waiting on the caller's reader is no stall
	}
	body, err := r.open()
	if err == nil {
		n, err = body.Read(p)
	}
	stall.uploaded.Add(int64(n))
	stall.progress()
	if err != nil && err != io.EOF {
		r.mu.Lock()
		defer r.mu.Unlock()
		u.broken.Store(!r.closed)
	}
	return n, err
}

func (r *uploadReader) open() (io.Reader, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.untouched = false
	if r.body == nil && r.closed {
		return nil, http.ErrBodyReadAfterClose
	}
	if r.body == nil {
		body, err := r.upload.attempt.call.req.GetBody()
		if err != nil {
			return nil, bodyError{err}
		}
		r.body = body
		r.upload.reader.Store(r)
	}
	return r.body, nil
}

// settle carries out a Close that was put off, and lets no other be.
func (r *uploadReader) settle() {
	r.mu.Lock()
	due := r.closeDue
	r.untouched = false
	r.mu.Unlock()
	if due {
		_ = r.Close()
	}
}

func (r *uploadReader) Close() error {
	r.mu.Lock()
	if r.closeDue = r.untouched; r.closeDue {
		r.mu.Unlock()
		return nil
	}
	body, closed := r.body, r.closed
	r.closed = true
	r.mu.Unlock()
	if body == nil || closed {
		return nil
	}
	return body.Close()
}
