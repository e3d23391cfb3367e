package httpx_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// http.Client replaces the error of a call that meets its Timeout in only some
// runs, so each case is played many times.
func TestAnOuterLoopDoesNotRepeatAWriteThatMetClientTimeout(t *testing.T) {
	const calls = 25
	type write struct {
		method   string
		content  func() io.Reader
		handler  http.HandlerFunc
		detached bool // the request does not carry the loop's context
	}
	eachCase(t, callers, func(t *testing.T, call func(*http.Client, *http.Request) error) {
		eachInBubbles(t, map[string]write{
			"POST":            {"POST", replayableContent, ht.Hang, false},
			"bodiless PATCH":  {"PATCH", noContent, ht.Hang, false},
			"another context": {"POST", replayableContent, ht.Hang, true},
			"a stalled reply": {"POST", replayableContent, ht.CutAfter(2, found, ht.Hang), false},
			"after its 303":   {"POST", replayableContent, ht.Reply(303, "", "Location", "/receipt"), false},
		}, func(t *testing.T, p ht.Protocol, tt write) {
			var writes atomic.Int32
			s := ht.Piped(t, p, func(w http.ResponseWriter, r *http.Request) {
				if r.Method == "GET" {
					ht.Hang(w, r)
				}
				writes.Add(1)
				tt.handler(w, r)
			})
			c := &http.Client{Transport: httpx.NewTransport(s.Transport), Timeout: sec}
			for range calls {
				tu.IsNot(t, retry.Do(t.Context(), func(ctx context.Context) error {
					if tt.detached {
						ctx = t.Context()
					}
					return call(c, request(ctx, tt.method, s.URL, tt.content()))
				}), nil)
			}
			tu.Equal(t, "writes", writes.Load(), calls)
		})
	})
}

// net/http reports that it wants a connection for such a protocol, and never
// that it got one.
func TestAPostThroughAProtocolOfTheCallersOwnIsSentOnce(t *testing.T) {
	type exchange struct {
		content func() io.Reader
		err     error
		reused  bool
	}
	eachCase(t, map[string]exchange{
		"EOF":                 {replayableContent, io.EOF, false},
		"a reset":             {oneShotContent, &net.OpError{Op: "read", Err: syscall.ECONNRESET}, false},
		"no body":             {noContent, io.ErrUnexpectedEOF, false},
		"a reused connection": {noContent, io.EOF, true},
	}, func(t *testing.T, tt exchange) {
		var applied atomic.Int32
		front := newTLSFront(t, ht.Loopback(t, ht.HTTP1, ht.OK), "own")
		front.transport.ForceAttemptHTTP2 = false
		front.transport.TLSNextProto = map[string]func(string, *tls.Conn) http.RoundTripper{"own": func(_ string, conn *tls.Conn) http.RoundTripper {
			t.Cleanup(func() { conn.Close() })
			return ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
				if req.Method == "GET" {
					return &http.Response{StatusCode: 200, Body: http.NoBody}, nil
				}
				swallow(req)
				applied.Add(1)
				return nil, tt.err
			})
		}}
		c, ctx := client(front.transport, every(ms)), within(t, 10*sec)
		if tt.reused {
			wantStatus(t, c, request(ctx, "GET", front.url, nil), 200)
		}
		_, err := send(c, request(ctx, "POST", front.url, tt.content()))
		tu.Is(t, err, httpx.ErrOutcomeUnknown)
		tu.Equal(t, "times applied", applied.Load(), 1)
	})
}

func swallow(req *http.Request) {
	if req.Body != nil {
		_, _ = io.Copy(io.Discard, req.Body)
		req.Body.Close()
	}
}

func TestAPostWhoseHandshakeFailsIsResent(t *testing.T) {
	ht.EachProtocol(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Loopback(t, p, ht.OK)
		front := newTLSFront(t, s, alpn[p])
		s.Refuse(1) // so the front hangs up before its handshake
		wantStatus(t, client(front.transport, every(ms)), post(within(t, 10*sec), front.url), 200)
		tu.Equal(t, "deliveries", s.Count(), 1)
	})
}

func TestQuotedTextIsNoProofThatAPostWasNotSent(t *testing.T) {
	eachCase(t, map[string]string{
		"header":     "invalid HTTP header",
		"scheme":     `unsupported protocol scheme "ftp"`,
		"validation": `net/http: invalid header field name "a b"`,
		"Host":       "http2: invalid Host header",
		"rewind":     "net/http: cannot rewind body after connection loss",
		"GOAWAY":     "http2: Transport: cannot retry err [http2: Transport received Server's graceful shutdown GOAWAY] after Request.Body was written",
		"dial":       "dial tcp 127.0.0.1:1: connect: connection refused",
	}, func(t *testing.T, text string) {
		eachInBubbles(t, map[string]bool{"over a connection": true, "over none": false}, func(t *testing.T, p ht.Protocol, connects bool) {
			for _, content := range []func() io.Reader{replayableContent, noContent} {
				s, sent := ht.Piped(t, p, ht.OK), 0
				_, err := send(client(ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
					if sent++; connects {
						wantStatus(t, plainOver(s.Transport), req, 200)
					} else {
						swallow(req)
					}
					return nil, errors.New("upstream said: " + text)
				})), request(within(t, time.Hour), "POST", s.URL, content()))
				tu.Is(t, err, httpx.ErrOutcomeUnknown)
				tu.Equal(t, "times sent", sent, 1)
			}
		})
	})
}

func TestNetHTTPsOwnErrorIsProofThroughAWrapper(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, ht.OK)
		c := client(ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			resp, err := s.Transport.RoundTrip(req)
			if err != nil {
				return nil, fmt.Errorf("tracing: %w", err)
			}
			return resp, nil
		}))
		_, err := send(c, post(t.Context(), s.URL, "X-Note", "a\nb"))
		tu.IsNot(t, err, nil, httpx.ErrOutcomeUnknown)
		s.Refuse(1)
		wantStatus(t, c, post(t.Context(), s.URL), 200)
	})
}

// A slowToClose connection still takes writes after Close, as a real one does
// for the moment in which net/http's writer can get ahead of a cancellation.
type slowToClose struct{ net.Conn }

func (c slowToClose) Close() error {
	time.Sleep(10 * ms)
	return c.Conn.Close()
}

func TestAPostResetOnHTTP2IsNotResentOnHTTP1(t *testing.T) {
	eachCase(t, map[string]func() io.Reader{"no body": noContent, "a body": replayableContent}, func(t *testing.T, content func() io.Reader) {
		const calls = 10
		h2, h1 := ht.Loopback(t, ht.HTTP2, protocolError), ht.Loopback(t, ht.HTTP1, ht.OK)
		front := newTLSFront(t, h2, "h2")
		for range calls {
			var dials atomic.Int32
			transport := front.transport.Clone()
			transport.DialTLSContext = func(ctx context.Context, network, address string) (net.Conn, error) {
				if dials.Add(1) == 1 {
					return (&tls.Dialer{Config: front.transport.TLSClientConfig}).DialContext(ctx, network, address)
				}
				conn, err := h1.Transport.DialContext(ctx, network, strings.TrimPrefix(h1.URL, "http://"))
				return slowToClose{conn}, err
			}
			_, err := send(client(transport, every(ms)), request(within(t, 10*sec), "POST", front.url, content()))
			tu.Is(t, err, httpx.ErrOutcomeUnknown)
		}
		tu.Equal(t, "deliveries on HTTP/2 and HTTP/1.1", []int{h2.Count(), h1.Count()}, []int{calls, 0})
	})
}
