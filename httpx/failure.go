package httpx

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/retrykit/retrykit/policy"
)

// A failure is the error of one attempt: a transport error or a status.
type failure struct {
	call      *call
	from      *attempt // if it has a response
	status    int
	cause     error
	outcome   policy.Outcome
	transient bool
}

// label is how our errors name the request.
func (c *call) label() string { return methodOf(c.req) + " " + c.req.URL.Host + ": " }

func (f *failure) Error() string           { return f.call.label() + redact(f.cause, f.call.req.URL) }
func (f *failure) Unwrap() error           { return f.cause }
func (f *failure) Outcome() policy.Outcome { return f.outcome }
func (f *failure) Retryable() bool         { return f.transient }
func (f *failure) Timeout() bool           { return isTimeout(f.cause) }

// isTimeout lets our wrappers answer for what they wrap: url.Error does not unwrap.
func isTimeout(err error) bool {
	t, ok := errors.AsType[interface {
		error
		Timeout() bool
	}](err)
	return ok && t.Timeout()
}

// quotedInput matches where net/http quotes a header line or path that it
// could not handle.
var quotedInput = regexp.MustCompile(`((?:malformed|invalid request :path)[^"]*?):? ".*`)

// redact returns the text of err, an error from a request for u, without the
// parts of a URL or header that it quotes.
func redact(err error, u *url.URL) string {
	text := quotedInput.ReplaceAllString(err.Error(), "$1")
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
