package httpx

import (
	"crypto/rand"
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/retrykit/retrykit/httpx/internal/wire"
)

const (
	keyHeader       = "Idempotency-Key"
	legacyKeyHeader = "X-Idempotency-Key"
)

// A plan is a request, its options, and the danger of repeating it. It does not
// change once its call has begun.
type plan struct {
	req   *http.Request // the caller's, or a copy with other headers
	cfg   *config
	whole bool    // a 2xx body is read inside the attempt
	rest  *resume // if set, the request continues a body that was cut

	class       wire.Class
	vouched     bool // the caller may repeat it too: they gave the key, or declared it idempotent
	conditional bool // a write that depends on the version it finds
	redirected  bool // it follows the redirect of a write that is conditional or not idempotent
}

func methodOf(req *http.Request) string {
	if req.Method == "" {
		return http.MethodGet
	}
	return req.Method
}

// classOf goes by the method alone. The reads are those that IANA registers as safe.
func classOf(req *http.Request) wire.Class {
	switch methodOf(req) {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, "QUERY", "PROPFIND", "REPORT", "SEARCH", "PRI":
		return wire.Read
	case http.MethodPut, http.MethodDelete:
		return wire.Idempotent
	}
	return wire.Once
}

func conditionalWrite(req *http.Request) bool {
	h := req.Header
	return classOf(req) != wire.Read && (h["If-Match"] != nil || h["If-None-Match"] != nil || h["If-Unmodified-Since"] != nil)
}

// redirectedFrom returns the request whose redirect led to req, or nil.
func redirectedFrom(req *http.Request) *http.Request {
	if req.Response == nil {
		return nil
	}
	return req.Response.Request
}

// assess fills in the rest of a plan that has its request and options, and gives
// the request a key if it should have one.
func (p *plan) assess() {
	p.class = classOf(p.req)
	for hop := redirectedFrom(p.req); hop != nil; hop = redirectedFrom(hop) {
		p.redirected = p.redirected || classOf(hop) == wire.Once || conditionalWrite(hop)
	}
	if p.class == wire.Read && !p.redirected {
		return
	}
	h := p.req.Header
	key, declared, blank := findKey(h)
	p.vouched = key != "" || declared || p.cfg.idempotent
	p.conditional = conditionalWrite(p.req)
	switch {
	case p.class != wire.Once:
	case key == "" && p.cfg.keys && (p.req.Method == http.MethodPost || p.req.Method == http.MethodPatch):
		p.class = wire.Vouched
		p.req = withHeader(p.req)
		p.req.Header.Set(keyHeader, generateKey(p.req))
	case p.vouched:
		p.class = wire.Vouched
	case blank: // http.Transport resends by itself whatever has these headers under their canonical names
		p.req = withHeader(p.req)
		for _, name := range []string{keyHeader, legacyKeyHeader} {
			if values, ok := h[name]; ok {
				delete(p.req.Header, name)
				p.req.Header[strings.ToLower(name)] = values
			}
		}
	}
	if p.redirected { // the caller would repeat the earlier hops too, and [When] matches each anew
		p.vouched = (p.vouched || p.class == wire.Read) && stampOf(redirectedFrom(p.req).Context()).vouched
	}
}

// hedgeable reports whether a copy that lost could do no harm by arriving late.
func (p *plan) hedgeable() bool {
	return p.rest == nil && (p.class == wire.Read || p.class == wire.Vouched || p.vouched)
}

// findKey returns the idempotency key in h. If there is none, declared says that
// a key header has no values, which is net/http's way to call a request
// idempotent, and blank that one has an empty value.
func findKey(h http.Header) (key string, declared, blank bool) {
	for name, values := range h {
		switch {
		case !strings.EqualFold(name, keyHeader) && !strings.EqualFold(name, legacyKeyHeader):
		case len(values) == 0:
			declared = declared || name == keyHeader || name == legacyKeyHeader
		case strings.TrimSpace(values[0]) != "":
			return values[0], false, false
		default:
			blank = true
		}
	}
	return "", declared, blank
}

// withHeader returns a copy of req whose header may be changed.
func withHeader(req *http.Request) *http.Request {
	fresh := *req
	fresh.Header = wire.CopyHeader(req.Header)
	return &fresh
}

// generateKey returns a version 4 UUID, or the key of the previous hop:
// http.Client carries over only the caller's own headers.
func generateKey(req *http.Request) string {
	if hop := redirectedFrom(req); hop != nil && hop.Header.Get(keyHeader) != "" {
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
