package httpx_test

import (
	"compress/gzip"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
)

// eachCase runs f as a subtest for each case of a table.
func eachCase[C any](t *testing.T, cases map[string]C, f func(*testing.T, C)) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { f(t, c) })
	}
}

// eachInBubbles is eachCase on each protocol, in a bubble.
func eachInBubbles[C any](t *testing.T, cases map[string]C, f func(*testing.T, ht.Protocol, C)) {
	eachCase(t, cases, func(t *testing.T, c C) {
		ht.InBubbles(t, func(t *testing.T, p ht.Protocol) { f(t, p, c) })
	})
}

// within returns a context that ends a call that would otherwise hang.
func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// plainOver returns a client that has nothing of ours.
func plainOver(next http.RoundTripper) *http.Client { return &http.Client{Transport: next} }

// wantStatus reports a request that does not end in the status, on any attempt.
func wantStatus(t *testing.T, c *http.Client, req *http.Request, status int) {
	t.Helper()
	if got, err := send(c, req); err != nil || got.Status != status {
		t.Errorf("got status %d and error %v, want status %d", got.Status, err, status)
	}
}

// wantBody reports a request that does not end in the whole of data.
func wantBody(t *testing.T, c *http.Client, req *http.Request, data []byte) {
	t.Helper()
	if got, err := send(c, req); err != nil || got.Body != string(data) {
		t.Errorf("got %d bytes and error %v, want the right %d bytes", len(got.Body), err, len(data))
	}
}

// Ways to make a request, read its reply, and keep only the error.
var callers = map[string]func(*http.Client, *http.Request) error{
	"Client.Do": func(c *http.Client, req *http.Request) error { _, err := send(c, req); return err },
	"Do": func(c *http.Client, req *http.Request) error {
		resp, err := httpx.Do(c, req)
		if err == nil {
			defer resp.Body.Close()
			_, err = io.Copy(io.Discard, resp.Body)
		}
		return err
	},
	"JSON": func(c *http.Client, req *http.Request) error { _, err := httpx.JSON[user](c, req); return err },
}

// The kinds of request body.
func noContent() io.Reader         { return nil }
func replayableContent() io.Reader { return strings.NewReader("charge") }
func oneShotContent() io.Reader    { return &body{Reader: replayableContent()} }

func gzipped(data []byte) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data)
	w.Close()
	return packed.String()
}

// unrecorded starts a server on loopback that keeps nothing of its requests.
func unrecorded(t *testing.T, p ht.Protocol, h http.HandlerFunc) (address string, transport *http.Transport) {
	var protocols http.Protocols
	protocols.SetHTTP1(p == ht.HTTP1)
	protocols.SetUnencryptedHTTP2(p == ht.HTTP2)
	s := httptest.NewUnstartedServer(h)
	s.Config.Protocols = &protocols
	s.Start()
	t.Cleanup(s.Close)
	return s.URL, &http.Transport{Protocols: &protocols}
}

// wrapConns passes each connection that transport dials through wrap.
func wrapConns(transport *http.Transport, wrap func(net.Conn) net.Conn) {
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return wrap(conn), nil
	}
}
