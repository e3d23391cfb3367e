package httpx

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/retrykit/retrykit/retry"
)

const (
	keyHeader       = "Idempotency-Key"
	legacyKeyHeader = "X-Idempotency-Key"
)

// ErrOutcomeUnknown matches the error of a POST, a PATCH or another write that
// may have reached the server: it may or may not have been applied.
//
// Unless the caller gave the request its key or declared it idempotent, the
// error also stops any enclosing retry loop. http.Client.Timeout can flatten
// the error to text, so bound writes with a context deadline.
var ErrOutcomeUnknown = errors.New("the request may or may not have been applied")

// safety is what a call knows about the danger of repeating its request.
type safety struct {
	write   bool        // the request, or one that redirected to it, is not idempotent
	safe    bool        // the transport may resend the request
	vouched bool        // the caller may too: they gave the key, or declared it idempotent
	earlier bool        // a write was answered with the redirect that led here
	reached atomic.Bool // this request, if a write, may have reached the server
}

func methodOf(req *http.Request) string {
	if req.Method == "" {
		return http.MethodGet
	}
	return req.Method
}

func idempotent(req *http.Request) bool {
	switch methodOf(req) {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "QUERY", http.MethodPut, http.MethodDelete:
		return true
	}
	return false
}

// redirectedFrom returns the request whose redirect led to req, or nil.
func redirectedFrom(req *http.Request) *http.Request {
	if req.Response == nil {
		return nil
	}
	return req.Response.Request
}

// assess fills in c.safety, and gives the request a key if it should have one.
func (c *call) assess() {
	c.safe = idempotent(c.req)
	for hop := redirectedFrom(c.req); hop != nil; hop = redirectedFrom(hop) {
		c.earlier = c.earlier || !idempotent(hop)
	}
	if c.write = !c.safe || c.earlier; !c.write {
		return
	}
	key, blank := findKey(c.req.Header)
	c.vouched = key != "" || c.cfg.idempotent
	switch {
	case key != "" || c.safe:
		c.safe = true
	case c.cfg.keys && (c.req.Method == http.MethodPost || c.req.Method == http.MethodPatch):
		c.safe = true
		c.editHeader().Set(keyHeader, c.generateKey())
	case c.cfg.idempotent:
		c.safe = true
	case blank:
		// http.Transport resends by itself whatever has these headers, even empty.
		header := c.editHeader()
		header.Del(keyHeader)
		header.Del(legacyKeyHeader)
	}
}

// findKey returns the idempotency key in h, and whether a key header is blank.
func findKey(h http.Header) (key string, blank bool) {
	for name, values := range h {
		if strings.EqualFold(name, keyHeader) || strings.EqualFold(name, legacyKeyHeader) {
			if len(values) > 0 && strings.TrimSpace(values[0]) != "" {
				return values[0], false
			}
			blank = true
		}
	}
	return "", blank
}

// editHeader replaces c.req with a copy whose header may be changed.
func (c *call) editHeader() http.Header {
	req := *c.req
	req.Header = copyHeader(req.Header)
	c.req = &req
	return req.Header
}

// copyHeader returns a copy of h in which fields may be set or deleted.
func copyHeader(h http.Header) http.Header {
	fresh := make(http.Header, len(h)+2)
	maps.Copy(fresh, h)
	return fresh
}

// generateKey returns a version 4 UUID, or the key of the previous hop:
// http.Client carries over only the caller's own headers.
func (c *call) generateKey() string {
	if hop := redirectedFrom(c.req); hop != nil && hop.Header.Get(keyHeader) != "" {
		return hop.Header.Get(keyHeader)
	}
	var id [16]byte
	rand.Read(id[:])
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	text := hex.AppendEncode(make([]byte, 0, 36), id[:4])
	for _, group := range [][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		text = hex.AppendEncode(append(text, '-'), group)
	}
	return string(text)
}

// guard marks err as an unknown outcome, if the call's write may have arrived.
func (c *call) guard(err error) error {
	if !c.earlier && !c.reached.Load() || errors.Is(err, ErrOutcomeUnknown) {
		return err
	}
	return &writeError{c.final(err), true}
}

// final stops enclosing retry loops at err, unless they may repeat the request.
func (c *call) final(err error) error {
	if !c.write || c.vouched {
		return err
	}
	return &writeError{retry.Permanent(err), false} // wrapped, so that it stops every loop
}

type writeError struct {
	err     error
	unknown bool
}

func (e *writeError) Error() string {
	if e.unknown {
		return e.err.Error() + "; " + ErrOutcomeUnknown.Error()
	}
	return e.err.Error()
}

func (e *writeError) Is(target error) bool { return e.unknown && target == ErrOutcomeUnknown }
func (e *writeError) Unwrap() error        { return e.err }
func (e *writeError) Timeout() bool        { return isTimeout(e.err) }
