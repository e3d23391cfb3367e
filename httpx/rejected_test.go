package httpx_test

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestAProxysAnswerToConnectIsJudgedAsAStatus(t *testing.T) {
	for status, tries := range map[int]int{400: 1, 401: 1, 403: 1, 404: 1, 405: 1, 407: 1, 501: 1, 429: 4, 502: 4, 503: 4, 504: 4} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				for _, method := range []string{"GET", "POST"} {
					proxy := ht.Piped(t, ht.HTTP1, ht.Early(status, ""))
					proxy.Transport.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(proxy.URL) }
					_, err := send(client(proxy.Transport), request(within(t, time.Hour), method, "https://a.test", nil))
					tu.IsNot(t, err, nil, httpx.ErrOutcomeUnknown)
					tu.Equal(t, "CONNECTs for a "+method, proxy.Count(), tries)
				}
			})
		})
	}
}

func TestARequestThatHTTP2RejectsGetsOneAttemptAndIsNotSent(t *testing.T) {
	header := func(name string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set(name, "SECRET") }
	}
	eachCase(t, map[string]func(*http.Request){
		"Host":              func(r *http.Request) { r.Host = "a b" },
		"Connection":        header("Connection"),
		"Upgrade":           header("Upgrade"),
		"Transfer-Encoding": header("Transfer-Encoding"),
		"trailer":           func(r *http.Request) { r.Trailer = http.Header{"Content-Length": {"1"}} },
		"path":              func(r *http.Request) { r.URL.Opaque = "SECRET" },
		"oversized headers": func(r *http.Request) { r.Header.Set("Padding", strings.Repeat("x", 2<<20)) },
	}, func(t *testing.T, spoil func(*http.Request)) {
		eachCase(t, map[string]safeWrite{"GET": {method: "GET"}, "POST": {method: "POST"}, "keyed POST": safeWrites["keyed POST"]}, func(t *testing.T, w safeWrite) {
			synctest.Test(t, func(t *testing.T) {
				s := ht.Piped(t, ht.HTTP2, ht.OK)
				wantStatus(t, plainOver(s.Transport), get(t, s.URL), 200) // so that the server's limits are known
				req := w.to(t, s)
				spoil(req)
				n, err := attempts(t, s.Transport, req)
				tu.Equal(t, "attempts and deliveries", []int{n, s.Count() - 1}, []int{1, 0})
				tu.IsNot(t, err, httpx.ErrOutcomeUnknown)
				wantNoSecret(t, errors.Unwrap(err)) // http.Client's wrapper has the URL
			})
		})
	})
}
