package httpx_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestACopyOfTheDefaultTransportSpeaksTheProtocolThatItOffers(t *testing.T) {
	s := httptest.NewUnstartedServer(http.HandlerFunc(ht.OK))
	s.EnableHTTP2 = true
	s.StartTLS()
	defer s.Close()
	source := &http.Transport{}
	source.CloseIdleConnections() // sets up HTTP/2, as its first request would
	source.TLSClientConfig.RootCAs = s.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	setDefaultTransport(t, source)
	eachCase(t, map[string]*http.Client{"plain": {}, "ours": httpx.NewClient(instant())}, func(t *testing.T, c *http.Client) {
		defer c.CloseIdleConnections()
		wantStatus(t, c, get(t, s.URL), 200)
	})
}

func TestALayerAroundUsInTheDefaultTransportRunsOnce(t *testing.T) {
	s := ht.Loopback(t, ht.HTTP1, ht.OK)
	ours := httpx.NewTransport(nil)
	defer ours.CloseIdleConnections()
	setDefaultTransport(t, ht.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		req.URL.Path = "/v1" + req.URL.Path
		return ours.RoundTrip(req)
	}))
	wantStatus(t, &http.Client{}, get(t, s.URL+"/users"), 200)
	tu.Equal(t, "path", s.Requests()[0].URI, "/v1/users")
}
