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

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/isnil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// NewHandler wraps the handler of a service that calls others, so that retries
// do not multiply from tier to tier.
//
// If a call made with the request's context gave up after retrying, or was itself
// told not to retry, a 5xx from next gets the header "X-Should-Retry: false",
// which a [Transport] obeys. Any other 5xx is left for the client to retry, and
// one on which next has set that header is left as it is.
//
// A stream counts as a request in flight for as long as it is open, so keep
// streams out from under a limiter or a bulkhead that other routes share.
//
// Each request must pass the policies, which learn its outcome from its status.
// A refusal is a 503 with Retry-After. NewHandler panics if next or a policy is nil.
func NewHandler(next http.Handler, policies ...policy.Policy) http.Handler {
	if f, isFunc := next.(http.HandlerFunc); isFunc && f == nil || isnil.Value(next) || slices.ContainsFunc(policies, isnil.Value) {
		panic("httpx: NewHandler: the handler and the policies must not be nil")
	}
	return &handler{next, len(policies) > 0, retry.Options(retry.WithMaxAttempts(1), retry.WithPolicy(policies...))}
}

type handler struct {
	next  http.Handler
	sheds bool         // there are policies
	admit retry.Option // runs one attempt through them
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !h.sheds {
		h.serve(w, r)
		return
	}
	served := false
	err := retry.Do(r.Context(), func(ctx context.Context) error {
		served = true
		switch status := h.serve(w, r); {
		case status == 0:
			return ctx.Err() // a handler whose client has left has not succeeded
		case status >= 400:
			return retry.Permanent(&StatusError{StatusCode: status, wait: retryAfter(w.Header(), clock.Real())})
		}
		return nil
	}, h.admit)
	if !served {
		shed(w, err)
	}
}

// serve runs the next handler, and returns the status that it wrote, or 0.
func (h *handler) serve(w http.ResponseWriter, r *http.Request) int {
	out := &responseWriter{ResponseWriter: w, scope: retry.Scope{Context: r.Context()}}
	out.req = *r.WithContext(&out.scope)
	defer func() {
		// What lies above sees only r: the server would leave the files of the
		// copy's form on disk, and middleware would find no route to report.
		if form := out.req.MultipartForm; form != nil && form != r.MultipartForm {
			_ = form.RemoveAll()
		}
		if out.req.Pattern != r.Pattern {
			r.Pattern = out.req.Pattern
		}
	}()
	h.next.ServeHTTP(out, &out.req)
	return out.status
}

// shed answers a request that a policy refused. It asks for a wait of a second,
// or of as long as the refusal says.
func shed(w http.ResponseWriter, refusal error) {
	wait := max(time.Second, hintOf(refusal))
	if open, ok := errors.AsType[*policy.OpenError](refusal); ok {
		wait = max(wait, open.Left)
	}
	w.Header().Set("Retry-After", strconv.FormatFloat(math.Ceil(wait.Seconds()), 'f', 0, 64))
	http.Error(w, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
}

// A responseWriter notes the status, and adds the header.
type responseWriter struct {
	http.ResponseWriter
	scope  retry.Scope
	req    http.Request // saves an allocation
	status int          // 0 until the final one is written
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

func (w *responseWriter) Write(p []byte) (int, error)       { return w.begun().Write(p) }
func (w *responseWriter) WriteString(s string) (int, error) { return io.WriteString(w.begun(), s) }
func (w *responseWriter) FlushError() error                 { return http.NewResponseController(w.begun()).Flush() }
func (w *responseWriter) Flush()                            { _ = w.FlushError() }
func (w *responseWriter) Unwrap() http.ResponseWriter       { return w.ResponseWriter }

// ReadFrom begins no body if r fails at once, so the handler may still send a 5xx.
func (w *responseWriter) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(w.ResponseWriter, r)
	if n > 0 {
		w.begun()
	}
	return n, err
}

func (w *responseWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(w.ResponseWriter).Hijack()
}
