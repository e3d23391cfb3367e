package capacity

import (
	"math"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/latency"
)

// Latencies, as multiples of the baseline.
const (
	queued = 1.25 // there is a queue
	target = 1.5  // enough of a queue that the server is never idle
)

const (
	// cautiousGrowth follows a cut for failures, and doubles with each round.
	// Every return to the limit of a server that sheds load costs a run of failures.
	cautiousGrowth = 1.0 / 64

	// longPoll is how long a round waits for attempts that others have overtaken.
	longPoll = 10 * time.Second

	// memory is how long a healthy server's baseline and limit take to follow a change.
	memory = 30 * time.Second
)

// A round is a cohort, and what went on while it ran.
type round struct {
	latency.Cohort
	began             latency.Instant
	started, inFlight float64 // of the cohort, and the sum of those in flight as each started
	failed            float64
	first             int64
	overtaken         bool // a later attempt has been answered, so what remains is not merely queued
	full              bool // some attempt found no room
}

func (r *round) start(number int64, inFlight int) {
	if r.Has(number) {
		r.started++
		r.inFlight += float64(inFlight)
	}
}

// end notes the end of any attempt, and reports whether it ends the round.
func (r *round) end(e End, x float64, timed bool) bool {
	if !r.Has(e.Number) {
		r.overtaken = r.overtaken || e.Healthy && e.Number > r.first
		return false
	}
	if e.Failed {
		r.failed++
	}
	if timed {
		r.Add(x)
	} else {
		r.Skip()
	}
	return r.Done()
}

// stuck reports whether so much of the cohort hangs that it is no use waiting.
// It reads the clock for only one attempt in 32.
func (r *round) stuck(c clock.Clock, started int64) bool {
	if started%32 != 0 || !r.overtaken {
		return false
	}
	now := latency.Now(c)
	if r.began == 0 {
		r.began = now
	}
	return !now.Within(longPoll, r.began)
}

// A trial is the round before a series of cuts, against which they are judged.
type trial struct {
	latency.Summary
	load float64 // attempts in flight
}

func (s *Search) nextRound(now latency.Instant) {
	size := s.baseline.cohortSize()
	if s.phase != Healthy { // half a round trip's worth costs little time
		size = max(size, int64(s.limit/2))
	}
	s.round = round{Cohort: latency.NewCohort(s.started+1, size), first: s.started + 1, began: now}
}

// endRound sets the limit by what the round has shown.
func (s *Search) endRound(now latency.Instant) {
	defer s.nextRound(now)
	s.liftIfIdle(now)
	seen, enough := s.round.Summary()
	if s.baseline.begin(now, seen) || !enough {
		return
	}
	b, level, load := &s.baseline, seen.Mean, s.round.inFlight/s.round.started
	b.variance.Add(now, seen.Variance, max(b.variance.Warming(8), 1.0/8))
	switch least := b.times(level) / b.noise(seen, b.samples); {
	case s.phase == Healthy && (least < queued || least < target && !s.round.full):
		s.relax(now, seen, load)
		return
	case s.ramping && least < 1:
		return
	}
	if b.times(level) < 1 {
		b.level.Add(now, level, 0.5)
	}
	if s.phase == Healthy {
		s.phase, s.waited, s.growth, s.helped = Testing, now, 1, false
		if s.round.full && b.retract(now) {
			s.phase = Overloaded
		}
	}
	s.steer(now, seen, load)
}

// relax follows a healthy server.
func (s *Search) relax(now latency.Instant, seen latency.Summary, load float64) {
	b := &s.baseline
	weight := b.level.ByTime(now, memory, 0.25)
	if !s.round.full {
		// Room that one burst proved must not let a later overload in whole.
		s.limit += (firstLimit + 2*load - s.limit) * weight
		s.limit = max(s.limit, firstLimit+2*load)
	}
	if b.samples < settled {
		b.samples += seen.N
		weight = max(weight, seen.N/b.samples)
	}
	b.level.Add(now, seen.Mean, weight)
}

// steer moves the limit toward the target latency, and judges the cuts so far.
func (s *Search) steer(now latency.Instant, seen latency.Summary, load float64) {
	times, change := s.baseline.times(seen.Mean), math.Exp(seen.Mean-s.trial.Mean)
	proving := s.phase == Testing && !s.helped
	if s.trial.load > 0 && (load <= 0.55*s.trial.load || s.limit <= leastLimit) {
		switch {
		case times < queued || change*s.baseline.noise(seen, s.trial.N) < 1/math.Sqrt2:
			s.helped, proving = true, false
		case change > 1/math.Sqrt2 && change < math.Sqrt2 && (proving || times > target) && s.mayAdopt(now):
			s.adopt(now, seen.Mean)
			return
		}
		s.trial = trial{}
	}
	if !proving && times > queued && s.round.full {
		s.phase = Overloaded
	}

	if !proving && times <= target {
		if s.round.full {
			s.limit *= min(target/times, 1+s.growth)
			s.growth = min(2*s.growth, 1)
		}
		s.trial, s.ramping = trial{}, times < queued && (s.ramping || s.phase == Testing)
		return
	}
	if s.trial.load == 0 {
		s.trial = trial{seen, load}
	}
	factor := max(target/times, 0.5)
	if proving {
		factor = 0.5
	}
	s.limit, s.ramping = max(min(s.limit, load)*factor, leastLimit), false
}

// mayAdopt reports whether a cut that changed nothing can be believed. It cannot
// while timeouts cap the latency, or while other clients may still be cutting.
func (s *Search) mayAdopt(now latency.Instant) bool {
	return s.round.failed*4 < s.round.started && !now.Within(max(10*time.Second, s.TestTime()/2), s.baseline.doubted)
}

// adopt undoes cuts that changed nothing: the server is slower at any load.
func (s *Search) adopt(now latency.Instant, level float64) {
	s.baseline.adopt(now, level)
	if s.limit, s.trial = max(s.trial.load, leastLimit), (trial{}); s.phase == Testing {
		s.lift(s.limit)
	}
}
