package httpx

import (
	"net/http"
	"regexp"
	"strings"
	"time"
)

// An X-RateLimit-Reset of a billion seconds or more is a date since 2001, and no wait.
const minEpoch = 1e9 * time.Second

var (
	quotedName     = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	rateLimitParam = regexp.MustCompile(`(?i)\b(r|t|reset)\s*=\s*([\d.]+)`)
)

// RateLimitHeaders is a [Classifier] that finds the wait for a 429 that has no
// Retry-After. It reads the first of these that the response has: the RateLimit
// field of the IETF draft, as in `"api";r=0;t=30`; RateLimit-Reset, in seconds;
// and X-RateLimit-Reset, in seconds or as a Unix time.
func RateLimitHeaders(e Exchange) Verdict {
	if e.Response == nil || e.Response.StatusCode != http.StatusTooManyRequests || retryAfter(e.Response.Header, e.clock()) > 0 {
		return Verdict{}
	}
	h := e.Response.Header
	if wait := rateLimitWait(strings.Join(h.Values("RateLimit"), ",")); wait > 0 {
		return Verdict{After: wait}
	}
	for _, name := range []string{"RateLimit-Reset", "X-RateLimit-Reset"} {
		if wait, _ := parseWait(h.Get(name), time.Second); wait >= minEpoch {
			return Verdict{After: untilEpoch(wait, e)}
		} else if wait > 0 {
			return Verdict{After: wait}
		}
	}
	return Verdict{}
}

// rateLimitWait returns the longest time to a reset among the quotas that have
// nothing remaining. Older drafts wrote one quota, as "limit=9, remaining=0, reset=30".
func rateLimitWait(field string) (longest time.Duration) {
	for quota := range strings.SplitSeq(quotedName.ReplaceAllString(field, ""), ",") {
		var reset, remaining time.Duration
		for _, param := range rateLimitParam.FindAllStringSubmatch(quota, -1) {
			if value, _ := parseWait(param[2], time.Second); strings.EqualFold(param[1], "r") {
				remaining = value
			} else {
				reset = value
			}
		}
		if remaining == 0 {
			longest = max(longest, reset)
		}
	}
	return longest
}
