package httpx_test

import (
	"net/http"
	"testing"
	"time"

	ht "github.com/retrykit/retrykit/httpx/httpxtest"
)

func TestAPostOutlastsASpellOfRefusedStreams(t *testing.T) {
	asAPlainClient(t, func(t *testing.T, over func(http.RoundTripper) *http.Client) {
		began, refuse := time.Now(), ht.Late(ms, resetting(7))
		s := ht.Piped(t, ht.HTTP2, func(w http.ResponseWriter, r *http.Request) {
			if time.Since(began) < 14*sec {
				refuse(w, r)
			} else {
				ht.OK(w, r)
			}
		})
		wantStatus(t, over(ht.RoundTripFunc(s.Transport.RoundTrip)), request(t.Context(), "POST", s.URL, replayableContent()), 200)
	})
}
