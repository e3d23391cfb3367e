package httpx_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestSignals(t *testing.T) {
	const midnight = "Sat, 01 Jan 2000 00:00:00 GMT" // 946684800
	should, github := httpx.WithClassifier(httpx.ShouldRetryHeader), httpx.WithClassifier(httpx.GitHubRateLimit)
	spent := func(reset string) http.Header {
		return http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {reset}, "Date": {midnight}}
	}
	for name, tt := range map[string]struct {
		opt    httpx.Option
		status int
		header http.Header
		body   string
		wait   time.Duration
	}{
		"not opted in":          {every(normal), 400, http.Header{"X-Should-Retry": {"true"}}, "", never},
		"should":                {should, 400, http.Header{"X-Should-Retry": {"true"}}, "", normal},
		"should not":            {should, 503, http.Header{"Stripe-Should-Retry": {"false"}}, "", never},
		"should, on a success":  {should, 200, http.Header{"Stripe-Should-Retry": {"true"}}, "", never},
		"does not say":          {should, 503, nil, "", normal},
		"409 with no key":       {should, 409, nil, "", never},
		"GitHub 403":            {github, 403, spent("946684830"), "", 30 * sec},
		"GitHub 429":            {github, 429, spent("946684830"), "", 30 * sec},
		"reset already":         {github, 403, spent("946684800"), "", sec},
		"reset in an hour":      {github, 403, spent("946688400"), "", never},
		"reset unreadable":      {github, 403, spent(""), "", time.Minute},
		"the last one allowed":  {github, 200, spent("946684830"), "", never},
		"Retry-After first":     {github, 403, http.Header{"Retry-After": {"5"}, "X-Ratelimit-Remaining": {"0"}}, "", 5 * sec},
		"a secondary limit":     {github, 403, nil, `{"message":"You have exceeded a secondary rate limit."}`, time.Minute},
		"an ordinary forbidden": {github, 403, http.Header{"X-Ratelimit-Remaining": {"9"}, "X-Ratelimit-Reset": {"946684830"}}, "no", never},
	} {
		tu.Equal(t, name, waitAfter(t, tt.status, tt.header, tt.body, tt.opt), tt.wait)
	}

	c := client(mock(409), instant(), should, httpx.WithIdempotencyKeys())
	want(t, c, post(t.Context(), "http://a.test"), answer{409, 4, ""})
}
