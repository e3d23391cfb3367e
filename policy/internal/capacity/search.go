// Package capacity searches for the number of attempts at once that a server
// can take. It only does the sums: its caller counts attempts and holds them back.
//
// The search goes in rounds. A round times a cohort of attempts, compares their
// latency with the baseline, which is that of the server with no queue, and
// sets the limit for the next round. Failures cut the limit at any time.
package capacity

import (
	"math"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/latency"
)

// A Phase is what is known of the server.
type Phase uint8

// The phases of a search.
const (
	Healthy    Phase = iota // it has shown no overload
	Testing                 // latency has risen, and a cut will show whether load is the cause
	Overloaded              // more attempts would only queue or fail
)

const (
	// firstLimit keeps ten clients that start together from sending thousands
	// of requests to a server whose failures take seconds to come back.
	firstLimit = 20

	// leastLimit lets one attempt hang without stopping all the others.
	leastLimit = 2

	// rampGain is what each quick answer adds to the limit while attempts wait,
	// so that a burst of 1,000 is through in five round trips.
	rampGain = 2

	// failureRun failures in a row cut the limit. A server that fails 30% of
	// attempts at any load has such a run once in 200,000.
	failureRun = 10

	// idleLift without a waiter ends an overload.
	idleLift = 2 * time.Second
)

// A Search is the state of one search. It is not safe for concurrent use.
type Search struct {
	phase   Phase
	limit   float64
	ramping bool    // each quick answer raises the limit
	growth  float64 // the most that the next round may add, as a share of the limit

	started  int64
	round    round
	baseline baseline
	recent   latency.Mean // of the latest answers, as they come
	trial    trial
	helped   bool // a cut has lowered latency since the server was last healthy

	hung     hung
	failures int             // in a row
	waited   latency.Instant // when attempts were last known to wait
}

// NewSearch returns a search that has seen nothing.
func NewSearch() Search {
	s := Search{limit: firstLimit, ramping: true}
	s.nextRound(0)
	return s
}

// Limit returns how many attempts may be in flight.
func (s *Search) Limit() int { return int(s.limit) + s.hung.count }

// Phase returns what is known of the server.
func (s *Search) Phase() Phase { return s.phase }

// TestTime returns about how long the present test for overload may take.
func (s *Search) TestTime() time.Duration { return 20 * latency.Exp(s.recent.Value()) }

// Usual returns the latency of the server with no queue, or 0 if it is not known.
func (s *Search) Usual() time.Duration {
	if !s.baseline.known() {
		return 0
	}
	return latency.Exp(s.baseline.level.Value())
}

// Full notes that an attempt has found no room.
func (s *Search) Full(c clock.Clock, inFlight int) {
	now := latency.Now(c)
	s.liftIfIdle(now)
	s.waited, s.round.full = now, true
	if s.phase != Healthy && s.hung.full(now, max(idleLift, s.TestTime()/2), inFlight, s.started) {
		s.limit = max(s.limit/2, leastLimit) // it may be the server that hangs
	}
}

// Start notes an attempt that brings those in flight to the given count, and
// returns its number, which is above 0.
func (s *Search) Start(c clock.Clock, inFlight int) int64 {
	inFlight -= s.hung.count
	if s.round.stuck(c, s.started) {
		s.endRound(latency.Now(c))
	}
	if s.phase == Healthy {
		s.limit = max(s.limit, float64(inFlight))
	}
	s.started++
	s.round.start(s.started, inFlight)
	return s.started
}

// An End is how an attempt ended. One that was cancelled is neither healthy
// nor failed.
type End struct {
	Number          int64
	Took            time.Duration
	Healthy, Failed bool
}

// End notes the end of one of the attempts in flight.
func (s *Search) End(c clock.Clock, e End, inFlight int, waiters bool) {
	inFlight -= s.hung.count
	s.hung.end(e.Number)
	if waiters {
		s.waited, s.round.full = latency.Now(c), true
	}
	x := latency.Log(e.Took)
	// An attempt with no answer took at least this long, which says something
	// only if that is slow.
	timed := e.Healthy || s.baseline.known() && s.baseline.times(x) > queued
	if timed {
		s.recent.Add(0, x, max(s.recent.Warming(8), 1.0/8))
	}
	switch {
	case e.Healthy:
		s.failures = 0
		if s.ramping && waiters && (!s.baseline.known() || s.baseline.times(s.recent.Value()) < queued) {
			s.limit += rampGain
		}
	case e.Failed:
		if s.failures++; s.failures%failureRun == 0 {
			s.cutForFailures(latency.Now(c), inFlight, e.Took >= s.Usual()/2)
		}
	}
	if s.round.end(e, x, timed) {
		s.endRound(latency.Now(c))
	}
}

// cutForFailures answers a run of failures, from a server that sheds load or
// whose queue outlasts a timeout. Slow failures took up its time, and are cut harder.
func (s *Search) cutForFailures(now latency.Instant, inFlight int, slow bool) {
	seen, _ := s.round.Summary()
	s.baseline.begin(now, seen)
	s.baseline.retract(now)
	s.baseline.doubted = now
	factor := 0.8
	if slow || s.failures > failureRun {
		factor = 0.5
	}
	// Failures that go on at the least limit are an outage, which says nothing
	// of capacity, so the first answers ramp up again.
	s.ramping, s.growth = false, cautiousGrowth
	if s.failures > failureRun && s.limit == leastLimit {
		s.ramping, s.growth = true, 1
	}
	s.limit = max(min(s.limit, float64(inFlight))*factor, leastLimit)
	s.phase, s.trial, s.waited = Overloaded, trial{}, now
	s.nextRound(now)
}

func (s *Search) liftIfIdle(now latency.Instant) {
	if s.phase != Healthy && !now.Within(max(idleLift, s.TestTime()/4), s.waited) {
		s.lift(s.limit)
	}
}

func (s *Search) lift(limit float64) {
	s.phase, s.ramping, s.trial, s.limit = Healthy, true, trial{}, math.Max(limit, firstLimit)
}
