// Package auth gives each attempt credentials of its own. It works below the
// retrying transport: above it, a retry would repeat ones that may have expired.
package auth

import (
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/oauth2"

	"github.com/retrykit/retrykit/httpx"
)

// OAuth2Client returns a retrying client that asks tokens for the current
// token on each attempt. It follows no redirect, since the token would go to
// whatever host the redirect names.
func OAuth2Client(tokens oauth2.TokenSource, opts ...httpx.Option) *http.Client {
	return clientOver(&oauth2.Transport{Source: unsent{tokens}}, opts)
}

func clientOver(authorize http.RoundTripper, opts []httpx.Option) *http.Client {
	opts = append([]httpx.Option{httpx.WithClassifier(refusedGrant)}, opts...)
	return &http.Client{
		Transport:     httpx.NewTransport(authorize, opts...),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// unsent says that a request that got no token was not sent, so that even a POST is retried.
type unsent struct{ source oauth2.TokenSource }

func (u unsent) Token() (*oauth2.Token, error) {
	token, err := u.source.Token()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", httpx.ErrNotSent, err)
	}
	return token, nil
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
