package auth_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/retrykit/retrykit/docs/recipes/auth"
	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
)

func grant(token string) http.HandlerFunc {
	return ht.Reply(200, fmt.Sprintf(`{"access_token": %q, "expires_in": 3600}`, token), "Content-Type", "application/json")
}

func refreshing(t *testing.T, grants ...http.HandlerFunc) (client *http.Client, issuer *ht.Server) {
	issuer = ht.Loopback(t, ht.HTTP1, grants...)
	config := clientcredentials.Config{ClientID: "shop", TokenURL: issuer.URL, AuthStyle: oauth2.AuthStyleInHeader}
	return auth.RefreshingClient(config.Token, rig.Instant()), issuer
}

func TestOneRefreshAndResendAfterA401(t *testing.T) {
	old, fresh := grant("old"), grant("new")
	for name, tt := range map[string]struct {
		grants   []http.HandlerFunc
		statuses []int
		status   int
		tokens   []string
	}{
		"a good token":           {[]http.HandlerFunc{old}, []int{200}, 200, []string{"Bearer old"}},
		"a revoked token":        {[]http.HandlerFunc{old, fresh}, []int{401, 200}, 200, []string{"Bearer old", "Bearer new"}},
		"no token will do":       {[]http.HandlerFunc{old, fresh}, []int{401}, 401, []string{"Bearer old", "Bearer new"}},
		"the refresh fails once": {[]http.HandlerFunc{old, ht.Unavailable, fresh}, []int{401, 200}, 200, []string{"Bearer old", "Bearer new"}},
		"a 503 may have applied": {[]http.HandlerFunc{old}, []int{503, 200}, 503, []string{"Bearer old"}},
	} {
		t.Run(name, func(t *testing.T) {
			client, issuer := refreshing(t, tt.grants...)
			api := rig.Serve(t, tt.statuses...)

			rig.Expect(t, tt.status, client, "POST", api.URL, "one widget")

			rig.Equal(t, "tokens", tt.tokens, api.Headers("Authorization"))
			rig.Equal(t, "token requests", len(tt.grants), issuer.Count())
			api.CheckBodies(t, []byte("one widget"))
		})
	}
}

func TestRequestsShareARefresh(t *testing.T) {
	const requests = 8
	client, issuer := refreshing(t, grant("old"), grant("new"))
	var arrived, running sync.WaitGroup
	arrived.Add(requests)
	api := ht.Loopback(t, ht.HTTP1, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer old" {
			arrived.Done()
			arrived.Wait()
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	for range requests {
		running.Go(func() {
			status, err := rig.Send(client, "POST", api.URL, "")
			rig.ErrorIs(t, err, nil)
			rig.Equal(t, "status", 200, status)
		})
	}
	running.Wait()
	rig.Equal(t, "token requests", 2, issuer.Count())
}
