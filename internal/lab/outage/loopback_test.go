package outage

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// The blip again, on real sockets and the real clock.
func TestBlipOverLoopback(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 5 s of real time")
	}
	s := Blip
	s.Before, s.After = time.Second, 2*time.Second
	host := NewServer(s, seed)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if resp, err := host.RoundTrip(req); err == nil {
			w.WriteHeader(resp.StatusCode)
		}
	}))
	defer listener.Close()
	sockets := &http.Transport{MaxIdleConnsPerHost: 500, MaxConnsPerHost: 500}
	defer sockets.CloseIdleConnections()
	transport := Default.New(sockets, sharedRand(seed))

	run := &Run{Scenario: s, Calls: Play(s, seed, listener.URL, transport), Record: host.Record()}
	f := run.Figures()
	t.Logf("saved %.1f%%, load %.2f", f.Saved, f.Load)
	if f.Saved < 99 || f.Load > 1.10 {
		t.Errorf("saved %.1f%%, load %.2f; want ≥ 99, ≤ 1.10", f.Saved, f.Load)
	}
}
