package policy

import (
	"context"
	"slices"
	"time"

	"github.com/retrykit/retrykit/internal/isnil"
	"github.com/retrykit/retrykit/internal/latency"
	"github.com/retrykit/retrykit/policy/internal/balance"
)

// A member is one server of a [Pool], and the policy that follows its attempts.
// Its ticket is the attempt's slot in load, above its pass from health.
type member struct {
	roster   *roster
	policies []Policy // itself, and then those of WithMemberPolicies

	// Under the roster's lock:
	load   balance.Load
	health balance.Health
	turn   uint64          // of its latest attempt
	chosen latency.Instant // when it last was, which saves Admit a reading of the clock
	gone   bool
}

func (r *roster) newMember() *member {
	m := &member{roster: r}
	m.policies = []Policy{m}
	if r.forMember != nil {
		m.policies = slices.Clip(append(m.policies, r.forMember()...))
		require(!slices.ContainsFunc(m.policies, isnil.Value), "WithMemberPolicies", "a policy must not be nil")
	}
	return m
}

// leave takes m out of the roster's counts. The roster's lock is held.
func (m *member) leave() {
	m.count(-1)
	m.gone = true
}

// count adds n to the members set aside, if m is one.
func (m *member) count(n int) {
	if m.health.Aside() && !m.gone {
		m.roster.aside += n
	}
}

// Admit implements [Policy].
func (m *member) Admit(context.Context, Attempt) (Ticket, error) {
	r := m.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	r.turns++
	m.turn = r.turns
	return Ticket(m.load.Start(m.chosen))<<32 | Ticket(m.health.Start(m.chosen)), nil
}

// Revoked implements [Revoker]: consent lapses when the member leaves the pool,
// is set aside while another is not, or has a queue that another could share.
func (m *member) Revoked(t Ticket) bool {
	r := m.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	if m.gone || m.health.Aside() && !m.health.Current(balance.Pass(t)) && r.aside < len(r.members) {
		return true
	}
	if r.inOrder || !m.load.Waited(int32(t>>32)) {
		return false
	}
	// Attempts choose a member before they queue in its limiter, so one member
	// could stand idle while another has minutes of work.
	for i := range min(choices, len(r.members)) {
		other := r.members[(r.turns+uint64(i))%uint64(len(r.members))]
		if !other.health.Aside() && m.load.Dwarfs(&other.load) {
			return true
		}
	}
	return false
}

// Report implements [Policy].
func (m *member) Report(_ context.Context, a Attempt, t Ticket, result Result) {
	now, r, pass := latency.Now(a.Clock), m.roster, balance.Pass(t)
	r.mu.Lock()
	defer r.mu.Unlock()
	m.load.End(int32(t>>32), now)
	m.load.Time(now, result.Took, result.Outcome.Healthy())
	m.count(-1)
	switch result.Outcome {
	case Success, Answered:
		if m.health.Answered(pass) {
			r.strays.add(m, now)
		}
		r.typical = result.Took
	case Failure, Throttled:
		m.health.Failed(pass, now, m.tolerance(now), result.RetryAfter)
	default:
		m.health.Withdrawn(pass)
	}
	m.count(1)
}

// tolerance returns how many failures in a row set m aside. If one always did,
// a pool whose members all fail now and then would put its load on the last few.
func (m *member) tolerance(now latency.Instant) int {
	if r := m.roster; 3*r.aside >= len(r.members) || r.strays.besides(m, now) {
		return 3
	}
	return 1
}

// strays holds the last two members that failed and then answered, the latest first.
type strays [2]struct {
	member *member
	at     latency.Instant
}

func (s *strays) add(m *member, now latency.Instant) {
	if s[0].member != m {
		s[1] = s[0]
	}
	s[0].member, s[0].at = m, now
}

// besides reports whether a member other than m has done so in the last 10 s.
func (s *strays) besides(m *member, now latency.Instant) bool {
	other := s[0]
	if other.member == m {
		other = s[1]
	}
	return now.Within(10*time.Second, other.at)
}
