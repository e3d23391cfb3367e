package httpx_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

var alpn = map[ht.Protocol]string{ht.HTTP1: "http/1.1", ht.HTTP2: "h2"}

// A tlsFront ends TLS on loopback, and relays what is inside to a server.
type tlsFront struct {
	url       string
	transport *http.Transport // trusts it
}

func newTLSFront(t *testing.T, s *ht.Server, protocol string, edits ...func(*tls.Config)) tlsFront {
	lender := httptest.NewTLSServer(nil) // of a certificate
	lender.Close()
	config := &tls.Config{Certificates: lender.TLS.Certificates, NextProtos: []string{protocol}, SessionTicketsDisabled: true}
	for _, edit := range edits {
		edit(config)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	relay := func(raw net.Conn) {
		defer raw.Close()
		context.AfterFunc(t.Context(), func() { raw.Close() })
		back, err := s.Transport.DialContext(t.Context(), "tcp", strings.TrimPrefix(s.URL, "http://"))
		if err != nil {
			return
		}
		defer back.Close()
		secure := tls.Server(raw, config)
		go func() { _, _ = io.Copy(secure, back) }()
		_, _ = io.Copy(back, secure)
		_, _ = io.Copy(io.Discard, raw) // a reset could overtake the alert
	}
	go func() {
		for raw, err := listener.Accept(); err == nil; raw, err = listener.Accept() {
			go relay(raw)
		}
	}()
	trust := &tls.Config{RootCAs: lender.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs, NextProtos: []string{protocol}}
	return tlsFront{"https://" + listener.Addr().String(), &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: protocol == "h2", DialContext: new(net.Dialer).DialContext}}
}

// A damage is one byte of a TLS record that a link changes.
type damage struct {
	inbound bool
	offset  int
}

// A damagingConn damages the next record once armed is set.
type damagingConn struct {
	net.Conn
	damage
	armed *atomic.Bool
}

func (c damagingConn) Write(p []byte) (int, error) {
	if !c.inbound && c.armed.Swap(false) {
		p = slices.Clone(p)
		p[c.offset] ^= 0x70
	}
	return c.Conn.Write(p)
}

func (c damagingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.inbound && n > c.offset && c.armed.Swap(false) {
		p[c.offset] ^= 0x70
	}
	return n, err
}

func TestATLSRecordDamagedAfterTheHandshake(t *testing.T) {
	eachCase(t, map[string]damage{
		"sent, its content":     {false, 10},
		"sent, its version":     {false, 1},
		"sent, its length":      {false, 3},
		"received, its content": {true, 10},
		"received, its version": {true, 1},
		"received, its length":  {true, 3},
	}, func(t *testing.T, d damage) {
		eachCase(t, map[string]string{"PUT is retried": "PUT", "POST is not": "POST"}, func(t *testing.T, method string) {
			ht.EachProtocol(t, func(t *testing.T, p ht.Protocol) {
				var armed atomic.Bool
				front := newTLSFront(t, ht.Loopback(t, p, ht.OK), alpn[p])
				wrapConns(front.transport, func(c net.Conn) net.Conn { return damagingConn{c, d, &armed} })
				c, ctx := client(front.transport, every(ms)), within(t, 10*sec)
				wantStatus(t, c, request(ctx, "GET", front.url, nil), 200)
				armed.Store(true)
				req := request(ctx, method, front.url, replayableContent())
				if method == "PUT" {
					wantStatus(t, c, req, 200)
				} else {
					_, err := send(c, req)
					tu.Is(t, err, httpx.ErrOutcomeUnknown)
				}
				tu.Equal(t, "a record was damaged", armed.Load(), false)
			})
		})
	})
}

// Under TLS 1.3 this alert, too, comes after the client's handshake has ended.
func TestAMissingClientCertificateGetsOneAttempt(t *testing.T) {
	front := newTLSFront(t, ht.Loopback(t, ht.HTTP1, ht.OK), alpn[ht.HTTP1], func(c *tls.Config) { c.ClientAuth = tls.RequireAnyClientCert })
	n, _ := attempts(t, front.transport, request(within(t, 10*sec), "GET", front.url, nil))
	tu.Equal(t, "attempts", n, 1)
}
