// Package replay lets a request's body be sent more than once.
package replay

import (
	"io"
	"net/http"
	"sync/atomic"
)

// HasBody reports whether req has a body to send.
func HasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// An Error is a failure to reopen the request's body.
type Error struct{ Err error }

func (e Error) Error() string { return "request body: " + e.Err.Error() }
func (e Error) Unwrap() error { return e.Err }

// A Source gives each attempt its own reader of one request's body.
type Source struct {
	req   *http.Request
	held  *heldBody // if the body has no GetBody
	taken atomic.Bool
}

// Init takes over the body of req. Up to maxHeld bytes are held of one that has
// no GetBody.
func (s *Source) Init(req *http.Request, maxHeld int) {
	if s.req = req; HasBody(req) && req.GetBody == nil {
		s.held = newHeldBody(req.Body, req.ContentLength, maxHeld)
	}
}

// Open returns a reader at the start of the body, which the request must have.
func (s *Source) Open() (io.ReadCloser, error) {
	switch {
	case s.held != nil:
		return s.held.open(), nil
	case !s.taken.Swap(true):
		return s.req.Body, nil
	}
	body, err := s.req.GetBody()
	if err != nil {
		return nil, Error{err}
	}
	return body, nil
}

// Shareable reports whether several attempts may read the body at once.
func (s *Source) Shareable() bool { return s.held == nil }

// Keep reports whether the body can be sent again, and if so keeps that true
// until the next Open or Close.
func (s *Source) Keep() bool { return s.held == nil || s.held.pin() }

// Close says that no attempt will follow. It closes the body, unless an attempt has it.
func (s *Source) Close() {
	switch {
	case s.held != nil:
		s.held.finish()
	case !s.taken.Load() && s.req.Body != nil:
		_ = s.req.Body.Close()
	}
}
