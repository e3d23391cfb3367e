package policy

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/retrykit/retrykit/internal/isnil"
)

// ErrNoMembers is the reason when a [Pool] is empty.
var ErrNoMembers = errors.New("pool has no members")

// A Pool is a set of servers, its members, any of which can take a call. Use it
// with retry.Across or httpx.WithPool. E is whatever names a member: an address,
// a base URL, or a pointer to a client.
//
// Each attempt goes to the member that should answer soonest, judging by its
// latency and its attempts in flight. A retry or a hedge prefers a member that
// its call has not tried, and a retry that finds one does not back off.
//
// A member that fails is set aside for 1 s. It then gets one attempt at a time,
// and each failure doubles its rest, up to 10 s. It takes three failures in a
// row if other members are failing too. While every member is set aside
// they take attempts in turn, so a pool refuses nothing by itself.
//
// The members share one [Budget], so that a pool that is down gets no more
// retries than one server would.
type Pool[E comparable] struct {
	roster roster
	values []E // of roster.members, under its lock
}

// A roster is the part of a pool that does not depend on what names a member.
type roster struct {
	inOrder   bool
	shared    []Policy
	ownShared bool
	forMember func() []Policy

	mu      sync.Mutex
	members []*member
	aside   int // how many members are
	strays  strays
	typical time.Duration // the latency of the latest answer
	turns   uint64        // attempts so far
}

// A PoolOption configures [NewPool].
type PoolOption func(*roster)

// NewPool returns a pool of the given members. It may be empty, for [Pool.Set] to fill.
func NewPool[E comparable](members []E, opts ...PoolOption) *Pool[E] {
	p := new(Pool[E])
	if r := apply(&p.roster, opts); !r.ownShared {
		r.shared = []Policy{NewBudget()}
	}
	p.Set(members)
	return p
}

// InOrder makes the first member the primary and the rest standbys: an attempt
// goes to the first that is not set aside, however slow it is.
func InOrder() PoolOption { return func(r *roster) { r.inOrder = true } }

// WithPoolPolicies replaces the budget that the members share with the given
// policies, or with none. They are asked before a member is chosen.
func WithPoolPolicies(policies ...Policy) PoolOption {
	require(!slices.ContainsFunc(policies, isnil.Value), "WithPoolPolicies", "a policy must not be nil")
	policies = slices.Clone(policies)
	return func(r *roster) { r.shared, r.ownShared = policies, true }
}

// WithMemberPolicies gives each member policies of its own, such as a [Breaker].
// build is called as a member joins, and must not use the pool. If one of the
// policies refuses an attempt, the attempt goes to another member.
func WithMemberPolicies(build func() []Policy) PoolOption {
	require(build != nil, "WithMemberPolicies", "the function must not be nil")
	return func(r *roster) { r.forMember = build }
}

// Set replaces the members, and may be called while calls run. Those that stay
// keep their history. Attempts in flight finish where they are. A member that
// is listed twice counts once.
func (p *Pool[E]) Set(members []E) {
	r := &p.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	leaving := make(map[E]*member, len(p.values))
	for i, value := range p.values {
		leaving[value] = r.members[i]
	}
	var values []E
	var next []*member
	listed := make(map[E]bool, len(members))
	for _, value := range members {
		if listed[value] {
			continue
		}
		m := leaving[value]
		if m == nil {
			m = r.newMember()
		}
		listed[value], values, next = true, append(values, value), append(next, m)
		delete(leaving, value)
	}
	for _, m := range leaving {
		m.leave()
	}
	p.values, r.members = values, next
}

// A MemberState is a reading of one member of a [Pool], for gauges.
type MemberState[E comparable] struct {
	Member   E    // as it was given to the pool
	InFlight int  // counting attempts that wait in a later policy
	SetAside bool // it has failed, and has not answered since
}

// Members returns the state of each member, in order.
func (p *Pool[E]) Members() []MemberState[E] {
	p.roster.mu.Lock()
	defer p.roster.mu.Unlock()
	states := make([]MemberState[E], len(p.values))
	for i, m := range p.roster.members {
		states[i] = MemberState[E]{p.values[i], m.load.InFlight(), m.health.Aside()}
	}
	return states
}

// Policies returns the policies that the members share, and whether they are
// the default budget. It is for a retry.Adapter, which must not change the slice.
func (p *Pool[E]) Policies() (shared []Policy, isDefault bool) {
	return p.roster.shared, !p.roster.ownShared
}
