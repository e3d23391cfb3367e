package httpx_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func TestNoSecretIsTold(t *testing.T) {
	s := ht.Loopback(t, ht.HTTP1,
		ht.Reply(503, "SECRET", "Set-Cookie", "id=SECRET", "Connection", "close"),
		ht.Raw("HTTP/1.1 200 OK\r\nSet-Cookie: id=SECRET\x00\r\n\r\n"),
		ht.Raw("SECRET\r\n"))
	quoting := ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		return nil, fmt.Errorf("signing %s: %w", req.URL, &url.Error{Op: "Post", URL: "https://auth.test/?client_secret=SECRET", Err: tu.ErrBoom})
	})
	for _, next := range []http.RoundTripper{s.Transport, quoting} {
		var told strings.Builder
		var events []retry.Event
		transport := httpx.NewTransport(next, instant(), observe(&events), httpx.WithRetry(retry.WithLogger(slog.New(slog.NewJSONHandler(&told, nil)))))
		address := strings.Replace(s.URL, "//", "//user:SECRET@", 1) + "/path?api_key=SECRET"
		_, err := transport.RoundTrip(post(t.Context(), address, "Authorization", "SECRET", "Idempotency-Key", "SECRET"))
		fmt.Fprintf(&told, "%+v %+v", err, events)
		if text := told.String(); strings.Contains(text, "SECRET") || !strings.Contains(text, `"method":"POST","host":"127.0.0.1:`) {
			t.Errorf("want the method and host, and no secret:\n%s", text)
		}
	}
}

func TestJSONTellsNoSecret(t *testing.T) {
	type reply struct {
		Card int8
		When time.Time
	}
	for _, handler := range (script{ht.Abort, ht.Reply(200, `{"card": 4242424242}`), ht.Reply(200, `{"when": "4242424242"}`), ht.Reply(403, "4242424242")}) {
		s := ht.Loopback(t, ht.HTTP1, handler)
		_, err := httpx.JSON[reply](client(s.Transport, instant()), get(t, s.URL+"?key=4242424242"))
		if err == nil || strings.Contains(err.Error(), "4242424242") {
			t.Errorf("got %v, want an error with no secret", err)
		}
	}
}

func TestEventsTellTheTrueOutcome(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		var events []retry.Event
		s := ht.Piped(t, p, ht.Abort, ht.Reply(201, ""), ht.Reply(404, ""), ht.Unavailable)
		c := client(s.Transport, every(sec), observe(&events), httpx.WithRetry(retry.WithMaxAttempts(2)))
		for range 3 {
			_, _ = send(c, request(t.Context(), "PUT", s.URL, nil))
		}
		for _, e := range events {
			tu.Equal(t, "request", e.Method+" "+e.Host, "PUT 127.0.0.1:1")
		}
		tu.Equal(t, "events", events, []retry.Event{
			{Stop: retry.Retrying, Attempt: 1, Outcome: policy.Failure, Delay: sec},
			{Stop: retry.Succeeded, Attempt: 2, Retries: 1, Outcome: policy.Success, Status: 201, Elapsed: sec},
			{Stop: retry.NotRetried, Attempt: 1, Outcome: policy.Answered, Status: 404, Why: retry.WhyNotRetryable},
			{Stop: retry.Retrying, Attempt: 1, Outcome: policy.Failure, Delay: sec, Status: 503},
			{Stop: retry.Exhausted, Attempt: 2, Retries: 1, Outcome: policy.Failure, Status: 503, Elapsed: sec},
		}, cmpopts.IgnoreFields(retry.Event{}, "Err", "Method", "Host"))
		tu.Equal(t, "error", events[3].Err.Error(), "PUT 127.0.0.1:1: status 503 Service Unavailable")
	})
}
