// Package connectretry puts connect-go on a retrying transport.
package connectretry

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"connectrpc.com/connect"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry"
)

// NewClient returns a client that sends through next, which may be nil. It
// retries the repeatable procedures, such as "/shop.Stock/Get". Any other call
// is a POST that is resent only if it was never sent.
func NewClient(next http.RoundTripper, repeatable []string, opts ...httpx.Option) connect.HTTPClient {
	listed := func(r *http.Request) bool { return slices.Contains(repeatable, r.URL.Path) }
	opts = append([]httpx.Option{httpx.When(listed, httpx.WithIdempotent())}, opts...)
	return client{&http.Client{Transport: httpx.NewTransport(next, opts...)}}
}

type client struct{ http *http.Client }

// Do keeps an unknown outcome visible: connect replaces any error that matches
// io.EOF, as that of a lost HTTP/1 reply does, with one of its own.
func (c client) Do(req *http.Request) (*http.Response, error) {
	resp, err := c.http.Do(req)
	if errors.Is(err, io.EOF) && errors.Is(err, retry.ErrUnsafe) {
		err = fmt.Errorf("the reply was lost; %w, and is %w", httpx.ErrOutcomeUnknown, retry.ErrUnsafe)
	}
	return resp, err
}
