package httpx

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/retrykit/retrykit/backoff"
)

// ShouldRetryHeader is a [Classifier] for APIs, such as OpenAI's and Stripe's,
// that say whether to retry an error in X-Should-Retry or Stripe-Should-Retry.
// Where they do not say, it retries the 409 of a request with an idempotency
// key, which means that an earlier attempt is still in progress.
//
// The transport obeys "X-Should-Retry: false" even without this classifier.
func ShouldRetryHeader(e Exchange) Verdict {
	if e.Response == nil || e.Response.StatusCode < 400 {
		return Verdict{}
	}
	h := e.Response.Header
	switch strings.ToLower(cmp.Or(h.Get(shouldRetryHeader), h.Get("Stripe-Should-Retry"))) {
	case "true":
		return Verdict{Decision: Retry}
	case "false":
		return Verdict{Decision: Stop}
	}
	if key, _, _ := findKey(e.Request.Header); key != "" && e.Response.StatusCode == http.StatusConflict {
		return Verdict{Decision: Retry}
	}
	return Verdict{}
}

// GitHubRateLimit is a [Classifier] for GitHub's rate limits, which arrive as
// 403 or 429. It waits for Retry-After; or else, if X-RateLimit-Remaining is 0,
// until X-RateLimit-Reset; or else, for a 429 or a body that names a secondary
// rate limit, for a minute, doubling with each attempt. Any other 403 is not retried.
//
// A wait over retry.WithMaxRetryAfter, a minute by default, ends the call. A reset
// can be an hour away.
func GitHubRateLimit(e Exchange) Verdict {
	if e.Response == nil || e.Response.StatusCode != http.StatusForbidden && e.Response.StatusCode != http.StatusTooManyRequests {
		return Verdict{}
	}
	h := e.Response.Header
	if wait := retryAfter(h, e.clock()); wait > 0 {
		return Verdict{Retry, wait}
	}
	if h.Get("X-RateLimit-Remaining") == "0" {
		reset, ok := parseWait(h.Get("X-RateLimit-Reset"), time.Second) // since the Unix epoch
		if !ok {
			return Verdict{Retry, time.Minute}
		}
		return Verdict{Retry, untilEpoch(reset, e)}
	}
	if e.Response.StatusCode == http.StatusTooManyRequests || bytes.Contains(bytes.ToLower(e.Peek()), []byte("secondary rate limit")) {
		return Verdict{Retry, secondaryLimit.Delay(backoff.Step{Retry: Attempt(e.Request)})}
	}
	return Verdict{}
}

var secondaryLimit = backoff.Exponential(time.Minute, time.Hour)

// untilEpoch returns the time to a reset that is given since the Unix epoch.
// Both times are in whole seconds, so "now" may be just before the reset.
func untilEpoch(reset time.Duration, e Exchange) time.Duration {
	return max(until(time.Unix(0, 0).Add(reset), e.Response.Header, e.clock()), time.Second)
}
