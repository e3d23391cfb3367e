package outage

import (
	"math"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

const gatewayTimeout = 500 * ms

// A server is the scenario's host, as an http.RoundTripper.
type server struct {
	*Scenario
	start time.Time

	mu       sync.Mutex
	rand     *rand.Rand
	arrivals []time.Duration
	allowed  map[time.Duration]int // by second, under a quota
	free     time.Duration         // when the queue will be empty
}

func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	status, latency := s.serve(req.URL.Path == "/slow")
	select {
	case <-time.After(latency):
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	resp := &http.Response{StatusCode: status, Body: http.NoBody, Request: req}
	if status == http.StatusTooManyRequests {
		resp.Header = http.Header{"Retry-After": {"1"}}
	}
	return resp, nil
}

func (s *server) serve(slow bool) (status int, latency time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Since(s.start)
	s.arrivals = append(s.arrivals, now)

	median := s.Median
	if slow && s.Slow > 0 {
		median = s.Slow
	} else if s.Risen > 0 && now >= s.RisesAt {
		median = s.Risen
	}
	latency = time.Duration(float64(median) * math.Exp(0.5*s.rand.NormFloat64()))
	if s.Stragglers > 0 && s.rand.Float64() < s.Stragglers {
		latency *= 50
	}

	if s.during(now) && s.rand.Float64() < s.Fails {
		if s.FailFast {
			latency = ms
		}
		return http.StatusServiceUnavailable, latency
	}
	if second := now.Truncate(time.Second); s.Quota > 0 {
		if s.allowed[second]++; s.allowed[second] > s.Quota {
			return http.StatusTooManyRequests, latency
		}
	}
	if s.Capacity > 0 {
		s.free = max(s.free, now) + time.Duration(float64(time.Second)/s.Capacity)
		if latency += s.free - now; latency > gatewayTimeout {
			return http.StatusGatewayTimeout, gatewayTimeout
		}
	}
	return http.StatusOK, latency
}
