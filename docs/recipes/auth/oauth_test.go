package auth_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/docs/recipes/auth"
	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/httpx/httpxtest"
	"github.com/retrykit/retrykit/retry"
)

func tokensFrom(url string) oauth2.TokenSource {
	config := clientcredentials.Config{ClientID: "shop", TokenURL: url, AuthStyle: oauth2.AuthStyleInHeader}
	return config.TokenSource(context.Background())
}

func ExampleOAuth2Client() {
	// Package oauth2 renews a token 10 s early, so the first is stale at once.
	var issued atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		n, life := issued.Add(1), 3600
		if n == 1 {
			life = 1
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "token-%d", "expires_in": %d}`, n, life)
	}))
	defer issuer.Close()
	api := httpxtest.NewServer(httpxtest.HTTP1, httpxtest.Unavailable, httpxtest.Unavailable, httpxtest.OK)
	defer api.Close()

	client := auth.OAuth2Client(tokensFrom(issuer.URL), httpx.WithRetry(retry.WithClock(clock.NewAuto()))) // the clock skips the waits

	resp, err := client.Get(api.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	for _, r := range api.Requests() {
		fmt.Println(r.Header.Get("Authorization"))
	}
	fmt.Println(resp.Status)
	// Output:
	// Bearer token-1
	// Bearer token-2
	// Bearer token-2
	// 200 OK
}

func TestTokenEndpointFails(t *testing.T) {
	for _, tt := range []struct {
		method string
		status int
		asked  int
	}{
		{"GET", 503, 4},
		{"GET", 401, 1},
		{"POST", 503, 4},
	} {
		t.Run(fmt.Sprint(tt.method, tt.status), func(t *testing.T) {
			issuer, api := rig.Serve(t, tt.status), rig.Serve(t, 200)

			_, err := rig.Send(auth.OAuth2Client(tokensFrom(issuer.URL), rig.Instant()), tt.method, api.URL, "")

			if _, ok := errors.AsType[*oauth2.RetrieveError](err); !ok {
				t.Errorf("got error %v, want a RetrieveError", err)
			}
			rig.Equal(t, "unknown outcome", false, errors.Is(err, httpx.ErrOutcomeUnknown))
			rig.Equal(t, "token requests", tt.asked, issuer.Count())
			rig.Equal(t, "API requests", 0, api.Count())
		})
	}
}

func TestTokenDoesNotFollowARedirect(t *testing.T) {
	elsewhere := rig.Serve(t, 200)
	api := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusFound))
	defer api.Close()

	client := auth.OAuth2Client(oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "token"}))

	rig.Expect(t, 302, client, "GET", api.URL, "")
	rig.Equal(t, "requests elsewhere", 0, elsewhere.Count())
}
