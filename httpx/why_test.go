package httpx_test

import (
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestAnEventSaysWhyAFailureWasNotRetried(t *testing.T) {
	type row struct {
		method  string
		content func() io.Reader
		server  http.HandlerFunc
		opt     httpx.Option
		why     retry.Why
	}
	usual, told := httpx.WithRetry(), ht.Reply(503, "", "X-Should-Retry", "false")
	eachInBubbles(t, map[string]row{
		"404":                  {"GET", noContent, ht.Reply(404, ""), usual, retry.WhyNotRetryable},
		"a POST's 503":         {"POST", replayableContent, ht.Unavailable, usual, retry.WhyUnsafe},
		"a POST's lost reply":  {"POST", replayableContent, ht.Abort, usual, retry.WhyUnsafe},
		"a body too long":      {"PUT", oneShotContent, ht.Unavailable, httpx.WithMaxHeldBody(2), retry.WhyBodyNotHeld},
		"WithResendOn's too":   {"POST", oneShotContent, ht.Unavailable, httpx.When(pathHas(""), httpx.WithMaxHeldBody(2), httpx.WithResendOn(503)), retry.WhyBodyNotHeld},
		"X-Should-Retry":       {"GET", noContent, told, usual, retry.WhyToldNotTo},
		"a classifier":         {"GET", noContent, ht.Unavailable, always(httpx.Verdict{Decision: httpx.Stop}), retry.WhyFiltered},
		"WithRetryIf":          {"GET", noContent, ht.Unavailable, httpx.WithRetry(retry.WithRetryIf(func(error) bool { return false })), retry.WhyFiltered},
		"it was retried":       {"GET", noContent, ht.Unavailable, usual, ""},
		"the header overruled": {"GET", noContent, told, always(httpx.Verdict{Decision: httpx.Retry}), ""},
		"a success with it":    {"GET", noContent, ht.Reply(200, "", "X-Should-Retry", "false"), usual, ""},
	}, func(t *testing.T, p ht.Protocol, tt row) {
		var events []retry.Event
		s := ht.Piped(t, p, tt.server)
		_, _ = send(client(s.Transport, tt.opt, observe(&events)), request(t.Context(), tt.method, s.URL, tt.content()))
		last := events[len(events)-1]
		tu.Equal(t, "why, and whether it was not retried", []any{last.Why, last.Stop == retry.NotRetried}, []any{tt.why, tt.why != ""})
	})
}

func TestAnEventNamesAnInnerLayersPermanentError(t *testing.T) {
	var events []retry.Event
	next := ht.RoundTripFunc(func(*http.Request) (*http.Response, error) { return nil, retry.Permanent(tu.ErrBoom) })
	_, _ = send(client(next, observe(&events)), get(t, "http://a.test"))
	tu.Equal(t, "why", events[0].Why, retry.WhyPermanent)
}

func TestAnEventGivesTheTimeAndTheCopies(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		var events []retry.Event
		s := ht.Piped(t, p, ht.Late(sec, ht.Unavailable), ht.Hang, ht.Late(sec, ht.OK))
		wantStatus(t, client(s.Transport, every(2*sec), httpx.WithHedge(5*sec), observe(&events)), get(t, s.URL), 200)
		var got []any
		for _, e := range events {
			got = append(got, e.Elapsed, e.Copies)
		}
		tu.Equal(t, "times and copies", got, []any{sec, 0, 9 * time.Second, 1})
	})
}

func TestAStrategySeesTheStatus(t *testing.T) {
	var seen []int
	strategy := retry.WithBackoff(backoff.Func(func(s backoff.Step) time.Duration {
		if status, ok := errors.AsType[*httpx.StatusError](s.Err); ok {
			seen = append(seen, status.StatusCode)
		}
		return 0
	}))
	wantStatus(t, failingClient(httpx.WithRetry(strategy)), get(t, "http://a.test"), 503)
	tu.Equal(t, "statuses", seen, []int{503, 503, 503})
}
