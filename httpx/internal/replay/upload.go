package replay

import (
	"bytes"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync"
)

// Chunk is the most that an Upload reads at a time, so that its progress shows
// on a slow link. HTTP/2 would take 512 KiB.
const Chunk = 32 << 10

var nopCloserType = reflect.TypeOf(io.NopCloser(&bytes.Reader{}))

// InMemory reports whether body is what http.NewRequest makes of bytes or a
// string, so that a Read never waits.
func InMemory(body io.ReadCloser) bool {
	if reflect.TypeOf(body) != nopCloserType {
		return false
	}
	switch reflect.ValueOf(body).Field(0).Interface().(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
		return true
	}
	return false
}

// A Watch hears when an Upload waits on the caller, and when on the network.
type Watch interface {
	Pause()
	Begin()
}

// An Upload is the body of one request to the inner RoundTripper. It reports
// reads as progress, and notes their errors, which net/http can pass off as the
// network's.
type Upload struct {
	source  *Source
	instant bool // see InMemory
	first   reader

	mu      sync.Mutex
	watch   Watch // nil once the round trip is over
	current *reader
	failed  bool
	then    func()
}

// A reader is one pass over the body. The Upload's lock guards it.
type reader struct {
	upload *Upload
	body   io.ReadCloser // nil until it is opened
	closed bool

	// HTTP/2 closes a body that it had no room to send, and then sends it on
	// another connection. So until it is read or settled, Close is put off.
	untouched, closeDue bool
}

// NewUpload returns an Upload of body, which came from source.
func NewUpload(source *Source, body io.ReadCloser, instant bool, watch Watch) *Upload {
	u := &Upload{source: source, instant: instant, watch: watch}
	u.first = reader{upload: u, body: body, untouched: true}
	u.current = &u.first
	return u
}

// Body returns the request's Body.
func (u *Upload) Body() io.ReadCloser { return &u.first }

// GetBody is the request's GetBody, for net/http's own resends. It opens nothing
// before the first Read: HTTP/2 drops such a body unclosed when it has to dial.
func (u *Upload) GetBody() (io.ReadCloser, error) { return &reader{upload: u}, nil }

// Settle says that the round trip has returned, and carries out a Close that
// was put off.
func (u *Upload) Settle() {
	u.mu.Lock()
	due := u.first.closeDue
	u.watch, u.first.untouched = nil, false
	u.mu.Unlock()
	if due {
		_ = u.first.Close()
	}
}

// Abort unblocks a Read of the body.
func (u *Upload) Abort() {
	u.Settle()
	u.mu.Lock()
	r := u.current
	u.mu.Unlock()
	_ = r.Close()
}

// Failed reports whether the body could not be read.
func (u *Upload) Failed() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.failed
}

// Defer arranges for f to be called when the body is closed, and reports
// whether it did so; it does not if the body is closed already.
func (u *Upload) Defer(f func(error)) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.current.closed {
		u.then = func() { f(nil) }
	}
	return !u.current.closed
}

func (r *reader) Read(p []byte) (n int, err error) {
	u := r.upload
	body, err := r.open()
	if err == nil {
		n, err = body.Read(p[:min(len(p), Chunk)])
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.watch != nil {
		u.watch.Begin()
	}
	if err != nil && err != io.EOF {
		u.failed = !r.closed
	}
	return n, err
}

func (r *reader) open() (io.Reader, error) {
	u := r.upload
	u.mu.Lock()
	defer u.mu.Unlock()
	if r.untouched = false; u.watch != nil && !u.instant {
		u.watch.Pause() // waiting on the caller's reader is no silence
	}
	if r.body == nil {
		if r.closed {
			return nil, http.ErrBodyReadAfterClose
		}
		body, err := u.source.Open()
		if err != nil {
			return nil, err
		}
		// Beside a reader that is still open, this is only an inner layer's look at the body.
		if r.body = body; u.current.closed || u.current.closeDue {
			u.current = r
		}
	}
	return r.body, nil
}

func (r *reader) Close() error {
	u := r.upload
	u.mu.Lock()
	if r.closeDue = r.untouched; r.closeDue || r.closed {
		u.mu.Unlock()
		return nil
	}
	r.closed = true
	body, then := r.body, u.then
	last := r == u.current
	u.mu.Unlock()
	if last && then != nil {
		defer then()
	}
	if body == nil {
		return nil
	}
	return body.Close()
}
