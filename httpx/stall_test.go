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
		stall    time.Duration
		server   script
		requests int
		ends     time.Duration
		says     string // in the error; empty for a 200
	}{
		"slow, on the last attempt":   {deadline: time.Hour, server: script{ht.Unavailable, ht.Unavailable, ht.Unavailable, ht.Late(15*sec, ht.OK)}, requests: 4, ends: 18 * sec},
		"a slow POST is left alone":   {method: "POST", server: script{ht.Late(time.Minute, ht.OK)}, requests: 1, ends: time.Minute},
		"so is a body that is gone":   {method: "PUT", body: oneShot(100<<10, 0), server: script{ht.Late(time.Minute, ht.OK)}, requests: 1, ends: time.Minute},
		"explicit":                    {stall: sec, server: script{ht.Hang, ht.OK}, requests: 2, ends: 2 * sec},
		"explicit, always silent":     {stall: 20 * sec, server: script{ht.Hang}, requests: 4, ends: 83 * sec, says: "WithStallTimeout"},
		"explicit, on a PUT":          {method: "PUT", stall: sec, server: script{ht.Hang, ht.OK}, requests: 2, ends: 2 * sec},
		"explicit, on a POST":         {method: "POST", stall: sec, server: script{ht.Hang}, requests: 1, ends: sec, says: "may or may not"},
		"explicit, under a deadline":  {deadline: time.Hour, stall: sec, server: script{ht.Hang}, requests: 4, ends: 7 * sec, says: "no progress for 1s"},
		"the caller's reader is slow": {method: "PUT", body: oneShot(10, time.Minute), stall: sec, server: script{ht.OK}, requests: 1, ends: 2 * time.Minute},
		"an attempt timeout":          {opt: limit(retry.WithAttemptTimeout(sec)), server: script{ht.Hang, ht.OK}, requests: 2, ends: 2 * sec},
		"a time limit":                {opt: limit(retry.WithMaxElapsed(2 * sec)), server: script{ht.Hang}, requests: 1, ends: 2 * sec, says: "time limit"},
		"a stall restarts nothing":    {opt: limit(retry.WithResetAfter(sec)), stall: 10 * sec, server: script{ht.Hang}, requests: 4, ends: 43 * sec, says: "attempt limit"},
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
				if tt.stall > 0 {
					ctx = httpx.Override(ctx, httpx.WithStallTimeout(tt.stall))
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
		want(t, client(s.Transport, httpx.WithStallTimeout(10*sec)), request(t.Context(), "PUT", s.URL, bytes.NewReader(make([]byte, 45*chunk))), answer{200, 1, "ok"})
	})
}

func TestQueueingForAConnectionCostsNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ht.Piped(t, ht.HTTP1, ht.Late(sec, ht.OK))
		s.Transport.MaxConnsPerHost = 1
		c, start := client(s.Transport), time.Now()
		tu.Equal(t, "calls that succeeded", getAtOnce(unhurried(t), c, s.URL, 30), 30)
		tu.Equal(t, "elapsed", time.Since(start), 30*sec)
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

func TestSilenceIsTimedOnAFakeClock(t *testing.T) {
	c := clock.NewFake()
	s := ht.Loopback(t, ht.HTTP1, func(w http.ResponseWriter, r *http.Request) {
		c.Advance(10 * sec)
		ht.Hang(w, r)
	}, ht.OK)
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(5*sec, cancel).Stop()
	want(t, client(s.Transport, every(0), httpx.WithRetry(retry.WithClock(c))), request(ctx, "GET", s.URL, nil), answer{200, 2, "ok"})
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
