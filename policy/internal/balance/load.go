// Package balance keeps what a pool knows of each member: its [Load] and its
// [Health]. Nothing here is safe for concurrent use.
package balance

import (
	"time"

	"github.com/retrykit/retrykit/internal/latency"
)

const (
	// fade is how long a member goes unused before its latency is forgotten, so
	// that one that was slow is tried again.
	fade = 10 * time.Second

	// least is added to each latency, so that members that answer at once are
	// still told apart by their attempts in flight.
	least = time.Millisecond
)

// A Load is a member's attempts in flight, and how long they tend to take. The
// zero value is a member that has not been used.
type Load struct {
	latency  latency.Mean
	inFlight int
	ended    latency.Instant // when an attempt last did

	// The attempts in flight form a ring through flights[0], oldest first. The
	// slice is as long as the most that were ever in flight at once.
	flights []flight
	free    int32 // the first of a chain of unused flights, or 0
}

type flight struct {
	began      latency.Instant
	prev, next int32
}

// InFlight returns the number of attempts that have started and not ended.
func (l *Load) InFlight() int { return l.inFlight }

// Start notes a new attempt, and returns the slot to give to End.
func (l *Load) Start(now latency.Instant) (slot int32) {
	if l.flights == nil {
		l.flights = make([]flight, 1, 4)
	}
	if slot = l.free; slot != 0 {
		l.free = l.flights[slot].next
	} else {
		slot, l.flights = int32(len(l.flights)), append(l.flights, flight{})
	}
	newest := l.flights[0].prev
	l.flights[slot] = flight{began: now, prev: newest}
	l.flights[newest].next, l.flights[0].prev = slot, slot
	l.inFlight++
	return slot
}

// End notes the end of an attempt.
func (l *Load) End(slot int32, now latency.Instant) {
	l.ended = now
	f := &l.flights[slot]
	l.flights[f.prev].next, l.flights[f.next].prev = f.next, f.prev
	f.next, l.free = l.free, slot
	l.inFlight--
}

// Waited reports whether an attempt started over a second before the latest ended.
func (l *Load) Waited(slot int32) bool {
	return l.ended != 0 && l.ended.Sub(l.flights[slot].began) > time.Second
}

// Dwarfs reports whether l has over twice as much in flight as other, both in
// attempts and in the time that they should take.
func (l *Load) Dwarfs(other *Load) bool {
	n, twice := float64(l.inFlight), 2*float64(other.inFlight+1)
	return n > twice && n*l.latency.Value() > twice*other.latency.Value()
}

// Time records how long an attempt took. The latency jumps to a slower one,
// and eases toward a quicker one only if that was answered: a member must not
// attract attempts by failing fast.
func (l *Load) Time(now latency.Instant, took time.Duration, answered bool) {
	switch x := float64(took); {
	case x > l.latency.Value():
		l.latency.Add(now, x, 1)
	case answered:
		l.latency.Add(now, max(x, 0.75*l.faded(now)+0.25*x), 1)
	}
}

// faded returns what is left of the latency, since its last sample.
func (l *Load) faded(now latency.Instant) float64 {
	return l.latency.Value() * (1 - l.latency.ByTime(now, fade, 1))
}

// Cost says how long a new attempt can expect to take, in no unit. typical
// stands in for the latency of a member that has not answered yet.
func (l *Load) Cost(now latency.Instant, typical time.Duration) float64 {
	if l.inFlight == 0 {
		return l.faded(now) + float64(least)
	}
	usual := l.latency.Value()
	if l.latency.Samples() == 0 {
		usual = float64(typical)
	}
	usual += float64(least)
	// A member that has stopped answering gives no sample, but its attempts age.
	// The age counts up to four times over, since each write sent there is lost.
	if age := float64(now.Sub(l.flights[l.flights[0].next].began)); age > usual {
		usual = age * min(age/usual, 4)
	}
	return usual * float64(l.inFlight+1)
}
