package policy

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/latency"
)

const (
	// choices is how many ready members are compared, so that choosing costs
	// the same in a pool of any size.
	choices = 3

	// draws is how many members are drawn at random to find them. Only if none
	// is ready is every member looked at.
	draws = 16

	// margin is what a member must save to be preferred, so that members of
	// about the same speed share the calls of a single caller.
	margin = 0.9
)

var errNowhereElse = fmt.Errorf("%w: no other member of the pool would take it", ErrSkip)

// A Route is one call's way through a [Pool]: it remembers the members that the
// call has tried. It is for writing a retry.Adapter, and is safe for concurrent use.
type Route[E comparable] struct {
	pool      *Pool[E]
	visits    visits
	preferred *member
	hurried   bool // Elsewhere has waived the wait before the next attempt
}

// Route returns the route of a new call. It must not be copied once used.
func (p *Pool[E]) Route() Route[E] { return Route[E]{pool: p} }

// Prefer makes the call's first choice the given member, if it is in the pool
// and is not set aside. Call it before Next.
func (r *Route[E]) Prefer(value E) {
	roster := &r.pool.roster
	roster.mu.Lock()
	defer roster.mu.Unlock()
	if i := slices.Index(r.pool.values, value); i >= 0 {
		r.preferred = roster.members[i]
	}
}

// Next chooses the member for an attempt, and returns the policies through
// which the attempt must pass. If one of those refuses, call Next again with the
// refusal: it returns another member, or the refusal once all have refused.
// If a retry that did not wait is left with only members that the call has tried,
// the error matches [ErrSkip], so that it waits after all.
func (r *Route[E]) Next(a Attempt, refusal error) (E, []Policy, error) {
	pick := pick{roster: &r.pool.roster, now: latency.Now(a.Clock), number: max(a.Number, 1), again: a.Kind != First, best: -1}
	random := a.Rand()
	pick.mu.Lock()
	defer pick.mu.Unlock()
	if refusal == nil {
		refusal = ErrNoMembers
		r.visits.restart(pick.number)
	}
	if r.preferred != nil {
		if i := slices.Index(pick.members, r.preferred); i >= 0 {
			pick.consider(&r.visits, i)
		}
		r.preferred = nil
	}
	if pick.fresh == 0 {
		pick.search(&r.visits, random)
	}
	if pick.best < 0 {
		var none E
		return none, nil, refusal
	}
	m := pick.members[pick.best]
	if r.hurried && a.Kind == Retry && r.visits.latest(m) != 0 {
		var none E
		r.hurried = false
		return none, nil, errNowhereElse
	}
	m.chosen = pick.now
	r.visits.mark(m, pick.number)
	return r.pool.values[pick.best], m.policies, nil
}

// Elsewhere reports whether a member that the call has not tried is ready, so
// that a retry need not wait.
func (r *Route[E]) Elsewhere(c clock.Clock) bool {
	now, roster := latency.Now(c), &r.pool.roster
	roster.mu.Lock()
	defer roster.mu.Unlock()
	r.hurried = slices.ContainsFunc(roster.members, func(m *member) bool { return m.health.Ready(now) && r.visits.latest(m) == 0 })
	return r.hurried
}

// A standing ranks a member for one attempt, the best first.
type standing uint8

const (
	fresh   standing = iota // ready, and the call has not tried it
	shaky                   // the same, but it has failed lately: a risk for first attempts to take
	doubted                 // not tried; set aside, perhaps for a stray failure
	tried                   // ready or doubted, but the call has tried it
	down                    // it has failed a probe too
)

// A pick is the search for one attempt's member, under the roster's lock. It
// does not hold the call's visits, which would then escape to the heap.
type pick struct {
	*roster
	now    latency.Instant
	number int
	again  bool // the attempt is a retry or a copy

	fresh    int // members seen of that standing
	best     int // an index in members, or -1
	standing standing
	cost     float64
}

func (p *pick) search(v *visits, random float64) {
	n := len(p.members)
	if n > choices && !p.inOrder {
		var source rand.PCG
		source.Seed(uint64(random*(1<<53)), p.turns)
		for i := 0; i < draws && p.fresh < choices; i++ {
			p.consider(v, int(source.Uint64()>>32*uint64(n)>>32))
		}
		if p.fresh > 0 {
			return
		}
	}
	first, enough := min(max(int(random*float64(n)), 0), n), choices // whatever retry.WithRand gives
	if p.inOrder {
		first, enough = 0, 1
	}
	for i := 0; i < n && p.fresh < enough; i++ {
		p.consider(v, (first+i)%n)
	}
}

func (p *pick) consider(v *visits, i int) {
	m := p.members[i]
	visit := v.latest(m)
	if visit == p.number || i == p.best { // it has refused this attempt, or was drawn twice
		return
	}
	// Members that are not fresh take turns, the longest unused first.
	s, cost, bar := down, float64(m.turn), p.cost
	switch ready := m.health.Ready(p.now); {
	case ready && visit == 0 && p.again && !m.health.Sound():
		s = shaky
	case ready && visit == 0:
		s, cost, bar = fresh, m.load.Cost(p.now, p.typical), margin*p.cost
		p.fresh++
	case !ready && m.health.Confirmed():
	case visit == 0:
		s = doubted
	default:
		s = tried
	}
	if p.best < 0 || s < p.standing || s == p.standing && cost < bar {
		p.best, p.standing, p.cost = i, s, cost
	}
}

// visits holds, for each member that a call was routed to, the number of the
// latest such attempt. It has at most one entry for each routing.
type visits struct {
	members [4]*member // enough for the default attempt limit
	numbers [4]int
	more    map[*member]int
}

// earlier stands for the number of an attempt that is over.
const earlier = -1

// latest returns 0 for a member that the call has not visited.
func (v *visits) latest(m *member) int {
	for i, visited := range &v.members {
		switch visited {
		case m:
			return v.numbers[i]
		case nil:
			return 0
		}
	}
	return v.more[m]
}

func (v *visits) mark(m *member, number int) {
	for i, visited := range &v.members {
		if visited == m || visited == nil {
			v.members[i], v.numbers[i] = m, number
			return
		}
	}
	if v.more == nil {
		v.more = map[*member]int{}
	}
	v.more[m] = number
}

// restart frees a number for a new attempt, as when a call's count restarts.
func (v *visits) restart(number int) {
	for i, n := range &v.numbers {
		if n == number {
			v.numbers[i] = earlier
		}
	}
	for m, n := range v.more {
		if n == number {
			v.more[m] = earlier
		}
	}
}
