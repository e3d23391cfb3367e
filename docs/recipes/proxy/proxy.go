// Package proxy is a reverse proxy that retries its upstream.
package proxy

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/policy"
)

// New returns a reverse proxy to upstream that resends the requests that are
// safe to resend. With no reply to pass on, it answers 504 after a timeout, 503
// if a breaker is open, and otherwise 502.
func New(upstream *url.URL, opts ...httpx.Option) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(upstream)
			r.SetXForwarded()
		},
		Transport:    httpx.NewTransport(nil, opts...),
		ErrorHandler: explain,
	}
}

func explain(w http.ResponseWriter, r *http.Request, err error) {
	slog.WarnContext(r.Context(), "no reply from upstream", "error", err)
	switch {
	case os.IsTimeout(err):
		w.WriteHeader(http.StatusGatewayTimeout)
	case errors.Is(err, policy.ErrOpen):
		w.WriteHeader(http.StatusServiceUnavailable)
	default:
		w.WriteHeader(http.StatusBadGateway)
	}
}
