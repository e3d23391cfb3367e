package httpx

import (
	"context"
	"errors"
	"net/http"

	"github.com/retrykit/retrykit/httpx/internal/wire"
)

type attemptHook func(*http.Request) (context.Context, func(*http.Response, error))

// WithAttemptHook calls start before each attempt, in place of any earlier hook.
// It is for tracing: unlike an inner RoundTripper, it does not hide an
// *http.Transport, which a [Transport] can steer better if it sees it.
//
// start may set fields of the request's Header, which is the attempt's own, and
// must change nothing else. It returns the attempt's context, derived from the
// request's, and a function that hears the response or the error. That function
// must leave the body alone. The error's text quotes no query, userinfo or header.
func WithAttemptHook(start func(*http.Request) (context.Context, func(*http.Response, error))) Option {
	if start == nil {
		return invalid("WithAttemptHook(nil)")
	}
	return func(c *config) { c.hook = start }
}

var errPanicked = errors.New("httpx: the attempt panicked")

// start shows the hook an attempt whose context is ctx, and puts in order the
// request that the hook has prepared.
func (h attemptHook) start(ctx context.Context, order *wire.Order) (context.Context, func(*http.Response, error)) {
	order.Request = order.Request.WithContext(ctx)
	order.Request.Header = wire.CopyHeader(order.Request.Header)
	ctx, end := h(order.Request)
	u := order.Request.URL // so that order stays off the heap
	return ctx, func(resp *http.Response, err error) {
		if resp == nil && err == nil {
			err = errPanicked
		}
		if err != nil {
			if text := redact(err, u); text != err.Error() { // otherwise a tracer gets the error's own type
				err = &clientFailure{failure{cause: err}, text}
			}
		}
		end(resp, err)
	}
}
