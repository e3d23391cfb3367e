package httpx_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestAPostThatATLSProxyRefusesWasNotSent(t *testing.T) {
	proxy := httptest.NewTLSServer(ht.Reply(502, ""))
	defer proxy.Close()
	transport := proxy.Client().Transport.(*http.Transport)
	transport.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(proxy.URL) }
	_, err := send(client(transport, instant()), request(t.Context(), "POST", proxy.URL, replayableContent()))
	tu.IsNot(t, err, httpx.ErrOutcomeUnknown)
}

func TestAPostThatTimesOutInTheQueueForAConnectionWasNotSent(t *testing.T) {
	s := httptest.NewTLSServer(ht.CutAfter(1, ht.OK, ht.Hang))
	defer s.Close()
	transport := s.Client().Transport.(*http.Transport)
	transport.MaxConnsPerHost = 1
	c := client(transport)
	busy, err := c.Do(get(t, s.URL))
	tu.Is(t, err, nil)
	defer busy.Body.Close()
	_, err = send(c, request(within(t, 20*ms), "POST", s.URL, replayableContent()))
	tu.IsNot(t, err, httpx.ErrOutcomeUnknown)
}
