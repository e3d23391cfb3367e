package httpx

import (
	"net/http"
	"regexp"
	"strings"
	"time"
)

// A reset of a billion or more is no wait, but a Unix time since 2001.
const minEpoch = 1e9

// quotedName matches the name of a quota, which may hold commas and semicolons.
var quotedName = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// RateLimitHeaders is a [Classifier] that finds the wait for a 429 that has no
// Retry-After. It reads the first of these that the response has: the RateLimit
// field of the IETF draft, as in `"api";r=0;t=30`; RateLimit-Reset; and
// X-RateLimit-Reset. The last two may be seconds to wait, or a Unix time in
// seconds or milliseconds.
//
// It ignores a quota that the response says is not used up, since the 429 then
// has another cause. With no wait to go by, the backoff applies.
func RateLimitHeaders(e Exchange) Verdict {
	if e.Response == nil || e.Response.StatusCode != http.StatusTooManyRequests {
		return Verdict{}
	}
	h := e.Response.Header
	if h.Get("Retry-After") != "" || h.Get("Retry-After-Ms") != "" {
		return Verdict{}
	}
	wait := quotaWait(strings.Join(h.Values("RateLimit"), ","))
	for _, prefix := range []string{"RateLimit-", "X-RateLimit-"} {
		if wait == 0 && usedUp(h.Get(prefix+"Remaining")) {
			wait = resetWait(h.Get(prefix+"Reset"), e)
		}
	}
	return Verdict{After: wait}
}

// usedUp reports whether a quota has nothing remaining, as far as is known.
func usedUp(remaining string) bool {
	n, _ := parseWait(remaining, time.Second)
	return n < time.Second
}

// resetWait returns the time to the value of a reset header, or 0.
func resetWait(value string, e Exchange) time.Duration {
	for _, unit := range []time.Duration{time.Millisecond, time.Second} {
		if reset, _ := parseWait(value, unit); reset >= minEpoch*time.Second {
			return untilEpoch(reset, e)
		}
	}
	wait, _ := parseWait(value, time.Second)
	return wait
}

// quotaWait returns the longest time to a reset among the quotas of a RateLimit
// field that are used up. Older drafts wrote one, as "limit=9, remaining=0, reset=30".
func quotaWait(field string) (longest time.Duration) {
	field = strings.ToLower(quotedName.ReplaceAllString(field, ""))
	consider := func(remaining, reset string) {
		if wait, _ := parseWait(reset, time.Second); usedUp(remaining) {
			longest = max(longest, wait)
		}
	}
	for quota := range strings.SplitSeq(field, ",") {
		consider(parameter(quota, "r"), parameter(quota, "t"))
	}
	only := strings.ReplaceAll(field, ",", ";")
	consider(parameter(only, "remaining"), parameter(only, "reset"))
	return longest
}

// parameter returns the value that a list such as "a=1;b=2" gives to name.
func parameter(list, name string) string {
	for pair := range strings.SplitSeq(list, ";") {
		if key, value, _ := strings.Cut(pair, "="); strings.TrimSpace(key) == name {
			return value
		}
	}
	return ""
}
