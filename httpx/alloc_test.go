//go:build !race

package httpx_test

import (
	"bytes"
	"io"
	"net/http"
	"runtime"
	"testing"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestAllocations(t *testing.T) {
	reply, resp := &body{Reader: bytes.NewReader(nil)}, &http.Response{}
	next := ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		if req.Body != nil {
			_, _ = io.Copy(io.Discard, req.Body)
			req.Body.Close()
		}
		*resp = http.Response{StatusCode: 200, Body: reply}
		return resp, nil
	})
	data := make([]byte, 1<<20)
	upload := bytes.NewReader(data)
	for name, tt := range map[string]struct {
		transport *httpx.Transport
		req       *http.Request
		most      float64
	}{
		"GET":             {httpx.NewTransport(next), get(t, "http://a.test"), 7},
		"GET, no timeout": {httpx.NewTransport(next, httpx.WithStallTimeout(0)), get(t, "http://a.test"), 5},
		"PUT of 1 MiB":    {httpx.NewTransport(next), request(t.Context(), "PUT", "http://a.test", upload), 15},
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
