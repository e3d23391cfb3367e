package httpx_test

import (
	"context"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// On Go 1.26, closing such a body waits on a mutex, which would stop a bubble's
// clock. So this test uses sockets, and its cases run side by side.
func TestAGzipErrorWhoseBodyNeverComesHoldsNothingUp(t *testing.T) {
	peek := httpx.WithClassifier(func(e httpx.Exchange) httpx.Verdict { e.Peek(); return httpx.Verdict{} })
	var cases sync.WaitGroup
	defer cases.Wait()
	for name, tt := range map[string]struct {
		caller string
		opt    httpx.Option
		fails  bool
	}{
		"a retry":                       {"Client.Do", every(ms), false},
		"a retry with no stall timeout": {"Client.Do", httpx.WithStallTimeout(0), false},
		"a retry after Peek":            {"Client.Do", peek, false},
		"a retry in JSON":               {"JSON", every(ms), false},
		"the error of JSON":             {"JSON", httpx.WithRetry(retry.WithMaxAttempts(1)), true},
	} {
		for _, p := range []ht.Protocol{ht.HTTP1, ht.HTTP2} {
			cases.Go(func() {
				t.Run(name+"/"+string(p), func(t *testing.T) {
					var hungUp atomic.Bool
					hangUp := ht.Late(5*sec, func(w http.ResponseWriter, r *http.Request) { hungUp.Store(true); ht.Abort(w, r) })
					s := ht.Loopback(t, p, ht.CutAfter(0, ht.Reply(503, "never sent", "Content-Encoding", "gzip"), hangUp), found)
					err := callers[tt.caller](client(s.Transport, every(ms), tt.opt), get(t, s.URL))
					tu.Equal(t, "it failed", err != nil, tt.fails)
					tu.Equal(t, "it waited for the server to hang up", hungUp.Load(), false)
				})
			})
		}
	}
}

func TestEndless1xxRepliesMeetTheCapOfAPlainClient(t *testing.T) {
	// Twice net/http's cap of 10 MiB. Each hint fits HTTP/2's table of headers, so it is cheap to send.
	const hint, hints = 4000, 20 << 20 / 4000
	flood := func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Link", strings.Repeat("x", hint))
		for i := 0; i < hints && r.Context().Err() == nil; i++ {
			w.WriteHeader(http.StatusEarlyHints)
		}
	}
	type flooded struct {
		over    func(http.RoundTripper) *http.Client
		method  string
		content func() io.Reader
	}
	eachInBubbles(t, map[string]flooded{
		"plain":         {plainOver, "POST", noContent},
		"bodiless POST": {oursOver, "POST", noContent},
		"POST":          {oursOver, "POST", replayableContent},
		"GET":           {oursOver, "GET", noContent},
	}, func(t *testing.T, p ht.Protocol, tt flooded) {
		s := ht.Piped(t, p, flood)
		ctx := httpx.Override(within(t, time.Hour), httpx.WithRetry(retry.WithMaxAttempts(1)))
		_, err := send(tt.over(s.Transport), request(ctx, tt.method, s.URL, tt.content()))
		tu.IsNot(t, err, nil, context.DeadlineExceeded)
	})
}

func TestAnEmptyReplyThatIsNeverClosedKeepsNoMemory(t *testing.T) {
	const calls, slack = 1000, 100 // bytes a call; a context that is never cancelled keeps over 400
	type empty struct {
		method string
		status int
	}
	eachCase(t, map[string]empty{"HEAD": {"HEAD", 200}, "204": {"POST", 204}, "an empty 200": {"GET", 200}}, func(t *testing.T, tt empty) {
		ht.EachProtocol(t, func(t *testing.T, p ht.Protocol) {
			address, transport := unrecorded(t, p, ht.Reply(tt.status, "", "ETag", `"1"`))
			ctx := within(t, time.Minute)
			kept := func(c *http.Client) int64 {
				wantStatus(t, c, request(ctx, tt.method, address, nil), tt.status)
				before := tu.Heap()
				for range calls {
					if _, err := c.Do(request(ctx, tt.method, address, nil)); err != nil {
						t.Fatal(err)
					}
				}
				defer runtime.KeepAlive(c)
				return max(min(tu.Heap(), tu.Heap())-before, 0) / calls // HTTP/2 may still have its last buffer
			}
			plain := kept(plainOver(transport))
			tu.Between(t, "bytes kept for each call", kept(client(transport)), 0, plain+slack)
		})
	})
}
