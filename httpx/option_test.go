package httpx_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func TestBadOptions(t *testing.T) {
	for name, opt := range map[string]httpx.Option{
		"WithStallTimeout": httpx.WithStallTimeout(-1),
		"WithHedge":        httpx.WithHedge(-1),
		"WithClassifier":   httpx.WithClassifier(nil),
		"WithMaxHeldBody":  httpx.WithMaxHeldBody(-1),
		"WithMaxJSONSize":  httpx.WithMaxJSONSize(0),
		"WithMaxAttempts":  httpx.WithRetry(retry.WithMaxAttempts(0)),
		"WithHostPolicies": httpx.WithHostPolicies(func(string) []policy.Policy { return []policy.Policy{nil} }),
		"nil":              nil,
	} {
		_, err := send(client(mock(200), opt), get(t, "http://a.test"))
		tu.Is(t, err, retry.ErrInvalidOption)
		if !strings.Contains(err.Error(), name) {
			t.Errorf("%q does not name %s", err, name)
		}
	}
}

func TestOverride(t *testing.T) {
	c := client(mock(503), instant())
	two := httpx.Override(t.Context(), httpx.WithRetry(retry.WithMaxAttempts(2)))
	want(t, c, request(two, "GET", "http://a.test", nil), answer{503, 2, ""})
	want(t, c, request(httpx.Override(two, httpx.WithIdempotent()), "POST", "http://a.test", nil), answer{503, 2, ""})
	want(t, c, request(two, "POST", "http://a.test", nil), answer{503, 1, ""})
	want(t, c, get(t, "http://a.test"), answer{503, 4, ""})
}

func TestAnOverrideDoesNotReachAnInnerLayersOwnRequests(t *testing.T) {
	tokens := client(mock(503), instant())
	c := client(ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		want(t, tokens, request(req.Context(), "POST", "http://auth.test", nil), answer{503, 1, ""})
		return mock(200)(req)
	}), httpx.WithStallTimeout(0))
	want(t, c, request(httpx.Override(t.Context(), httpx.WithIdempotent()), "GET", "http://a.test", nil), answer{200, 1, ""})
}
