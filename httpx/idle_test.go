package httpx_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func ticking(n int, interval time.Duration) http.HandlerFunc {
	return ht.Drip(200, n, interval, "Content-Type", "text/event-stream")
}

func TestIdleTimeout(t *testing.T) {
	type row struct {
		method, caller string
		server         script
		opt            httpx.Option
		idles          bool
		took           time.Duration
	}
	const idle = 4 * sec
	quiet, stuck, usual := ht.CutAfter(3, ticking(9, sec), ht.Hang), ht.CutAfter(5000, v1, ht.Hang), httpx.WithRetry()
	eachInBubbles(t, map[string]row{
		"a stream goes quiet":          {"GET", "Do", script{quiet}, usual, true, 2*sec + idle},
		"a POST's stream goes quiet":   {"POST", "Do", script{quiet}, usual, true, 2*sec + idle},
		"a stream never begins":        {"GET", "Do", script{ht.CutAfter(0, ticking(9, sec), ht.Hang)}, usual, true, idle},
		"an error's body goes quiet":   {"GET", "Client.Do", script{ht.CutAfter(2, ht.Reply(404, "none"), ht.Hang)}, usual, true, idle},
		"a slow stream lives":          {"GET", "Do", script{ticking(20, 3*sec)}, usual, false, 60 * sec},
		"headers may be slow":          {"POST", "JSON", script{ht.Late(90*sec, found)}, usual, false, 90 * sec},
		"zero is off":                  {"GET", "Do", script{ticking(1, time.Hour)}, httpx.WithIdleTimeout(0), false, time.Hour},
		"a resume mends a download":    {"GET", "Do", script{stuck, v1}, usual, false, idle / 2},
		"no resume mends it":           {"GET", "Do", script{stuck, ht.Hang}, usual, true, idle},
		"its resumes are refused":      {"GET", "Do", script{stuck, ht.Unavailable}, usual, true, idle},
		"a download with one attempt":  {"GET", "Do", script{stuck}, upTo(1), true, idle},
		"with silence otherwise off":   {"GET", "Do", script{stuck, ht.Hang}, httpx.WithStallTimeout(0), true, idle},
		"with a shorter stall timeout": {"GET", "Do", script{stuck, ht.Hang}, httpx.WithStallTimeout(sec), true, idle},
		"JSON asks again":              {"GET", "JSON", script{ht.CutAfter(4, found, ht.Hang), found}, usual, false, idle},
		"but not for a POST":           {"POST", "JSON", script{ht.CutAfter(4, found, ht.Hang), found}, usual, true, idle},
	}, func(t *testing.T, p ht.Protocol, tt row) {
		s, began := ht.Piped(t, p, tt.server...), time.Now()
		c := client(s.Transport, httpx.WithIdleTimeout(idle), httpx.WithRetry(retry.WithRand(func() float64 { return 0 })), tt.opt)
		err := callers[tt.caller](c, request(t.Context(), tt.method, s.URL, nil))
		tu.Between(t, "time", time.Since(began), tt.took, tt.took+sec)
		if !tt.idles {
			tu.Is(t, err, nil)
			return
		}
		if tu.Is(t, err, context.DeadlineExceeded); err != nil && !strings.Contains(err.Error(), "WithIdleTimeout") {
			t.Errorf("got error %v, want one that names the option", err)
		}
		tu.Equal(t, "outcome unknown", errors.Is(err, httpx.ErrOutcomeUnknown), tt.method == "POST")
	})
}

func TestASlowReaderIsNotIdle(t *testing.T) {
	eachInBubbles(t, map[string]http.HandlerFunc{"a stream": ticking(5, sec), "a download": v1}, func(t *testing.T, p ht.Protocol, h http.HandlerFunc) {
		s := ht.Piped(t, p, h)
		resp, err := httpx.Do(client(s.Transport, httpx.WithIdleTimeout(2*sec)), get(t, s.URL))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		for _, part := range []io.Reader{io.LimitReader(resp.Body, 1), resp.Body} {
			time.Sleep(time.Minute)
			_, err = io.Copy(io.Discard, part)
			tu.Is(t, err, nil)
		}
		tu.Equal(t, "requests", s.Count(), 1)
	})
}
