package latency

import (
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/clock"
)

const (
	// interval is the least time between two timed attempts. If all were timed,
	// the slowest replies to a batch would come last and look like a queue.
	interval = 2 * time.Millisecond

	// crowd is how many attempts in one interval make a sampler busy. Only one
	// in crowd then reads the clock, which costs more than the rest of a
	// healthy call in a tight loop.
	crowd = 128
)

// A Sampler chooses attempts to time as they start: at most one in 2 ms. It
// takes no lock, and under heavy traffic it seldom reads the clock or writes to
// shared memory. The zero value is ready, and is safe for concurrent use.
type Sampler struct {
	picked atomic.Int64 // the Instant of the latest pick
	seen   atomic.Int32 // attempts since then; an estimate while busy
	busy   atomic.Bool
}

// Pick is called as each attempt starts. It returns the present instant if the
// attempt is to be timed, and otherwise 0.
func (s *Sampler) Pick(c clock.Clock) Instant {
	stands := int32(1) // for this many attempts
	if s.busy.Load() {
		if rand.Uint32()%crowd != 0 {
			return 0
		}
		stands = crowd
	}
	last := Instant(s.picked.Load())
	now := Now(c)
	if now.Within(interval, last) || !s.picked.CompareAndSwap(int64(last), int64(now)) {
		// The count stops well short of overflow, even on a clock that stands still.
		if s.seen.Load() < 1<<30 && s.seen.Add(stands) >= crowd && stands == 1 {
			s.busy.Store(true)
		}
		return 0
	}
	seen := s.seen.Swap(0) + stands
	if last != 0 && now.Sub(last).Abs()/time.Duration(seen) > interval/crowd {
		s.Attend()
	}
	return now
}

// Attend makes the sampler look at every attempt again. After a burst it would
// otherwise pass over about 128 attempts, however slowly they came, so call it
// when samples are about to matter, as after a failure.
func (s *Sampler) Attend() {
	if s.busy.Load() {
		s.busy.Store(false)
	}
}
