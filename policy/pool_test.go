package policy_test

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
)

// A dispatcher sends first attempts to a pool, as the retry loop would.
type dispatcher struct {
	*policy.Pool[int]
	clock *rewound
	rolls int
}

func newDispatcher(members int, opts ...policy.PoolOption) *dispatcher {
	return &dispatcher{Pool: policy.NewPool(upTo(members), opts...), clock: &rewound{Fake: clock.NewFake()}}
}

func upTo(n int) (members []int) {
	for i := range n {
		members = append(members, i)
	}
	return members
}

func (d *dispatcher) attempt(number int) policy.Attempt {
	return policy.Attempt{Number: number, Clock: d.clock, Rand: func() float64 {
		d.rolls++
		return float64(d.rolls*618%1000) / 1000
	}}
}

// A flight is an attempt that its member has admitted.
type flight struct {
	member  int
	revoked func() bool
	report  func(policy.Result)
}

func (f flight) end(o policy.Outcome) { f.report(policy.Result{Outcome: o}) }

func (d *dispatcher) start() flight {
	route, a, ctx := d.Route(), d.attempt(1), context.Background()
	member, policies, err := route.Next(a, nil)
	if err != nil {
		panic(err)
	}
	p := policies[0].(policy.Revoker)
	ticket, _ := p.Admit(ctx, a)
	return flight{member, func() bool { return p.Revoked(ticket) }, func(r policy.Result) { p.Report(ctx, a, ticket, r) }}
}

// spread makes n attempts, gap apart, and returns when each member got one.
func (d *dispatcher) spread(n int, gap time.Duration, result func(member int) policy.Result) map[int][]time.Duration {
	got := map[int][]time.Duration{}
	for i := range n {
		f := d.start()
		got[f.member] = append(got[f.member], time.Duration(i)*gap)
		f.report(result(f.member))
		d.clock.Advance(gap)
	}
	return got
}

func failing(members ...int) func(int) policy.Result {
	return func(member int) policy.Result {
		if slices.Contains(members, member) {
			return policy.Result{Outcome: policy.Failure}
		}
		return policy.Result{Outcome: policy.Success, Took: 10 * ms}
	}
}

func TestAFailingMemberRestsLongerEachTime(t *testing.T) {
	d := newDispatcher(2, policy.InOrder())
	testutil.Equal(t, "attempts at the primary", d.spread(80, 500*ms, failing(0))[0], []time.Duration{0, sec, 3 * sec, 7 * sec, 15 * sec, 25 * sec, 35 * sec})
	testutil.Equal(t, "state", d.Members(), []policy.MemberState[int]{{Member: 0, SetAside: true}, {Member: 1}})
	testutil.Equal(t, "attempts at the standby once it is back", len(d.spread(80, 500*ms, failing())[1]), 10)
}

func TestAMemberRestsForItsHint(t *testing.T) {
	for hint, want := range map[time.Duration]int{ms: 1, 4 * sec: 4, time.Hour: 10} {
		d := newDispatcher(2, policy.InOrder())
		d.start().report(policy.Result{Outcome: policy.Throttled, RetryAfter: hint})
		testutil.Equal(t, "seconds at the standby", len(d.spread(20, sec, failing())[1]), want)
	}
}

func TestOneProbeGoesAtATime(t *testing.T) {
	d := newDispatcher(2, policy.InOrder())
	stale := d.start()
	d.start().end(policy.Failure)
	testutil.Equal(t, "an earlier attempt is revoked", stale.revoked(), true)
	stale.end(policy.Success)
	testutil.Equal(t, "after an earlier attempt's success", d.start().member, 1)

	d.clock.Advance(sec)
	probe := d.start()
	testutil.Equal(t, "the probe and the next", []int{probe.member, d.start().member}, []int{0, 1})
	testutil.Equal(t, "the probe is revoked", probe.revoked(), false)
	probe.end(policy.Abandoned)
	testutil.Equal(t, "after a cancelled probe", []int{d.start().member, d.start().member}, []int{0, 1})
	d.clock.Advance(10 * sec)
	testutil.Equal(t, "after a probe that hangs", d.start().member, 0)
	d.clock.by = 30 * years
	testutil.Equal(t, "after the clock has gone back", d.start().member, 0)
}

func TestMembersOfOneSpeedShareTheCalls(t *testing.T) {
	for _, n := range []int{2, 3, 10, 100} {
		got := newDispatcher(n).spread(200*n, ms/10, failing())
		for member := range n {
			testutil.Between(t, "attempts", len(got[member]), 140, 260)
		}
	}
}

func TestASlowMemberIsAvoidedAndThenTriedAgain(t *testing.T) {
	d := newDispatcher(2)
	slow := d.spread(300, 100*ms, func(member int) policy.Result {
		return policy.Result{Outcome: policy.Success, Took: []time.Duration{10 * ms, sec}[member]}
	})
	testutil.Between(t, "attempts in 30 s", len(slow[1]), 2, 4)
	testutil.Between(t, "attempts once it is quick", len(d.spread(300, 100*ms, failing())[1]), 80, 150)
}

func TestASilentMemberIsAvoided(t *testing.T) {
	d := newDispatcher(2)
	d.spread(10, ms, failing())
	hung := d.start()
	d.clock.Advance(sec)
	for range 100 {
		testutil.Equal(t, "chosen", d.start().member, 1-hung.member)
	}
}

func TestStrayFailuresEverywhereSetNoMemberAside(t *testing.T) {
	d, seen := newDispatcher(3), map[int]int{}
	oneInTen := func(member int) policy.Result {
		if seen[member]++; seen[member]%10 == 0 {
			return failing(member)(member)
		}
		return failing()(member)
	}
	d.spread(500, 10*ms, oneInTen)
	for range 500 {
		d.spread(1, 10*ms, oneInTen)
		if slices.ContainsFunc(d.Members(), func(m policy.MemberState[int]) bool { return m.SetAside }) {
			t.Fatal(d.Members())
		}
	}
}

func TestTheLastLiveMemberIsFound(t *testing.T) {
	d, dead := newDispatcher(100), failing(upTo(99)...)
	d.spread(400, 0, dead)
	testutil.Equal(t, "attempts at it", len(d.spread(100, 0, dead)[99]), 100)
}

func TestALongQueueAtOneMemberIsShared(t *testing.T) {
	d := newDispatcher(1)
	var queue []flight
	for range 10 {
		queue = append(queue, d.start())
	}
	d.Set(upTo(2))
	testutil.Equal(t, "revoked before it has waited", queue[0].revoked(), false)
	d.clock.Advance(2 * sec)
	queue[9].report(policy.Result{Outcome: policy.Success, Took: sec})
	moved := 0
	for ; queue[moved].revoked(); moved++ {
		queue[moved].end(policy.NotRun)
		testutil.Equal(t, "moved to", d.start().member, 1)
	}
	testutil.Equal(t, "moved, of 9", moved, 3)
}

func TestPoolSurvivesWildRandomness(t *testing.T) {
	for _, roll := range []float64{-1, 1, 1e300, math.NaN()} {
		for _, members := range []int{2, 20} {
			route := policy.NewPool(upTo(members)).Route()
			_, _, err := route.Next(policy.Attempt{Clock: clock.NewFake(), Rand: func() float64 { return roll }}, nil)
			testutil.Is(t, err, nil)
		}
	}
}

func TestSetKeepsWhatIsKnownOfThoseThatStay(t *testing.T) {
	d := newDispatcher(3, policy.InOrder())
	d.start().end(policy.Failure)
	leaving := d.start()
	d.Set([]int{0, 5, 5, 2})
	testutil.Equal(t, "revoked", leaving.revoked(), true)
	leaving.end(policy.Failure)
	d.start()
	testutil.Equal(t, "members", d.Members(), []policy.MemberState[int]{{Member: 0, SetAside: true}, {Member: 5, InFlight: 1}, {Member: 2}})
}

// Whatever has gone before, the count in flight is right, and a refused attempt
// is offered to each member exactly once.
func TestPoolKeepsItsPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var opts []policy.PoolOption
		if rapid.Bool().Draw(t, "in order") {
			opts = append(opts, policy.InOrder())
		}
		members := upTo(rapid.IntRange(1, 30).Draw(t, "members"))
		d, route := newDispatcher(len(members), opts...), new(policy.Route[int])
		*route = d.Route()
		var flights []flight
		inFlight := map[int]*int{}
		var counts []*int
		t.Repeat(map[string]func(*rapid.T){
			"start": func(*rapid.T) {
				f := d.start()
				if inFlight[f.member] == nil {
					inFlight[f.member] = new(0)
				}
				*inFlight[f.member]++
				flights, counts = append(flights, f), append(counts, inFlight[f.member])
			},
			"end": func(t *rapid.T) {
				if len(flights) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(flights)-1).Draw(t, "which")
				flights[i].end(rapid.SampledFrom(everyOutcome).Draw(t, "outcome"))
				*counts[i]--
				flights, counts = slices.Delete(flights, i, i+1), slices.Delete(counts, i, i+1)
			},
			"advance": func(*rapid.T) { d.clock.Advance(700 * ms) },
			"set": func(t *rapid.T) {
				next := upTo(rapid.IntRange(1, 30).Draw(t, "members"))
				for _, gone := range members[min(len(next), len(members)):] {
					delete(inFlight, gone)
				}
				members = next
				d.Set(members)
			},
			"refuse": func(t *rapid.T) {
				a := d.attempt(rapid.IntRange(1, 3).Draw(t, "number"))
				var offered []int
				member, _, err := route.Next(a, nil)
				for ; err == nil && len(offered) <= len(members); member, _, err = route.Next(a, testutil.ErrBoom) {
					offered = append(offered, member)
				}
				testutil.Is(t, err, testutil.ErrBoom)
				testutil.Equal(t, "offered", slices.Sorted(slices.Values(offered)), members)
			},
			"": func(t *rapid.T) {
				for _, m := range d.Members() {
					if want := inFlight[m.Member]; want != nil || m.InFlight != 0 {
						testutil.Equal(t, "in flight", &m.InFlight, want)
					}
				}
			},
		})
	})
}
