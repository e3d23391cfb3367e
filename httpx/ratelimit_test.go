package httpx_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestRateLimitHeaders(t *testing.T) {
	const date = "Date: Sun, 09 Sep 2001 01:46:40 GMT\n" // a billion seconds after the epoch
	for lines, wait := range map[string]time.Duration{
		`RateLimit: "api";r=0;t=30`:                            30 * sec,
		`ratelimit: api; T=30 ; R=0`:                           30 * sec,
		`RateLimit: "api";t=30`:                                30 * sec,
		`RateLimit: "api";r=0;t=30;pk=:dD05OQ==:`:              30 * sec,
		`RateLimit: "a,b;t=50\";t=55";r=0;t=30`:                30 * sec,
		`RateLimit: "minute";r=0;t=30, "day";r=900;t=80000`:    30 * sec,
		"RateLimit: \"a\";r=0;t=5\nRateLimit: \"b\";r=0;t=30":  30 * sec,
		`RateLimit: limit=100, remaining=0, reset=30`:          30 * sec,
		"RateLimit: \"api\";r=0;t=30\nRateLimit-Reset: 5":      30 * sec,
		"RateLimit: junk\nRateLimit-Reset: 30":                 30 * sec,
		"RateLimit-Reset: 30\nX-RateLimit-Reset: 5":            30 * sec,
		"X-RateLimit-Reset:  30 ":                              30 * sec,
		"X-RateLimit-Reset: 1.5\nX-RateLimit-Remaining: 0.0":   1500 * ms,
		"X-RateLimit-Reset: 30\nX-RateLimit-Remaining: -1":     30 * sec,
		date + "X-RateLimit-Reset: 1000000030":                 30 * sec,
		date + "RateLimit-Reset: 1000000030":                   30 * sec,
		date + "X-RateLimit-Reset: 1000000030000":              30 * sec,
		date + "X-RateLimit-Reset: 1000000000":                 sec,
		"Retry-After: 7\nRateLimit-Reset: 30":                  7 * sec,
		"Retry-After-Ms: 70\nRateLimit-Reset: 30":              70 * ms,
		"Retry-After: 0\nRateLimit-Reset: 30":                  normal,
		`RateLimit: "api";r=5;t=30`:                            normal,
		`RateLimit: limit=100, remaining=5, reset=30`:          normal,
		"X-RateLimit-Reset: 3600\nX-RateLimit-Remaining: 4000": normal,
		`RateLimit-Policy: "api";q=100;w=60`:                   normal,
		`RateLimit: "api";r=0;t=-30`:                           normal,
		`RateLimit: "api";r=0;t=1e3`:                           normal,
		`RateLimit: ";;=,`:                                     normal,
		"X-RateLimit-Reset: 0":                                 normal,
		"X-RateLimit-Reset: 6m0s":                              normal,
		"X-RateLimit-Reset: 1,000":                             normal,
		"X-RateLimit-Reset: 3600":                              never,
		"X-RateLimit-Reset: 99999999999999999999999":           never,
		"X-RateLimit-Reset: 30\nX-Should-Retry: false":         never,
	} {
		header := http.Header{}
		for line := range strings.SplitSeq(lines, "\n") {
			name, value, _ := strings.Cut(line, ": ")
			header.Add(name, value)
		}
		tu.Equal(t, lines, waitAfter(t, 429, header, "", httpx.WithClassifier(httpx.RateLimitHeaders)), wait)
	}
}

func TestRateLimitHeadersAreReadOnlyOnRequestAndForA429(t *testing.T) {
	header := http.Header{"Ratelimit-Reset": {"30"}}
	tu.Equal(t, "by default", waitAfter(t, 429, header, ""), normal)
	tu.Equal(t, "after a 503", waitAfter(t, 503, header, "", httpx.WithClassifier(httpx.RateLimitHeaders)), normal)
	tu.Equal(t, "with no response", httpx.RateLimitHeaders(httpx.Exchange{Err: tu.ErrBoom}), httpx.Verdict{})
}
