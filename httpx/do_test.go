package httpx_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// inLoop makes a request through Do or JSON inside a loop with default settings.
func inLoop(t *testing.T, caller string, c *http.Client, method, url string) error {
	return retry.Do(t.Context(), func(ctx context.Context) error {
		return callers[caller](c, request(ctx, method, url+"?token=SECRET", replayableContent()))
	})
}

// above returns a layer over next that makes a client's transport not one of ours.
func above(next http.RoundTripper) http.RoundTripper { return ht.RoundTripFunc(next.RoundTrip) }

func TestALoopAroundDoSharesItsAttempts(t *testing.T) {
	once := httpx.WithRetry(retry.WithMaxAttempts(1))
	type row struct {
		server   http.HandlerFunc
		opts     []httpx.Option
		requests int
	}
	eachInBubbles(t, map[string]row{
		"503":                           {ht.Unavailable, nil, 4},
		"503, one attempt inside":       {ht.Unavailable, []httpx.Option{once}, 4},
		"lost replies":                  {ht.Abort, nil, 4},
		"lost, one attempt inside":      {ht.Abort, []httpx.Option{once}, 4},
		"WithResendOn, one inside":      {ht.Reply(423, ""), []httpx.Option{once, httpx.WithResendOn(423)}, 4},
		"404":                           {ht.Reply(404, ""), nil, 1},
		"told not to":                   {ht.Reply(503, "", "X-Should-Retry", "false"), nil, 1},
		"a hint that is too long":       {ht.Reply(429, "", "Retry-After", "3600"), nil, 1},
		"the same, from a classifier":   {ht.Reply(429, "", "RateLimit-Reset", "3600"), []httpx.Option{httpx.WithClassifier(httpx.RateLimitHeaders)}, 1},
		"a redirect that loops":         {ht.Reply(302, "", "Location", "/again"), nil, 10},
		"a redirect that is no address": {ht.Reply(302, "", "Location", "http://[bad"), nil, 1},
	}, func(t *testing.T, p ht.Protocol, tt row) {
		for _, caller := range []string{"Do", "JSON"} {
			for _, layer := range []func(http.RoundTripper) http.RoundTripper{unchanged, above} {
				s := ht.Piped(t, p, tt.server)
				err := inLoop(t, caller, plainOver(layer(httpx.NewTransport(s.Transport, tt.opts...))), "GET", s.URL)
				wantNoSecret(t, err)
				tu.Equal(t, "requests through "+caller, s.Count(), tt.requests)
			}
		}
	})
}

func TestALoopAroundDoRetriesWhatTheClientTimedOut(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, ht.Hang)
		err := inLoop(t, "Do", &http.Client{Transport: httpx.NewTransport(s.Transport), Timeout: 5 * sec}, "GET", s.URL)
		tu.Is(t, err, context.DeadlineExceeded)
		tu.Equal(t, "requests", s.Count(), 4)
	})
}

func TestAPostThroughDoIsAppliedOnce(t *testing.T) {
	seeOther := func(to string) http.HandlerFunc { return ht.Reply(303, "", "Location", to) }
	eachInBubbles(t, map[string]script{
		"its redirect loops":        {seeOther("/again")},
		"its Location is bad":       {seeOther("http://[bad?token=SECRET")},
		"its Location is not HTTP":  {seeOther("gopher://a.test/")},
		"it has no Location":        {ht.Reply(303, "")},
		"its target is down":        {seeOther("/result"), ht.Unavailable},
		"its target is missing":     {seeOther("/result"), ht.Reply(404, "")},
		"its target's reply is cut": {seeOther("/result"), ht.Abort},
		"its target is silent":      {seeOther("/result"), ht.Hang},
		"the client refuses to go":  {seeOther("/forbidden")},
		"it is silent":              {ht.Hang},
		"it gets a 429":             {ht.Reply(429, "")},
	}, func(t *testing.T, p ht.Protocol, server script) {
		for name, wire := range map[string]func(http.RoundTripper) http.RoundTripper{
			"ours":           func(next http.RoundTripper) http.RoundTripper { return httpx.NewTransport(next) },
			"behind a layer": func(next http.RoundTripper) http.RoundTripper { return above(httpx.NewTransport(next)) },
			"not ours":       unchanged,
		} {
			s := ht.Piped(t, p, server...)
			c := &http.Client{Transport: wire(s.Transport), Timeout: time.Minute, CheckRedirect: func(req *http.Request, via []*http.Request) error {
				if req.URL.Path == "/forbidden" || len(via) >= 10 {
					return tu.ErrBoom
				}
				return nil
			}}
			_, err := outerRuns(func(ctx context.Context) error { return callers["Do"](c, post(ctx, s.URL)) })
			tu.Is(t, err, httpx.ErrOutcomeUnknown, retry.ErrUnsafe)
			wantNoSecret(t, err)
			posts := 0
			for _, r := range s.Requests() {
				if r.Method == "POST" {
					posts++
				}
			}
			tu.Equal(t, "POSTs, "+name, posts, 1)
		}
	})
}

func TestDoIsNotMisledByALayerAbove(t *testing.T) {
	eachInBubbles(t, map[string]func(http.RoundTripper, *http.Request) (*http.Response, error){
		"it makes a request of its own": func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			_, _ = send(plainOver(next), request(req.Context(), "GET", "http://a.test/audit", nil))
			return resp, err
		},
		"it turns a status into an error": func(next http.RoundTripper, req *http.Request) (*http.Response, error) {
			if resp, err := next.RoundTrip(req); err == nil {
				resp.Body.Close()
			}
			return nil, tu.ErrBoom
		},
	}, func(t *testing.T, p ht.Protocol, layer func(http.RoundTripper, *http.Request) (*http.Response, error)) {
		s := ht.Piped(t, p, ht.Unavailable, ht.OK)
		ours := httpx.NewTransport(s.Transport)
		c := plainOver(ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) { return layer(ours, req) }))
		tu.Is(t, inLoop(t, "Do", c, "POST", s.URL), httpx.ErrOutcomeUnknown)
	})
}

func TestDoKnowsThatARejectedPostWasNotSent(t *testing.T) {
	never := ht.RoundTripFunc(func(*http.Request) (*http.Response, error) { panic("sent") })
	bad, byPath := httpx.WithHedge(-1), httpx.When(pathIs("/"))
	for name, tt := range map[string]struct {
		transport http.RoundTripper
		url       *url.URL
	}{
		"a bad option":             {httpx.NewTransport(never, bad), &url.URL{Scheme: "http", Host: "a.test"}},
		"the same, behind a layer": {above(httpx.NewTransport(never, bad)), &url.URL{Scheme: "http", Host: "a.test"}},
		"no URL":                   {httpx.NewTransport(never), nil},
	} {
		t.Run(name, func(t *testing.T) {
			runs, content := 0, &body{Reader: replayableContent()}
			err := retry.Do(httpx.Override(t.Context(), byPath), func(ctx context.Context) error {
				runs++
				return callers["Do"](plainOver(tt.transport), (&http.Request{Method: "POST", URL: tt.url, Body: content}).WithContext(ctx))
			})
			tu.IsNot(t, err, nil, httpx.ErrOutcomeUnknown)
			tu.Equal(t, "runs, and closes of the body", []int{runs, int(content.closes.Load())}, []int{1, 1})
		})
	}
}

func TestDoDoesNotInviteARetryOfTheWrongScheme(t *testing.T) {
	s := ht.Loopback(t, ht.HTTP1, ht.OK)
	for _, c := range []*http.Client{client(s.Transport), plainOver(s.Transport)} {
		err := inLoop(t, "Do", c, "GET", strings.Replace(s.URL, "http", "https", 1))
		tu.Is(t, err, http.ErrSchemeMismatch)
		tu.IsNot(t, err, retry.ErrExhausted)
	}
}

func TestDoReturnsAResponseLikeAnyOther(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		for _, layer := range []func(http.RoundTripper) http.RoundTripper{unchanged, above} {
			s := ht.Piped(t, p, ht.Unavailable, cut(5000, v1), v1)
			resp, err := httpx.Do(plainOver(layer(httpx.NewTransport(s.Transport))), get(t, s.URL))
			if err != nil {
				t.Fatal(err)
			}
			data, err := io.ReadAll(resp.Body)
			tu.Is(t, errors.Join(err, resp.Body.Close(), resp.Request.Context().Err()), nil)
			tu.Equal(t, "whole, and the attempt", []any{string(data) == string(original), httpx.Attempt(resp.Request)}, []any{true, 2})
		}
	})
}

func TestOnlyTheWordForAPostLetsALoopRepeatItsRedirect(t *testing.T) {
	for declared, want := range map[string]int{"/result": 1, "/order": 4} {
		ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
			posts := 0
			s := ht.Piped(t, p, func(w http.ResponseWriter, r *http.Request) {
				if r.Method != "POST" {
					ht.Unavailable(w, r)
					return
				}
				posts++
				ht.Reply(303, "", "Location", "/result")(w, r)
			})
			rule := httpx.When(func(r *http.Request) bool { return r.URL.Path == declared }, httpx.WithIdempotent())
			err := inLoop(t, "Do", plainOver(httpx.NewTransport(s.Transport, rule, httpx.WithRetry(retry.WithMaxAttempts(1)))), "POST", s.URL+"/order")
			tu.Is(t, err, httpx.ErrOutcomeUnknown)
			tu.Equal(t, "POSTs with a rule for "+declared, posts, want)
		})
	}
}
