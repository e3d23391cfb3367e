// Package httpx retries HTTP requests, as an [http.RoundTripper] on the loop of
// package retry. [NewClient] replaces &http.Client{}.
//
// # What is retried
//
// Statuses 408, 429 and 5xx (except 501, 505, 506, 508, 510 and 511), and
// transport errors that are not known to be permanent, honouring Retry-After.
// A status is never an error: if the last attempt got a response, it comes
// back with its whole body and a nil error.
//
// # What is resent
//
// Only a request that is safe to resend: GET, HEAD, OPTIONS, TRACE, QUERY, PUT
// and DELETE; one with an Idempotency-Key or X-Idempotency-Key; one declared
// with [WithIdempotent]; and one proven never to have been sent. When any other
// request fails after it may have reached the server, the error matches
// [ErrOutcomeUnknown].
//
// # Also on by default
//
// Each host has a retry budget, so that an outage is not made worse
// ([WithHostPolicies]). An attempt that makes no progress for 10 s is retried
// ([WithStallTimeout]). A GET body that breaks continues where it stopped, if
// the server gave a strong validator.
//
// Errors, events and logs carry the method, host and status, and no query,
// userinfo, header or body. http.Client, above this package, adds the URL to
// the errors that it returns.
package httpx

import (
	"iter"
	"net/http"

	"github.com/retrykit/retrykit/policy"
)

// A Transport is an [http.RoundTripper] that retries. It is safe for concurrent
// use, and should be shared: it holds the policies of each host. Make one with
// [NewTransport].
type Transport struct {
	next http.RoundTripper
	cfg  *config
}

// NewTransport returns a Transport that sends each attempt through next, or
// through http.DefaultTransport if next is nil.
func NewTransport(next http.RoundTripper, opts ...Option) *Transport {
	return &Transport{next: next, cfg: defaultConfig().with(opts)}
}

// NewClient returns a client that uses NewTransport(nil, opts...).
func NewClient(opts ...Option) *http.Client {
	return &http.Client{Transport: NewTransport(nil, opts...)}
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	c := &call{next: t.inner(), cfg: t.cfg, req: req}
	defer c.close()
	if err := c.prepare(); err != nil {
		return nil, err
	}
	a, err := c.run(req.Context())
	if a == nil {
		return nil, c.guard(err)
	}
	return a.deliver(), nil
}

// CloseIdleConnections forwards to the inner transport, if it has that method.
func (t *Transport) CloseIdleConnections() {
	if next, ok := t.inner().(interface{ CloseIdleConnections() }); ok {
		next.CloseIdleConnections()
	}
}

// HostPolicies yields the policies of each host that the transport remembers,
// under a name such as "https://example.com:8443", in no fixed order. Use it
// to read gauges.
func (t *Transport) HostPolicies() iter.Seq2[string, []policy.Policy] { return t.cfg.hosts.all }

// inner looks up the default on each use, as http.Client does, since programs
// replace it.
func (t *Transport) inner() http.RoundTripper {
	if t.next == nil {
		return http.DefaultTransport
	}
	return t.next
}
