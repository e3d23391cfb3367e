package httpx_test

import (
	"context"
	"net/http"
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

const (
	normal = 7 * ms // the backoff
	never  = -1     // the response comes back at once
)

// waitAfter returns how long a GET waits to retry a response, or never.
func waitAfter(t *testing.T, status int, header http.Header, text string, opts ...httpx.Option) time.Duration {
	t.Helper()
	c := clock.NewAuto()
	start := c.Now()
	next := ht.RoundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Header: header, Body: &body{Reader: strings.NewReader(text)}}, nil
	})
	opts = append(opts, every(normal), httpx.WithRetry(retry.WithClock(c), retry.WithMaxAttempts(2)))
	got, err := send(client(next, opts...), get(t, "http://a.test"))
	tu.Is(t, err, nil)
	tu.Equal(t, "body", got.Body, text)
	if got.Attempt == 1 && c.Now().Equal(start) {
		return never
	}
	return c.Now().Sub(start)
}

var retryAfters = map[string]time.Duration{
	"2": 2 * sec, " 2 ": 2 * sec, "002": 2 * sec, "0.5": 500 * ms, "60": time.Minute,
	"61": never, "3600": never, "1743441608": never, "9223372037": never, "99999999999999999999": never, strings.Repeat("9", 400): never,
	"": normal, "0": normal, "-1": normal, "soon": normal, "1m0s": normal, "NaN": normal, "Inf": normal, "1.2.3": normal, ".": normal, "0x1p1": normal,
	// The fake clock starts at midnight on 1 January 2000.
	"Sat, 01 Jan 2000 00:00:03 GMT": 3 * sec, "Saturday, 01-Jan-00 00:00:03 GMT": 3 * sec, "Sat Jan  1 00:00:03 2000": 3 * sec,
	"Fri, 31 Dec 1999 23:59:59 GMT": normal, "Fri, 31 Dec 9999 23:59:59 GMT": never,
}

func TestRetryAfter(t *testing.T) {
	for value, want := range retryAfters {
		tu.Equal(t, value, waitAfter(t, 429, http.Header{"Retry-After": {value}}, "why"), want)
	}
	for want, header := range map[time.Duration]http.Header{
		3 * sec:  {"Date": {"Sat, 01 Jan 2000 01:00:00 GMT"}, "Retry-After": {"Sat, 01 Jan 2000 01:00:03 GMT"}},
		250 * ms: {"Retry-After-Ms": {"250"}, "Retry-After": {"1"}},
		sec:      {"Retry-After-Ms": {"soon"}, "Retry-After": {"1"}},
	} {
		tu.Equal(t, "wait", waitAfter(t, 503, header, ""), want)
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 30*sec)
		defer cancel()
		s, start := ht.Piped(t, ht.HTTP1, ht.Reply(503, "why", "Retry-After", "60")), time.Now()
		want(t, client(s.Transport), request(ctx, "GET", s.URL, nil), answer{503, 1, "why"})
		tu.Equal(t, "elapsed, when the hint is past the deadline", time.Since(start), 0)
	})
}

func FuzzRetryAfter(f *testing.F) {
	for value := range retryAfters {
		f.Add(value, "", "Sat, 01 Jan 2000 00:00:01 GMT")
		f.Add("1", value, value)
	}
	f.Fuzz(func(t *testing.T, seconds, millis, date string) {
		wait := waitAfter(t, 503, http.Header{"Retry-After": {seconds}, "Retry-After-Ms": {millis}, "Date": {date}}, "")
		if wait != never {
			tu.Between(t, "wait", wait, 1, time.Minute)
		}
		if n, err := strconv.ParseUint(seconds, 10, 64); err == nil && n > 0 && millis == "" {
			want := time.Duration(never)
			if n <= 60 {
				want = time.Duration(n) * sec
			}
			tu.Equal(t, "wait", wait, want)
		}
	})
}
