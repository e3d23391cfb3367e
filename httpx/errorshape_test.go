package httpx_test

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func wantNoSecret(t *testing.T, err error) {
	t.Helper()
	if err == nil || strings.Contains(err.Error(), "SECR") {
		t.Errorf("got %v, want an error with no secret", err)
	}
}

func TestJSONQuotesNothingOfAReply(t *testing.T) {
	type reply struct {
		Names  map[string]int
		Nested map[string]map[string]user
		IDs    map[int]int
		Text   string
	}
	to := func(target string) http.HandlerFunc { return ht.Reply(302, "", "Location", target) }
	eachCase(t, map[string]http.HandlerFunc{
		"a bad Location":           to("http://[a.test/?token=SECRET"),
		"a bad escape in Location": to("/%zz?token=SECRET"),
		"a password in Location":   to("http://user:SECRET@a.test:port/"),
		"an unsupported Location":  to("ftp://a.test/?token=SECRET"),
		"a loop of redirects":      to("/?token=SECRET"),
		"a map key":                ht.Reply(200, `{"Names": {"SECRET": "x"}}`),
		"a nested map key":         ht.Reply(200, `{"Nested": {"SECRET": {"SECRET": {"ID": "x"}}}}`),
		"a key that is no number":  ht.Reply(200, `{"IDs": {"SECRET": 1}}`),
		"a bad escape in a string": ht.Reply(200, `{"Text": "\uSECRET"}`),
	}, func(t *testing.T, handler http.HandlerFunc) {
		synctest.Test(t, func(t *testing.T) {
			s := ht.Piped(t, ht.HTTP1, handler)
			for _, c := range []*http.Client{client(s.Transport), plainOver(s.Transport)} {
				_, err := httpx.JSON[reply](c, request(within(t, time.Hour), "GET", s.URL, nil))
				wantNoSecret(t, err)
			}
		})
	})
}

// Older code asserts the type, and does not unwrap.
func TestANetworkFailureIsANetError(t *testing.T) {
	type fault struct {
		refusals int
		handler  http.HandlerFunc
		opts     []retry.Option
		timeout  bool
	}
	eachCase(t, map[string]string{"GET": "GET", "POST": "POST"}, func(t *testing.T, method string) {
		eachInBubbles(t, map[string]fault{
			"a refused dial":        {100, ht.OK, nil, false},
			"the same, not retried": {100, ht.OK, []retry.Option{retry.WithRetryIf(func(error) bool { return false })}, false},
			"the caller's deadline": {0, ht.Hang, nil, true},
			"an attempt timeout":    {0, ht.Hang, []retry.Option{retry.WithAttemptTimeout(sec)}, true},
		}, func(t *testing.T, p ht.Protocol, tt fault) {
			s := ht.Piped(t, p, tt.handler)
			s.Refuse(tt.refusals)
			_, err := send(client(s.Transport, httpx.WithRetry(tt.opts...)), request(within(t, time.Minute), method, s.URL, nil))
			inner, ok := errors.Unwrap(err).(net.Error) //nolint:errorlint // The assertion is what is tested.
			if !ok {
				t.Fatalf("the url.Error holds a %T, which is not a net.Error", errors.Unwrap(err))
			}
			tu.Equal(t, "Timeout", inner.Timeout(), tt.timeout)
		})
	})
}
