package outage

import (
	"math/rand/v2"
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
	host := &server{Scenario: &s, start: time.Now(), rand: rand.New(rand.NewPCG(seed, 2))}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		status, latency := host.serve(false)
		time.Sleep(latency)
		w.WriteHeader(status)
	}))
	defer listener.Close()
	sockets := &http.Transport{MaxIdleConnsPerHost: 500, MaxConnsPerHost: 500}
	defer sockets.CloseIdleConnections()
	transport := Default.New(sockets, sharedRand(seed))

	run := &Run{Scenario: s, Calls: arrivals(&s, rand.New(rand.NewPCG(seed, 1)))}
	run.play(host, func(int) bool { return get(transport, listener.URL) })
	f := run.Figures()
	t.Logf("saved %.1f%%, load %.2f", f.Saved, f.Load)
	if f.Saved < 99 || f.Load > 1.10 {
		t.Errorf("saved %.1f%%, load %.2f; want ≥ 99, ≤ 1.10", f.Saved, f.Load)
	}
}
