package outage

import (
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

const gatewayTimeout = 500 * ms

// A Server is a scenario's host, as an http.RoundTripper.
type Server struct {
	Scenario
	start time.Time

	mu       sync.Mutex
	rand     *rand.Rand
	record   Record
	strayed  map[string]bool // by query, the calls that have met their one 503
	quota    perSecond
	shedding shedding
	free     time.Duration // when the queue will be empty
	inFlight int
	upAt     time.Duration // when the latest crash ends
}

// A Record is what a server saw.
type Record struct {
	Requests []time.Duration // when each arrived
	Peak     int             // the most requests in flight since the fault ended
	Crashes  int             // after the fault
}

// NewServer returns a server whose scenario starts now.
func NewServer(s Scenario, seed uint64) *Server {
	return &Server{Scenario: s, start: time.Now(), rand: rand.New(rand.NewPCG(seed, 2)), strayed: map[string]bool{}}
}

// Record returns what the server has seen so far.
func (s *Server) Record() Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}

// RoundTrip implements http.RoundTripper.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	route, _, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), "/")
	status, latency := s.arrive(route, req.URL.RawQuery)
	defer s.leave()
	select {
	case <-time.After(latency):
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	resp := &http.Response{StatusCode: status, Body: http.NoBody, Request: req}
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable && s.Hint {
		resp.Header = http.Header{"Retry-After": {"1"}}
	}
	return resp, nil
}

// arrive decides the answer to a request.
func (s *Server) arrive(route, call string) (status int, latency time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Since(s.start)
	s.record.Requests = append(s.record.Requests, now)
	if s.inFlight++; now >= max(s.Before+s.Fault, s.upAt) {
		s.record.Peak = max(s.record.Peak, s.inFlight)
		if s.CrashesAt > 0 && s.inFlight >= s.CrashesAt {
			s.record.Crashes++
			s.upAt = now + s.Fault
		}
	}

	status, latency = s.status(now, route, call), s.latency(now, route)
	switch {
	case status != http.StatusOK && s.FailsAfter > 0:
		latency = s.FailsAfter
	case status == http.StatusOK && s.Capacity > 0:
		s.free = max(s.free, now) + time.Duration(float64(time.Second)/s.Capacity)
		if latency += s.free - now; latency > gatewayTimeout {
			return http.StatusGatewayTimeout, gatewayTimeout
		}
	}
	return status, latency
}

func (s *Server) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
}

func (s *Server) status(now time.Duration, route, call string) int {
	switch {
	case now < s.upAt:
		return http.StatusServiceUnavailable
	case s.Quota > 0 && s.quota.count(now) > float64(s.Quota):
		return http.StatusTooManyRequests
	case !s.during(now):
		return http.StatusOK
	case route == brokenRoute:
		return http.StatusInternalServerError
	case route == strayRoute && !s.strayed[call]:
		s.strayed[call] = true
		return http.StatusServiceUnavailable
	case s.Sheds > 0 && s.shedding.refuses(s.Shedder, s.Sheds, now, s.rand),
		s.rand.Float64() < s.Fails && (route == slowRoute || !s.OnlySlow):
		return http.StatusServiceUnavailable
	}
	return http.StatusOK
}

func (s *Server) latency(now time.Duration, route string) time.Duration {
	median := s.Median
	if route == slowRoute {
		median = s.Slow
	} else if s.Risen > 0 && now >= s.RisesAt {
		median = s.Risen
	}
	latency := time.Duration(float64(median) * math.Exp(0.5*s.rand.NormFloat64()))
	if s.Stragglers > 0 && s.rand.Float64() < s.Stragglers {
		latency *= 50
	}
	return latency
}

// perSecond counts the requests of the current second.
type perSecond struct {
	second time.Duration
	n      float64
}

func (p *perSecond) count(now time.Duration) float64 {
	if second := now.Truncate(time.Second); second != p.second {
		*p = perSecond{second: second}
	}
	p.n++
	return p.n
}

// shedding is the state of a [Shedder].
type shedding struct {
	perSecond
	level float64 // what the bucket lacks, or the average rate
	at    time.Duration
}

func (s *shedding) refuses(by Shedder, limit float64, now time.Duration, rand *rand.Rand) bool {
	elapsed := (now - s.at).Seconds()
	s.at = now
	switch by {
	case BySecond:
		return s.count(now) > limit
	case ByAverage:
		s.level = s.level*math.Exp(-elapsed) + 1
		return rand.Float64() > limit/s.level
	}
	if s.level = max(s.level-elapsed*limit, 0); s.level+1 > limit/10 {
		return true
	}
	s.level++
	return false
}
