package main

import (
	"errors"
	"net/http"
	"sync"
	"time"
)

const (
	latency = 20 * time.Millisecond
	quota   = 30 // requests, after which limited.test bans the client
	ban     = time.Second
)

// A web is the three hosts, as an http.RoundTripper.
type web struct {
	mu               sync.Mutex
	requests         map[string]int
	used             int // of the quota
	bannedAt         time.Time
	bans, violations int
}

func newWeb() *web { return &web{requests: map[string]int{}} }

func (w *web) RoundTrip(req *http.Request) (*http.Response, error) {
	status := w.serve(req.URL.Host)
	time.Sleep(latency)
	resp := &http.Response{StatusCode: status, Body: http.NoBody}
	switch status {
	case 0:
		return nil, errors.New("connection refused")
	case http.StatusTooManyRequests:
		resp.Header = http.Header{"Retry-After": {"1"}}
	}
	return resp, nil
}

func (w *web) serve(host string) (status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests[host]++
	switch since := time.Since(w.bannedAt); {
	case host == "healthy.test":
		return http.StatusOK
	case host == "dead.test":
		return 0
	case since < ban:
		if since > latency+latency/10 { // the client has had the first 429
			w.violations++
		}
		return http.StatusTooManyRequests
	case w.used == quota:
		w.used, w.bannedAt = 0, time.Now()
		w.bans++
		return http.StatusTooManyRequests
	}
	w.used++
	return http.StatusOK
}
