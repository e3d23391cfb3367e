// Package httpx retries HTTP requests, as an [http.RoundTripper] on the loop of
// package retry. [NewClient] replaces &http.Client{}.
//
// # What is retried
//
// Statuses 408, 429 and 5xx (except 501, 505, 506, 508, 510 and 511), and
// transport errors that are not known to be permanent, honouring Retry-After.
// A response with "X-Should-Retry: false" is not retried.
//
// A status is not an error: if the last attempt got a response, it comes back
// with a nil error, unless it is a conflict as described below. For an error on
// every status outside 2xx, use [Do] or [JSON].
//
// # What is resent
//
// Only a request that is safe to resend: a read, such as GET, HEAD or PROPFIND;
// PUT and DELETE; one with an Idempotency-Key or X-Idempotency-Key; one declared
// with [WithIdempotent] or [WithResendOn]; and one proven never to have been sent.
// When any other request fails after it may have reached the server, the error
// matches [ErrOutcomeUnknown]. So does a conflict that an earlier attempt of the
// same write may have caused.
//
// # Also on by default
//
// Each host has a retry budget, a bound on retries that keeps an outage from
// being made worse ([WithHostPolicies]). A read that is silent for 10 s is raced
// by a copy, and a silent write is waited for ([WithStallTimeout]). After a 5xx,
// a silence or a timeout, requests move to another connection. A GET body that
// breaks continues where it stopped, if it has a length or a validator.
//
// Errors, events and logs carry the method, host and status, and no query,
// userinfo, header or body. http.Client, above this package, adds the URL to
// the errors that it returns.
package httpx

import (
	"errors"
	"iter"
	"net/http"
	"sync"

	"github.com/retrykit/retrykit/httpx/internal/readahead"
	"github.com/retrykit/retrykit/httpx/internal/silence"
	"github.com/retrykit/retrykit/policy"
)

// A Transport is an [http.RoundTripper] that retries. It is safe for concurrent
// use, and should be shared: it holds the policies of each host. The zero
// Transport is NewTransport(nil).
type Transport struct {
	once  sync.Once
	inner inner
	cfg   *config

	hosts   hostTable
	timers  silence.Timers
	waiting readahead.Slots
	doubts  doubts
}

// NewTransport returns a Transport that sends each attempt through next.
//
// If next is nil it uses the settings that http.DefaultTransport has at the first
// request, with a pool of up to 100 idle connections for each host that all such
// Transports share. If the program has replaced http.DefaultTransport with
// something other than an *http.Transport, it uses that.
func NewTransport(next http.RoundTripper, opts ...Option) *Transport {
	t := &Transport{}
	t.once.Do(func() { t.init(next, opts) })
	return t
}

func (t *Transport) init(next http.RoundTripper, opts []Option) {
	t.inner.init(next)
	t.cfg = defaultConfig().with(opts)
	t.hosts.build, t.cfg.hosts = t.cfg.hosts.build, &t.hosts
}

// ready sets up a zero Transport.
func (t *Transport) ready() { t.once.Do(func() { t.init(nil, nil) }) }

// NewClient returns a client that uses NewTransport(nil, opts...).
func NewClient(opts ...Option) *http.Client {
	return &http.Client{Transport: NewTransport(nil, opts...)}
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	t.ready()
	s := scopeOf(req.Context())
	if s.viaDefault {
		return t.inner.passOn(req, s)
	}
	if req.URL == nil {
		closeBody(req)
		return nil, errors.New("httpx: nil Request.URL")
	}
	cfg := t.cfg.forRequest(req, s.overrides)
	if cfg.invalid != nil {
		closeBody(req)
		return nil, cfg.invalid
	}
	c := t.newCall(plan{req: req, cfg: cfg, whole: s.whole})
	resp, err := c.roundTrip()
	if s.errand != nil {
		s.errand.note(c)
	}
	return resp, err
}

func closeBody(req *http.Request) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
}

// CloseIdleConnections forwards to the inner transport, if it has that method.
func (t *Transport) CloseIdleConnections() {
	t.ready()
	t.inner.closeIdle()
}

// HostPolicies yields the policies of each host that the transport remembers,
// under a name such as "https://example.com:8443", in no fixed order. Use it
// to read gauges. Policies given under [When] or [Override] are not among them.
func (t *Transport) HostPolicies() iter.Seq2[string, []policy.Policy] {
	t.ready()
	return t.hosts.all
}
