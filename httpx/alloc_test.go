//go:build !race

package httpx_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func TestAllocations(t *testing.T) {
	reply, resp := &body{Reader: bytes.NewReader(nil)}, &http.Response{}
	next := ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		if req.Body != nil {
			_, _ = io.Copy(io.Discard, req.Body)
			req.Body.Close()
		}
		*resp = http.Response{StatusCode: 200, Body: reply}
		if req.URL.Path == "/sized" {
			resp.ContentLength = 2
		}
		return resp, nil
	})
	data := make([]byte, 1<<20)
	upload := bytes.NewReader(data)
	for name, tt := range map[string]struct {
		transport *httpx.Transport
		req       *http.Request
		most      float64
	}{
		"GET":               {httpx.NewTransport(next), get(t, "http://a.test"), 5},
		"GET with a length": {httpx.NewTransport(next), get(t, "http://a.test/sized"), 6},
		"GET, with layers": {httpx.NewTransport(next, httpx.WithResendOn(429), httpx.When(pathIs("/other"), httpx.WithIdempotent()),
			httpx.When(pathIs(""), upTo(2), httpx.When(pathIs(""), httpx.WithHostPolicies(nil)))), get(t, "http://a.test"), 5},
		"GET, no timeout": {httpx.NewTransport(next, httpx.WithStallTimeout(0)), get(t, "http://a.test"), 4},
		"PUT of 1 MiB":    {httpx.NewTransport(next), request(t.Context(), "PUT", "http://a.test", upload), 10},
	} {
		const runs = 100
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		tu.Between(t, name, testing.AllocsPerRun(runs, func() {
			upload.Reset(data)
			resp, err := tt.transport.RoundTrip(tt.req)
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
		}), 0, tt.most)
		runtime.ReadMemStats(&after)
		tu.Between(t, name+", in bytes", int(after.TotalAlloc-before.TotalAlloc)/runs, 0, 4<<10)
	}
}

func TestWhatLayersAddToASuccess(t *testing.T) {
	allocs := func(f func()) float64 { return testing.AllocsPerRun(100, f) }
	req, scope := get(t, "http://a.test"), retry.NewScope(t.Context())
	c := client(mock(200))
	through := func(do func(*http.Client, *http.Request) (*http.Response, error), req *http.Request) float64 {
		return allocs(func() {
			resp, err := do(c, req)
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
		})
	}
	usual := through((*http.Client).Do, req)
	tu.Equal(t, "in a Scope", through((*http.Client).Do, req.WithContext(scope)), usual)
	tu.Equal(t, "through Do, which needs a context", through(httpx.Do, req), usual+1)

	nothing, w := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), httptest.NewRecorder()
	for _, h := range []http.Handler{httpx.NewHandler(nothing), httpx.NewHandler(nothing, policy.NewBulkhead(1), policy.NewBreaker())} {
		tu.Equal(t, "through a handler, which needs one too", allocs(func() { h.ServeHTTP(w, req) }), 1)
	}
}
