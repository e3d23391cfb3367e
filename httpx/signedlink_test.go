package httpx_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

// In each case api.test redirects to a link at cdn.test, whose reply is cut and
// which then expires. One in-memory server plays every host.
func TestADownloadWhoseSignedLinkExpires(t *testing.T) {
	const (
		hop   = "GET http://api.test/file with credentials"
		stale = "GET http://cdn.test/blob?sig=1"
		fresh = "http://cdn.test/blob?sig=2"
	)
	type expiry struct {
		method string
		status int
		rest   script
		whole  bool
		asked  []string // after the link was refused
		err    error
	}
	to := func(target string) http.HandlerFunc { return ht.Reply(303, "", "Location", target) }
	renewed, both := script{to(fresh), v1}, []string{hop, "GET " + fresh}
	eachInBubbles(t, map[string]expiry{
		"400":                   {"GET", 400, renewed, true, both, nil},
		"401":                   {"GET", 401, renewed, true, both, nil},
		"403":                   {"GET", 403, renewed, true, both, nil},
		"410":                   {"GET", 410, renewed, true, both, nil},
		"the file has changed":  {"GET", 403, script{to(fresh), v2}, false, both, httpx.ErrChanged},
		"refused a second time": {"GET", 403, script{to(fresh), ht.Reply(403, ""), to(fresh), v1}, false, both, nil},
		"another host":          {"GET", 403, script{to("http://other.test/blob"), v1}, false, []string{hop}, nil},
		"another port":          {"GET", 403, script{to("http://cdn.test:81/blob"), v1}, false, []string{hop}, nil},
		"another scheme":        {"GET", 403, script{to("https://cdn.test/blob"), v1}, false, []string{hop}, nil},
		"404 is no expiry":      {"GET", 404, renewed, false, nil, nil},
		"the hop was a POST":    {"POST", 403, renewed, false, nil, nil},
	}, func(t *testing.T, p ht.Protocol, tt expiry) {
		s := ht.Piped(t, p, slices.Concat(script{to("http://cdn.test/blob?sig=1"), cut(5000, v1), ht.Reply(tt.status, "")}, tt.rest)...)
		var asked []string
		c := client(ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			asked = append(asked, strings.TrimSpace(fmt.Sprint(req.Method, " ", req.URL, " ", req.Header.Get("Authorization"))))
			return s.Transport.RoundTrip(req)
		}))
		got, err := send(c, request(within(t, time.Hour), tt.method, "http://api.test/file", nil, "Authorization", "with credentials"))
		tu.Equal(t, "requests after the first", asked[1:], append([]string{stale, stale}, tt.asked...))
		if tt.whole || tt.err != nil {
			tu.Is(t, err, tt.err)
		}
		tu.Equal(t, "it ended well", err == nil, tt.whole)
		tu.Equal(t, "it is whole", len(got.Body) == len(original), tt.whole)
		tu.Equal(t, "every byte is right", bytes.HasPrefix(original, []byte(got.Body)), true)
	})
}

func TestADownloadWhoseHeadersAreSigned(t *testing.T) {
	type signature struct {
		name, value string
		data        []byte
	}
	eachInBubbles(t, map[string]signature{
		"a range":     {"Range", "bytes=1000-15999", original[1000:16000]},
		"a condition": {"If-None-Match", `"0"`, original},
	}, func(t *testing.T, p ht.Protocol, tt signature) {
		checking := func(next http.HandlerFunc) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get(tt.name) != tt.value {
					w.WriteHeader(http.StatusForbidden)
					return
				}
				next(w, r)
			}
		}
		download := func(rest ...http.HandlerFunc) (answer, int, error) {
			s := ht.Piped(t, p, append(script{cut(5000, v1)}, rest...)...)
			got, err := send(client(s.Transport), request(t.Context(), "GET", s.URL, nil, tt.name, tt.value))
			return got, s.Count(), err
		}
		got, requests, err := download(checking(v1), checking(cut(9000, v1)), checking(v1))
		tu.Is(t, err, nil)
		tu.Equal(t, "the right bytes, and requests", []any{got.Body == string(tt.data), requests}, []any{true, 4})
		_, _, err = download(checking(v2))
		tu.Is(t, err, httpx.ErrChanged)
		_, requests, err = download(ht.Reply(403, ""))
		tu.Equal(t, "failure and requests, if it is refused either way", []any{err != nil, requests}, []any{true, 3})
	})
}
