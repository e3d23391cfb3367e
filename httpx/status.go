package httpx

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/retrykit/retrykit/policy"
)

// A StatusError is a response that is not a success. [JSON] returns one with
// every field set. Observers, policies and retry.WithRetryIf see one that has
// only the StatusCode, since headers and bodies may hold secrets.
type StatusError struct {
	StatusCode int
	Header     http.Header // without Set-Cookie
	Body       []byte      // the first 64 KiB at most

	request string // its method and host
	wait    time.Duration
}

// Error gives the status, and no header or body.
func (e *StatusError) Error() string {
	return e.request + strings.TrimSpace("status "+strconv.Itoa(e.StatusCode)+" "+http.StatusText(e.StatusCode))
}

// Retryable reports whether the status is one that the transport retries by
// default. Whether the request is safe to resend is another question.
func (e *StatusError) Retryable() bool { return retryableStatus(e.StatusCode) }

// RetryAfter returns the wait that the server asked for, or 0.
func (e *StatusError) RetryAfter() time.Duration { return e.wait }

// Outcome tells the policies of an enclosing retry loop what the status showed.
func (e *StatusError) Outcome() policy.Outcome { return statusOutcome(e.StatusCode, Verdict{}) }

func retryableStatus(code int) bool {
	switch code {
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true
	case http.StatusNotImplemented, http.StatusHTTPVersionNotSupported, http.StatusVariantAlsoNegotiates,
		http.StatusLoopDetected, http.StatusNotExtended, http.StatusNetworkAuthenticationRequired:
		return false
	}
	return code/100 == 5
}

func statusOutcome(code int, v Verdict) policy.Outcome {
	switch {
	case code == http.StatusTooManyRequests, code < 500 && v.Decision == Retry && v.After > 0:
		return policy.Throttled
	case retryableStatus(code), v.Decision == Retry:
		return policy.Failure
	}
	return policy.Answered
}
