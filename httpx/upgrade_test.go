package httpx_test

import (
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

// A server refuses a handshake that also says "Connection: close".
func TestARetriedUpgradeDoesNotAskToClose(t *testing.T) {
	for _, fault := range (script{ht.Hang, ht.Unavailable}) {
		for _, wrapped := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				s := ht.Piped(t, ht.HTTP1, fault, ht.OK)
				var next http.RoundTripper = s.Transport
				if wrapped {
					next = ht.RoundTripFunc(s.Transport.RoundTrip)
				}
				req := request(t.Context(), "GET", s.URL, nil, "Connection", "Upgrade", "Upgrade", "echo")
				want(t, client(next, every(sec), httpx.WithStallTimeout(sec)), req, answer{200, 2, "ok"})
				for _, r := range s.Requests() {
					tu.Equal(t, "Connection", r.Header["Connection"], []string{"Upgrade"})
				}
			})
		}
	}
}
