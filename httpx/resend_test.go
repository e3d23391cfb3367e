package httpx_test

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestABurstOfPostsOverAServersStreamLimit(t *testing.T) {
	const calls, streams = 200, 16
	eachCase(t, map[string]func() io.Reader{"no body": noContent, "a body": replayableContent}, func(t *testing.T, content func() io.Reader) {
		synctest.Test(t, func(t *testing.T) {
			var applied, failed atomic.Int32
			transport := withFewStreams(t, streams, ht.Late(20*ms, func(http.ResponseWriter, *http.Request) { applied.Add(1) }))
			c, ctx := client(transport), within(t, 20*sec)
			var burst sync.WaitGroup
			var example sync.Once
			for range calls {
				burst.Go(func() {
					if _, err := send(c, request(ctx, "POST", "http://a.test", content())); err != nil {
						failed.Add(1)
						example.Do(func() { t.Log(err) })
					}
				})
			}
			burst.Wait()
			tu.Equal(t, "failed and applied", []int32{failed.Load(), applied.Load()}, []int32{0, calls})
		})
	})
}

// withFewStreams returns a transport to an HTTP/2 server in memory that allows a
// connection so many streams.
func withFewStreams(t *testing.T, streams int, h http.HandlerFunc) *http.Transport {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	accepted := make(handedOver)
	server := &http.Server{Handler: h, Protocols: &protocols, HTTP2: &http.HTTP2Config{MaxConcurrentStreams: streams}}
	go func() { _ = server.Serve(accepted) }()
	t.Cleanup(func() { server.Close() })
	return &http.Transport{Protocols: &protocols, DialContext: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		accepted <- far
		return near, nil
	}}
}

// handedOver is a listener that accepts what it is sent.
type handedOver chan net.Conn

func (l handedOver) Close() error { close(l); return nil }
func (handedOver) Addr() net.Addr { return &net.TCPAddr{} }

func (l handedOver) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestAPostThatHTTP2TurnsAwayIsResentAsByAPlainClient(t *testing.T) {
	eachCase(t, map[string]script{
		"GOAWAY":         {goAwayUnread, ht.OK},
		"five GOAWAYs":   {goAwayUnread, goAwayUnread, goAwayUnread, goAwayUnread, goAwayUnread, ht.OK},
		"REFUSED_STREAM": {refusedStream, ht.OK},
	}, func(t *testing.T, handlers script) {
		eachCase(t, map[string]func() io.Reader{
			"no body": noContent,
			"NoBody":  func() io.Reader { return http.NoBody },
			"a body":  replayableContent,
		}, func(t *testing.T, content func() io.Reader) {
			synctest.Test(t, func(t *testing.T) {
				play := func(over func(http.RoundTripper) *http.Client) (int, time.Duration) {
					s, start := ht.Piped(t, ht.HTTP2, handlers...), time.Now()
					wantStatus(t, over(s.Transport), request(within(t, time.Hour), "POST", s.URL, content()), 200)
					return s.Count(), time.Since(start)
				}
				plainSent, plainTook := play(plainOver)
				sent, took := play(oursOver)
				tu.Equal(t, "requests", sent, plainSent)
				tu.Between(t, "time taken", took, 0, plainTook)
			})
		})
	})
}

func oursOver(next http.RoundTripper) *http.Client { return client(next) }

// A failingConn fails one write, after sending some of it, once armed is set.
type failingConn struct {
	net.Conn
	armed *atomic.Bool
	sends int
}

func (c failingConn) Write(p []byte) (int, error) {
	if !c.armed.Swap(false) {
		return c.Conn.Write(p)
	}
	n, _ := c.Conn.Write(p[:min(c.sends, len(p))])
	return n, &net.OpError{Op: "write", Net: "tcp", Err: syscall.EPIPE}
}

func TestAPostWhoseFirstWriteFailsIsResentAsByAPlainClient(t *testing.T) {
	type write struct {
		content func() io.Reader
		sends   int
	}
	eachCase(t, map[string]write{
		"no body":           {noContent, 0},
		"a body":            {replayableContent, 0},
		"but not once sent": {replayableContent, math.MaxInt},
	}, func(t *testing.T, tt write) {
		synctest.Test(t, func(t *testing.T) {
			play := func(over func(http.RoundTripper) *http.Client) error {
				var armed atomic.Bool
				s := ht.Piped(t, ht.HTTP1, ht.OK, ht.Late(sec, ht.OK))
				wrapConns(s.Transport, func(c net.Conn) net.Conn { return failingConn{c, &armed, tt.sends} })
				c := over(s.Transport)
				wantStatus(t, c, get(t, s.URL), 200)
				synctest.Wait()
				armed.Store(true)
				_, err := send(c, request(within(t, time.Hour), "POST", s.URL, tt.content()))
				synctest.Wait()
				tu.Equal(t, "deliveries of the POST", s.Count()-1, 1)
				return err
			}
			plainErr, err := play(plainOver), play(oursOver)
			tu.Equal(t, "a plain client succeeds", plainErr == nil, tt.sends == 0)
			if plainErr == nil {
				tu.Is(t, err, nil)
			} else {
				tu.Is(t, err, httpx.ErrOutcomeUnknown)
			}
		})
	})
}

func TestAKeyHeaderWithNoValuesDeclaresARequestIdempotent(t *testing.T) {
	eachCase(t, map[string]http.Header{
		"nil":        {"Idempotency-Key": nil},
		"empty":      {"Idempotency-Key": {}},
		"the X form": {"X-Idempotency-Key": nil},
	}, func(t *testing.T, header http.Header) {
		afterEachDoubt(t, script{ht.OK}, func(t *testing.T, c *http.Client, s *ht.Server) {
			req := post(within(t, time.Hour), s.URL)
			req.Header = header.Clone()
			wantStatus(t, c, req, 200)
			for _, r := range s.Requests() {
				tu.Equal(t, "keys sent", len(r.Header["Idempotency-Key"])+len(r.Header["X-Idempotency-Key"]), 0)
			}
		})
	})
}

func TestEveryMethodRegisteredAsSafeIsRetried(t *testing.T) {
	for method, safe := range map[string]bool{"PROPFIND": true, "REPORT": true, "SEARCH": true, "QUERY": true, "OPTIONS": true, "LOCK": false, "UNREGISTERED": false} {
		t.Run(method, func(t *testing.T) {
			eachInBubbles(t, map[string]http.HandlerFunc{"lost": ht.Reset, "503": ht.Unavailable}, func(t *testing.T, p ht.Protocol, fault http.HandlerFunc) {
				s := ht.Piped(t, p, fault)
				_, err := httpx.JSON[user](client(s.Transport), request(within(t, time.Hour), method, s.URL, replayableContent()))
				tu.Equal(t, "resent", s.Count() > 1, safe)
				tu.Equal(t, "outcome unknown", errors.Is(err, httpx.ErrOutcomeUnknown), !safe)
				s.CheckBodies(t, []byte("charge"))
			})
		})
	}
}
