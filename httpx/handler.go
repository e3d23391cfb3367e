package httpx

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/retrykit/retrykit/internal/isnil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// NewHandler wraps the handler of a service that calls others, so that retries
// do not multiply from tier to tier.
//
// If a call made with the request's context gave up after retrying, or was itself
// told not to retry, a 5xx from next gets the header "X-Should-Retry: false",
// which a [Transport] obeys. Any other 5xx is left for the client to retry.
//
// Each request must pass the policies, which learn its outcome from its status.
// A refusal is a 503 with Retry-After. NewHandler panics if next or a policy is nil.
func NewHandler(next http.Handler, policies ...policy.Policy) http.Handler {
	if isnil.Value(next) || slices.ContainsFunc(policies, isnil.Value) {
		panic("httpx: NewHandler: the handler and the policies must not be nil")
	}
	once := retry.Options(retry.WithMaxAttempts(1), retry.WithPolicy(policies...))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out := &responseWriter{ResponseWriter: w, scope: retry.NewScope(r.Context())}
		if len(policies) == 0 {
			next.ServeHTTP(out, r.WithContext(out.scope))
			return
		}
		served := false
		err := retry.Do(r.Context(), func(context.Context) error {
			served = true
			if next.ServeHTTP(out, r.WithContext(out.scope)); out.status < 400 {
				return nil
			}
			return retry.Permanent(&StatusError{StatusCode: out.status})
		}, once)
		if !served {
			shed(w, err)
		}
	})
}

// shed answers a request that a policy refused. It asks for a wait of a second,
// or of as long as the refusal says.
func shed(w http.ResponseWriter, refusal error) {
	wait := time.Second
	if own, ok := errors.AsType[interface {
		error
		RetryAfter() time.Duration
	}](refusal); ok {
		wait = max(wait, own.RetryAfter())
	}
	w.Header().Set("Retry-After", strconv.FormatFloat(math.Ceil(wait.Seconds()), 'f', 0, 64))
	http.Error(w, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
}

// A responseWriter notes the status, and adds the header.
type responseWriter struct {
	http.ResponseWriter
	scope  *retry.Scope
	status int // 0 until the final one is written
}

func (w *responseWriter) WriteHeader(status int) {
	if w.status == 0 && status >= http.StatusOK {
		if w.status = status; status >= 500 && w.scope.GaveUp() && w.Header().Get(shouldRetryHeader) == "" {
			w.Header().Set(shouldRetryHeader, "false")
		}
	}
	w.ResponseWriter.WriteHeader(status)
}

// begun notes that a body has begun, with a 200 if there was no status before it.
func (w *responseWriter) begun() http.ResponseWriter {
	w.status = cmp.Or(w.status, http.StatusOK)
	return w.ResponseWriter
}

func (w *responseWriter) Write(p []byte) (int, error)         { return w.begun().Write(p) }
func (w *responseWriter) WriteString(s string) (int, error)   { return io.WriteString(w.begun(), s) }
func (w *responseWriter) ReadFrom(r io.Reader) (int64, error) { return io.Copy(w.begun(), r) }
func (w *responseWriter) FlushError() error                   { return http.NewResponseController(w.begun()).Flush() }
func (w *responseWriter) Flush()                              { _ = w.FlushError() }
func (w *responseWriter) Unwrap() http.ResponseWriter         { return w.ResponseWriter }

func (w *responseWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(w.ResponseWriter).Hijack()
}
