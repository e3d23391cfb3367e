package httpx

import (
	"io"
	"net/http"

	"github.com/retrykit/retrykit/httpx/internal/readahead"
	"github.com/retrykit/retrykit/httpx/internal/wire"
)

// An answer is the response of one attempt, if it got one, and that response's
// body for as long as the transport has it.
type answer struct {
	resp  *http.Response
	wire  *wire.Body
	ahead *readahead.Body // once wire is being read ahead
}

// body returns a reader of the whole body.
func (a *answer) body() io.ReadCloser {
	if a.ahead != nil {
		return a.ahead
	}
	return a.wire
}

// readAhead reports whether there is a body, and if so sets a.ahead.
func (a *answer) readAhead() bool {
	if a.resp == nil || a.wire.Absent() {
		return false
	}
	if a.ahead == nil {
		a.ahead = readahead.New(a.wire, a.wire.Abort)
	}
	return true
}

func (a *answer) peek(n int) []byte {
	if !a.readAhead() {
		return nil
	}
	return a.ahead.Peek(n, peekTime)
}

// hold reads the body during a wait, which frees its connection and keeps it whole.
func (a *answer) hold(slots *readahead.Slots) {
	if a.readAhead() {
		a.ahead.Hold(slots)
	}
}

// discard releases a response that no one will read.
func (a *answer) discard() {
	if a.resp == nil {
		return
	}
	if a.ahead != nil {
		a.ahead.Finish()
	}
	a.wire.Abort() // first: an HTTP/2 Close would wait for the upload
	_ = a.body().Close()
	*a = answer{}
}
