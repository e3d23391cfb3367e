package httpx

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/retrykit/retrykit/httpx/internal/nethttp"
	"github.com/retrykit/retrykit/policy"
)

// A failure is the error of one attempt: a transport error or a status.
type failure struct {
	req       *http.Request
	status    int
	cause     error
	outcome   policy.Outcome
	transient bool
}

// label is how our errors name a request.
func label(req *http.Request) string { return methodOf(req) + " " + req.URL.Host + ": " }

func (f *failure) Error() string           { return label(f.req) + redact(f.cause, f.req.URL) }
func (f *failure) Unwrap() error           { return f.cause }
func (f *failure) Outcome() policy.Outcome { return f.outcome }
func (f *failure) Retryable() bool         { return f.transient }
func (f *failure) Timeout() bool           { return isTimeout(f.cause) }
func (f *failure) Temporary() bool         { return f.Timeout() } // so that it is a net.Error

// A silenceError ends a wait that has made no progress for too long.
type silenceError struct {
	limit  time.Duration
	option string // that sets the limit
}

func stallError(limit time.Duration) silenceError { return silenceError{limit, "WithStallTimeout"} }
func idleError(limit time.Duration) silenceError  { return silenceError{limit, "WithIdleTimeout"} }

func (e silenceError) Error() string {
	return fmt.Sprintf("no progress for %v (see httpx.%s)", e.limit, e.option)
}

func (silenceError) Is(target error) bool { return target == context.DeadlineExceeded }
func (silenceError) Timeout() bool        { return true }
func (silenceError) Temporary() bool      { return true }

// isTimeout lets our wrappers answer for what they wrap: url.Error does not unwrap.
func isTimeout(err error) bool {
	t, ok := errors.AsType[interface {
		error
		Timeout() bool
	}](err)
	return ok && t.Timeout()
}

// redact returns the text of err, an error from a request for u, without the
// parts of a URL or header that it quotes.
func redact(err error, u *url.URL) string {
	text := nethttp.Unquote(err.Error())
	if inner, ok := errors.AsType[*url.Error](err); ok {
		text = strings.ReplaceAll(text, inner.Error(), inner.Op+": "+redact(inner.Err, u))
	}
	if u.RawQuery != "" {
		text = strings.ReplaceAll(text, "?"+u.RawQuery, "")
	}
	if u.User != nil {
		text = strings.ReplaceAll(text, u.User.String()+"@", "")
	}
	return text
}
