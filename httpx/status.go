package httpx

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx/internal/readahead"
	"github.com/retrykit/retrykit/httpx/internal/wire"
	"github.com/retrykit/retrykit/policy"
)

// A StatusError is a response that is not a success. [Do] and [JSON] return one
// with every field set. Observers, policies and retry.WithRetryIf see one that has
// only the StatusCode, since headers and bodies may hold secrets.
type StatusError struct {
	StatusCode int         // such as 503
	Header     http.Header // without Set-Cookie
	Body       []byte      // the first 64 KiB at most

	request  string // its method and host
	wait     time.Duration
	declared bool  // by [WithResendOn]
	gaveUp   error // the retry loop's, if it ran out of attempts or time
}

// Error gives the status, and no header or body.
func (e *StatusError) Error() string {
	return e.request + strings.TrimSpace("status "+strconv.Itoa(e.StatusCode)+" "+http.StatusText(e.StatusCode))
}

// Unwrap returns the *retry.Error of a call that gave up on this status, or nil.
// From it an enclosing loop learns how many attempts have been made.
func (e *StatusError) Unwrap() error { return e.gaveUp }

// Retryable reports whether the response is one that the transport retries by
// default, or under [WithResendOn]. Whether the request is safe to resend is another question.
func (e *StatusError) Retryable() bool {
	return (retryableStatus(e.StatusCode) || e.declared) && !toldNotTo(e.Header)
}

// RetryAfter returns the wait that the server asked for, or 0.
func (e *StatusError) RetryAfter() time.Duration { return e.wait }

// Outcome tells the policies of an enclosing retry loop what the status showed.
func (e *StatusError) Outcome() policy.Outcome { return statusOutcome(e.StatusCode, Verdict{}) }

// readStatus returns the error for resp, and closes its body. abort, which may
// be nil, makes a Read of that return.
func readStatus(req *http.Request, resp *http.Response, c clock.Clock, abort func()) *StatusError {
	e := &StatusError{StatusCode: resp.StatusCode, Header: wire.CopyHeader(resp.Header), request: label(req), wait: retryAfter(resp.Header, c)}
	e.Header.Del("Set-Cookie")
	body := readahead.New(resp.Body, abort)
	defer body.Close()
	e.Body = body.Peek(readahead.Max, peekTime) // the status is the news: an explanation that is cut or slow stays short
	return e
}

const shouldRetryHeader = "X-Should-Retry"

func toldNotTo(h http.Header) bool { return strings.EqualFold(h.Get(shouldRetryHeader), "false") }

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
