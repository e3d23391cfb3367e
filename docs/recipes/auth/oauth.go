// Package auth gives each attempt credentials of its own. It works below the
// retrying transport: above it, a retry would repeat ones that may have expired.
package auth

import (
	"errors"
	"net/http"

	"golang.org/x/oauth2"

	"github.com/retrykit/retrykit/httpx"
)

// OAuth2Client returns a retrying client that asks tokens for the current
// token on each attempt. It follows no redirect, since the token would go to
// whatever host the redirect names.
func OAuth2Client(tokens oauth2.TokenSource, opts ...httpx.Option) *http.Client {
	opts = append([]httpx.Option{httpx.WithClassifier(refusedGrant)}, opts...)
	return &http.Client{
		Transport:     httpx.NewTransport(&oauth2.Transport{Source: tokens}, opts...),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// refusedGrant ends the call when the token endpoint gives a definite no, which
// the transport would otherwise take for a passing network fault.
func refusedGrant(e httpx.Exchange) httpx.Verdict {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](e.Err); ok && refusal.Response != nil {
		if status := (httpx.StatusError{StatusCode: refusal.Response.StatusCode}); !status.Retryable() {
			return httpx.Verdict{Decision: httpx.Stop}
		}
	}
	return httpx.Verdict{}
}
