package auth

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"

	"github.com/retrykit/retrykit/httpx"
)

// fetchTimeout keeps an issuer that hangs from holding up every request for good.
const fetchTimeout = 10 * time.Second

// RefreshingClient is [OAuth2Client] for an API that may revoke a token before
// it expires. If a request's first attempt gets a 401, the client fetches a new
// token and resends the request, a POST too. A 401 to a later attempt is returned.
//
// fetch must ask the issuer each time, as the method Token of a
// clientcredentials.Config does. Requests that need a token together share one fetch.
func RefreshingClient(fetch func(context.Context) (*oauth2.Token, error), opts ...httpx.Option) *http.Client {
	b := &bearer{fetch: fetch}
	b.cache.Store(b.newCache())
	return clientOver(b, append([]httpx.Option{
		httpx.WithResendOn(http.StatusUnauthorized),
		httpx.WithClassifier(func(e httpx.Exchange) httpx.Verdict {
			if e.Response != nil && e.Response.StatusCode == http.StatusUnauthorized && httpx.Attempt(e.Request) > 1 {
				return httpx.Verdict{Decision: httpx.Stop}
			}
			return httpx.Verdict{}
		}),
	}, opts...))
}

// A bearer adds a token to each attempt, and forgets one that gets a 401.
type bearer struct {
	fetch func(context.Context) (*oauth2.Token, error)
	cache atomic.Pointer[oauth2.Transport] // keeps a token until it expires
}

func (b *bearer) newCache() *oauth2.Transport {
	return &oauth2.Transport{Source: unsent{oauth2.ReuseTokenSource(nil, b)}}
}

// Token fetches one for all the requests that wait, so it has no request's context.
func (b *bearer) Token() (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	return b.fetch(ctx)
}

func (b *bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	used := b.cache.Load()
	resp, err := used.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusUnauthorized {
		b.cache.CompareAndSwap(used, b.newCache()) // unless another request has done so
	}
	return resp, err
}
