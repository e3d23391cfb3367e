package httpx_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

type user struct{ ID int }

var found = ht.Reply(200, `{"id": 7}`)

func TestJSON(t *testing.T) {
	for name, tt := range map[string]struct {
		server   script
		foreign  bool
		want     user
		requests int
		says     string
	}{
		"after a 503":              {server: script{ht.Unavailable, found}, want: user{7}, requests: 2},
		"after a redirect":         {server: script{ht.Reply(302, "moved", "Location", "/b"), found}, want: user{7}, requests: 2},
		"a cut reply":              {server: script{ht.CutAfter(4, found, ht.Abort), found}, want: user{7}, requests: 2},
		"a stalled reply":          {server: script{ht.CutAfter(4, found, ht.Hang), found}, want: user{7}, requests: 2},
		"an empty 204":             {server: script{ht.Reply(204, "")}, requests: 1},
		"an empty 200":             {server: script{ht.Reply(200, "")}, requests: 1, says: "unexpected end of JSON"},
		"malformed":                {server: script{ht.Reply(200, `{"id": 7} {`)}, requests: 1, says: "invalid character"},
		"too large":                {server: script{ht.Reply(200, strings.Repeat(" ", 101))}, requests: 1, says: "WithMaxJSONSize"},
		"endless":                  {server: script{ht.Drip(200, 1e6, ms)}, requests: 1, says: "over 100 bytes"},
		"another transport":        {foreign: true, server: script{found}, want: user{7}, requests: 1},
		"it has only one attempt":  {foreign: true, server: script{ht.Unavailable, found}, requests: 1, says: "GET 127.0.0.1:1: status 503"},
		"even for a cut reply":     {foreign: true, server: script{ht.CutAfter(4, found, ht.Abort), found}, requests: 1, says: "reading the reply"},
		"and keeps the size limit": {foreign: true, server: script{ht.Drip(200, 1e6, ms)}, requests: 1, says: "over 100 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
				s := ht.Piped(t, p, tt.server...)
				ctx, c := t.Context(), client(s.Transport, httpx.WithMaxJSONSize(100))
				if tt.foreign {
					ctx, c.Transport = httpx.Override(ctx, httpx.WithMaxJSONSize(100)), s.Transport
				}
				got, err := httpx.JSON[user](c, request(ctx, "GET", s.URL, nil))
				tu.Equal(t, "value", got, tt.want)
				tu.Equal(t, "requests", s.Count(), tt.requests)
				tu.Equal(t, "Accept", s.Requests()[0].Header.Get("Accept"), "application/json")
				if (err == nil) != (tt.says == "") || err != nil && !strings.Contains(err.Error(), tt.says) {
					t.Errorf("got error %v, want %q", err, tt.says)
				}
			})
		})
	}
}

func TestJSONChecksItsOptionsBeforeItSends(t *testing.T) {
	never := ht.RoundTripFunc(func(*http.Request) (*http.Response, error) { panic("sent") })
	_, err := httpx.JSON[user](&http.Client{Transport: never}, post(httpx.Override(t.Context(), httpx.WithMaxJSONSize(-1)), "http://a.test"))
	tu.Is(t, err, retry.ErrInvalidOption)
}

func TestStatusError(t *testing.T) {
	s := ht.Loopback(t, ht.HTTP1, ht.Reply(429, strings.Repeat("x", 100<<10), "Retry-After", "120", "Set-Cookie", "id=SECRET"))
	defer http.DefaultClient.CloseIdleConnections()
	for _, c := range []*http.Client{client(s.Transport), nil} {
		_, err := httpx.JSON[user](c, get(t, s.URL))
		e, _ := errors.AsType[*httpx.StatusError](err)
		tu.Equal(t, "fields", []any{e.StatusCode, len(e.Body), e.Retryable(), e.RetryAfter(), e.Outcome(), e.Header.Get("Retry-After"), e.Header.Get("Set-Cookie")},
			[]any{429, 64 << 10, true, 2 * time.Minute, policy.Throttled, "120", ""})
	}
}

func TestAnOuterLoopDoesNotRetryMalformedJSON(t *testing.T) {
	s := ht.Loopback(t, ht.HTTP1, ht.Reply(200, `{"id": "seven"}`))
	_, err := retry.Run(t.Context(), func(context.Context) (user, error) { return httpx.JSON[user](client(s.Transport), get(t, s.URL)) },
		retry.WithClock(clock.NewAuto()))
	_, ok := errors.AsType[*json.UnmarshalTypeError](err)
	tu.Equal(t, "the decoder's error, after one request", ok && s.Count() == 1, true)
}

func TestAnOuterLoopDoesNotRepeatAJSONWrite(t *testing.T) {
	for name, tt := range map[string]struct {
		handler http.HandlerFunc
		unknown bool
	}{
		"503":       {ht.Unavailable, true},
		"400":       {ht.Reply(400, "no"), false},
		"lost":      {ht.Abort, true},
		"cut":       {ht.CutAfter(4, found, ht.Abort), true},
		"malformed": {ht.Reply(200, "{"), true},
		"timed out": {ht.Hang, true}, // by http.Client.Timeout, which can flatten an error
	} {
		t.Run(name, func(t *testing.T) {
			ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
				s := ht.Piped(t, p, tt.handler)
				for i, transport := range []http.RoundTripper{httpx.NewTransport(s.Transport), s.Transport} {
					_, err := outerRuns(func(ctx context.Context) error {
						_, err := httpx.JSON[user](&http.Client{Transport: transport, Timeout: time.Minute}, post(ctx, s.URL))
						return err
					})
					tu.Equal(t, "deliveries", s.Count(), i+1)
					tu.Equal(t, "outcome unknown", errors.Is(err, httpx.ErrOutcomeUnknown), tt.unknown)
					tu.IsNot(t, err, nil)
				}
			})
		})
	}
}
