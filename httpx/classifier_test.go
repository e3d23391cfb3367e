package httpx_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func always(v httpx.Verdict) httpx.Option {
	return httpx.WithClassifier(func(httpx.Exchange) httpx.Verdict { return v })
}

func TestVerdicts(t *testing.T) {
	again, stop := httpx.Verdict{Decision: httpx.Retry}, httpx.Verdict{Decision: httpx.Stop}
	only502 := httpx.WithRetry(retry.WithRetryIf(func(err error) bool {
		status, ok := errors.AsType[*httpx.StatusError](err)
		return ok && status.StatusCode == 502
	}))
	for name, tt := range map[string]struct {
		status int
		opts   []httpx.Option
		wait   time.Duration
	}{
		"adds a retry":            {404, []httpx.Option{always(again)}, 2 * sec},
		"even of a 200":           {200, []httpx.Option{always(again)}, 2 * sec},
		"removes one":             {503, []httpx.Option{always(stop)}, never},
		"gives a delay":           {503, []httpx.Option{always(httpx.Verdict{After: 5 * sec})}, 5 * sec},
		"a delay is no decision":  {404, []httpx.Option{always(httpx.Verdict{After: 5 * sec})}, never},
		"defers":                  {503, []httpx.Option{always(httpx.Verdict{})}, 2 * sec},
		"the last with a verdict": {503, []httpx.Option{always(again), always(stop), always(httpx.Verdict{})}, never},
		"WithRetryIf accepts":     {502, []httpx.Option{only502}, 2 * sec},
		"WithRetryIf refuses":     {503, []httpx.Option{only502}, never},
	} {
		tu.Equal(t, name, waitAfter(t, tt.status, http.Header{"Retry-After": {"2"}}, "text", tt.opts...), tt.wait)
	}
}

func TestPeek(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		var peeked []int
		busy := httpx.WithClassifier(func(e httpx.Exchange) httpx.Verdict {
			peeked = append(peeked, len(e.Peek()))
			if bytes.Contains(e.Peek(), []byte("busy")) {
				return httpx.Verdict{Decision: httpx.Retry}
			}
			return httpx.Verdict{}
		})
		large := string(tu.Payload(1<<20, 1))
		s := ht.Piped(t, p, ht.Reply(200, "busy"), ht.Reply(503, ""), ht.Raw("junk"), ht.Reply(200, large), ht.Drip(200, 3, time.Minute))
		want(t, client(s.Transport, busy), get(t, s.URL), answer{200, 4, large})
		want(t, client(s.Transport, busy), get(t, s.URL), answer{200, 1, "xxx"})
		tu.Equal(t, "bytes peeked", peeked, []int{4, 0, 0, 4 << 10, 1})
	})
}

func TestAPanickingClassifierLeavesNoBodyOpen(t *testing.T) {
	b := &body{Reader: strings.NewReader("text")}
	c := client(ht.RoundTripFunc(func(*http.Request) (*http.Response, error) { return &http.Response{StatusCode: 200, Body: b}, nil }),
		httpx.WithClassifier(func(httpx.Exchange) httpx.Verdict { panic("oops") }))
	tu.Equal(t, "panic", tu.Panic(func() { _, _ = send(c, get(t, "http://a.test")) }), any("oops"))
	tu.Equal(t, "closes", b.closes.Load(), 1)
}

func TestWhatPoliciesHear(t *testing.T) {
	type heard struct {
		Outcome policy.Outcome
		Hint    time.Duration
	}
	for _, tt := range []struct {
		method string
		status int
		want   heard
	}{
		{"GET", 200, heard{policy.Success, 0}},
		{"GET", 404, heard{policy.Answered, 0}},
		{"GET", 429, heard{policy.Throttled, time.Hour}},
		{"POST", 429, heard{policy.Throttled, time.Hour}},
		{"POST", 503, heard{policy.Failure, time.Hour}},
	} {
		var got heard
		spy := policy.Funcs{After: func(_ context.Context, _ policy.Attempt, r policy.Result) { got = heard{r.Outcome, r.RetryAfter} }}
		next := ht.RoundTripFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: tt.status, Header: http.Header{"Retry-After": {"3600"}}}, nil
		})
		want(t, client(next, httpx.WithRetry(retry.WithPolicy(spy))), request(t.Context(), tt.method, "http://a.test", strings.NewReader("")), answer{tt.status, 1, ""})
		tu.Equal(t, tt.method, got, tt.want)
	}
}
