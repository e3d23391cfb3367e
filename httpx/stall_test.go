package httpx_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// slowReader pauses before each read.
type slowReader struct {
	io.Reader
	pause time.Duration
}

func (r slowReader) Read(p []byte) (int, error) {
	time.Sleep(r.pause)
	return r.Reader.Read(p)
}

func TestTimeLimits(t *testing.T) {
	limit := httpx.WithRetry
	oneShot := func(n int, pause time.Duration) func() io.Reader {
		return func() io.Reader { return slowReader{bytes.NewReader(make([]byte, n)), pause} }
	}
	for name, tt := range map[string]struct {
		method   string
		body     func() io.Reader
		deadline time.Duration
		opt      httpx.Option
		server   script
		requests int
		ends     time.Duration
		says     string // in the error; empty for a 200
	}{
		"a silent server":             {server: script{ht.Hang, ht.OK}, requests: 2, ends: 11 * sec},
		"always silent":               {server: script{ht.Hang}, requests: 4, ends: 43 * sec, says: "WithStallTimeout"},
		"slow, under a deadline":      {deadline: 10 * time.Minute, server: script{ht.Late(15*sec, ht.OK)}, requests: 2, ends: 26 * sec},
		"slow, under a time budget":   {opt: limit(retry.WithMaxElapsed(time.Hour)), server: script{ht.Late(15*sec, ht.OK)}, requests: 2, ends: 26 * sec},
		"slow, on the last attempt":   {deadline: time.Hour, server: script{ht.Unavailable, ht.Unavailable, ht.Unavailable, ht.Late(15*sec, ht.OK)}, requests: 4, ends: 18 * sec},
		"a slow POST is left alone":   {method: "POST", server: script{ht.Late(time.Minute, ht.OK)}, requests: 1, ends: time.Minute},
		"so is a body that is gone":   {method: "PUT", body: oneShot(100<<10, 0), server: script{ht.Late(time.Minute, ht.OK)}, requests: 1, ends: time.Minute},
		"explicit, on a POST":         {method: "POST", opt: httpx.WithStallTimeout(sec), server: script{ht.Hang}, requests: 1, ends: sec, says: "may or may not"},
		"explicit, under a deadline":  {deadline: time.Hour, opt: httpx.WithStallTimeout(sec), server: script{ht.Hang}, requests: 4, ends: 7 * sec, says: "no progress for 1s"},
		"off":                         {opt: httpx.WithStallTimeout(0), server: script{ht.Late(time.Hour, ht.OK)}, requests: 1, ends: time.Hour},
		"the caller's reader is slow": {method: "PUT", body: oneShot(10, time.Minute), server: script{ht.OK}, requests: 1, ends: 2 * time.Minute},
		"an attempt timeout":          {opt: limit(retry.WithAttemptTimeout(sec)), server: script{ht.Hang, ht.OK}, requests: 2, ends: 2 * sec},
		"a time budget":               {opt: limit(retry.WithMaxElapsed(2 * sec)), server: script{ht.Hang}, requests: 1, ends: 2 * sec, says: "time limit"},
		"a stall restarts nothing":    {opt: limit(retry.WithResetAfter(sec)), server: script{ht.Hang}, requests: 4, ends: 43 * sec, says: "attempt limit"},
	} {
		t.Run(name, func(t *testing.T) {
			ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
				ctx, cancel := t.Context(), func() {}
				if tt.deadline > 0 {
					ctx, cancel = context.WithTimeout(ctx, tt.deadline)
				}
				defer cancel()
				if tt.opt != nil {
					ctx = httpx.Override(ctx, tt.opt)
				}
				var data io.Reader
				if tt.body != nil {
					data = tt.body()
				}
				s, start := ht.Piped(t, p, tt.server...), time.Now()
				got, err := send(client(s.Transport, every(sec)), request(ctx, tt.method, s.URL, data))
				tu.Equal(t, "requests", s.Count(), tt.requests)
				tu.Equal(t, "elapsed", time.Since(start), tt.ends)
				if tt.says == "" {
					tu.Equal(t, "status", got.Status, 200)
				} else if !os.IsTimeout(err) || !strings.Contains(err.Error(), tt.says) {
					t.Errorf("got %v, want a timeout that says %q", err, tt.says)
				}
			})
		})
	}
}

func TestASteadyUploadIsNoStall(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		const chunk = 256 << 10
		s := ht.Piped(t, p, func(w http.ResponseWriter, r *http.Request) {
			for range 45 {
				time.Sleep(sec)
				_, _ = io.CopyN(io.Discard, r.Body, chunk)
			}
			ht.OK(w, r)
		})
		want(t, client(s.Transport), request(t.Context(), "PUT", s.URL, bytes.NewReader(make([]byte, 45*chunk))), answer{200, 1, "ok"})
	})
}

func TestAnUploadThatHidesInBuffersIsGivenTime(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, ht.Late(30*sec, ht.OK)) // as a proxy that takes it all, and passes it on slowly
		want(t, client(s.Transport), request(t.Context(), "PUT", s.URL, bytes.NewReader(make([]byte, 1<<20))), answer{200, 2, "ok"})
	})
}

func TestQueueingForAConnectionIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP1, ht.Late(sec, ht.OK))
		s.Transport.MaxConnsPerHost = 1
		c := client(s.Transport)
		var calls sync.WaitGroup
		for range 30 {
			calls.Go(func() { want(t, c, get(t, s.URL), answer{200, 1, "ok"}) })
		}
		calls.Wait()
	})
}

func TestADeadConnectionIsLeft(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		var s *ht.Server
		s = ht.Piped(t, p, func(w http.ResponseWriter, r *http.Request) {
			if s.Conns() == 1 {
				ht.Hang(w, r)
			}
		})
		want(t, client(s.Transport), get(t, s.URL), answer{200, map[ht.Protocol]int{ht.HTTP1: 2, ht.HTTP2: 3}[p], ""})
	})
}

func TestNoTimeoutCutsAReturnedBody(t *testing.T) {
	large := string(tu.Payload(1<<20, 1))
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		for _, opt := range []httpx.Option{
			httpx.WithStallTimeout(sec), httpx.WithHedge(sec), httpx.WithRetry(retry.WithAttemptTimeout(sec), retry.WithMaxElapsed(2*sec)),
		} {
			for text, handler := range map[string]http.HandlerFunc{
				large: ht.Reply(200, large, "ETag", `"1"`),
				"xxx": ht.Drip(200, 3, time.Minute, "Content-Type", "text/event-stream", "ETag", `"1"`),
				"xx":  ht.Drip(200, 2, time.Minute),
			} {
				s := ht.Piped(t, p, handler)
				var inner context.Context
				resp, err := client(ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
					inner = req.Context()
					return s.Transport.RoundTrip(req.Clone(inner))
				}), opt).Get(s.URL)
				tu.Is(t, err, nil)
				time.Sleep(30 * sec)
				got, err := io.ReadAll(resp.Body)
				tu.Is(t, err, nil)
				tu.Equal(t, "whole, from one request", string(got) == text && s.Count() == 1, true)
				tu.Is(t, inner.Err(), context.Canceled) // nothing is left registered with the caller's
				tu.Is(t, resp.Request.Context().Err(), nil)
				resp.Body.Close()
			}
		}
	})
}

func TestTheStallTimeoutFollowsAFakeClock(t *testing.T) {
	c := clock.NewFake()
	s := ht.Loopback(t, ht.HTTP1, func(w http.ResponseWriter, r *http.Request) {
		c.Advance(10 * sec)
		ht.Hang(w, r)
	}, ht.OK)
	want(t, client(s.Transport, every(0), httpx.WithRetry(retry.WithClock(c))), get(t, s.URL), answer{200, 2, "ok"})
}

// HTTP/1 reads a chunk until the buffer is full, however long that takes.
func TestOneLongChunkOnASlowLinkIsNoStall(t *testing.T) {
	text := strings.Repeat("x", 2<<20)
	quoted := strconv.Quote(text)
	for name, fetch := range map[string]func(*http.Client, *http.Request) (string, error){
		"JSON": httpx.JSON[string],
		"a download": func(c *http.Client, req *http.Request) (string, error) {
			got, err := send(c, req)
			return strings.Trim(got.Body, `"`), err
		},
	} {
		for _, perSecond := range []int{500, 20_000} {
			synctest.Test(t, func(t *testing.T) {
				s := ht.Piped(t, ht.HTTP1, func(w http.ResponseWriter, _ *http.Request) {
					conn, _, _ := http.NewResponseController(w).Hijack()
					defer conn.Close()
					reply := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nETag: \"1\"\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(quoted), quoted)
					for part := range slices.Chunk(reply, perSecond) {
						if _, err := conn.Write(part); err != nil {
							return
						}
						time.Sleep(sec)
					}
				})
				got, err := fetch(client(s.Transport), get(t, s.URL))
				tu.Is(t, err, nil)
				tu.Equal(t, name+" is whole", got == text, true)
				tu.Equal(t, "requests", s.Count(), 1)
				time.Sleep(sec) // the server's last
			})
		}
	}
}

func TestAStoppedTimerKeepsNoRequestAlive(t *testing.T) {
	next := ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: 200}, req.Body.Close()
	})
	tu.CheckFreed(t, func(c clock.Clock, data []byte) {
		req := request(t.Context(), "PUT", "http://a.test", bytes.NewReader(data))
		want(t, client(next, httpx.WithRetry(retry.WithClock(c))), req, answer{200, 1, ""})
	})
}
