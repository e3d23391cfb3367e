package httpx_test

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// net/http gives these errors no type, so each is provoked for real.
func TestAnExchangeThatNetHTTPRejectsGetsOneAttempt(t *testing.T) {
	for name, tt := range map[string]struct {
		protocol ht.Protocol
		proxied  bool
		spoil    func(*http.Request)
	}{
		"a bad trailer":           {protocol: ht.HTTP1, spoil: func(r *http.Request) { r.Trailer = http.Header{"a b": nil} }},
		"a bad method":            {protocol: ht.HTTP1, spoil: func(r *http.Request) { r.Method = "A B" }},
		"no header map":           {protocol: ht.HTTP1, spoil: func(r *http.Request) { r.Header = nil }},
		"a bad Host, to a proxy":  {protocol: ht.HTTP1, proxied: true, spoil: func(r *http.Request) { r.Host = "a b" }},
		"a length and no body":    {protocol: ht.HTTP1, spoil: func(r *http.Request) { r.Body, r.GetBody = nil, nil }},
		"a body too short":        {protocol: ht.HTTP1, spoil: func(r *http.Request) { r.ContentLength++ }},
		"a control character":     {protocol: ht.HTTP1, spoil: func(r *http.Request) { r.URL.RawQuery = "\x01" }},
		"a body too long":         {protocol: ht.HTTP2, spoil: func(r *http.Request) { r.ContentLength-- }},
		"huge request headers":    {protocol: ht.HTTP2, spoil: func(r *http.Request) { r.Header.Set("Padding", strings.Repeat("x", 2<<20)) }},
		"a path with no slash":    {protocol: ht.HTTP2, spoil: func(r *http.Request) { r.URL.Opaque = "path" }},
		"huge headers in a reply": {protocol: ht.HTTP2, spoil: func(r *http.Request) { r.URL.Path = "/padded" }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := ht.Piped(t, tt.protocol, func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/padded" {
						w.Header()["Padding"] = strings.Fields(strings.Repeat("x ", 100))
					}
					ht.OK(w, r)
				})
				s.Transport.MaxResponseHeaderBytes = 1000
				if tt.proxied {
					s.Transport.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(s.URL) }
				}
				var last retry.Event
				c := client(s.Transport, every(sec), httpx.WithRetry(retry.WithObserver(func(_ context.Context, e retry.Event) { last = e })))
				want(t, c, get(t, s.URL), answer{200, 1, "ok"}) // the client learns the server's limits
				req := request(t.Context(), "PUT", s.URL, strings.NewReader("data"))
				tt.spoil(req)
				_, err := c.Transport.RoundTrip(req)
				tu.IsNot(t, err, nil, retry.ErrExhausted, httpx.ErrOutcomeUnknown)
				tu.Equal(t, "attempts", last.Attempt, 1)
			})
		})
	}
}
