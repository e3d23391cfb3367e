package retry_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// A leg is how one attempt of a scripted adapter goes.
type leg struct {
	takes time.Duration
	reply retry.Reply
}

// A relay is an Adapter whose attempts run its legs in turn, at the first of its
// places that admits them.
type relay struct {
	retry.Call
	legs   []leg
	places []policy.Policy

	mu      sync.Mutex
	place   int
	sent    int
	dropped []int
}

func (r *relay) Route(_ policy.Attempt, refusal error) (retry.Try, []policy.Policy, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if refusal != nil {
		if r.place++; r.place == len(r.places) {
			return nil, nil, refusal
		}
	}
	return &runner{relay: r, lost: make(chan struct{})}, r.places[r.place:min(r.place+1, len(r.places))], nil
}

func (*relay) Label(e retry.Event, _ retry.Try) retry.Event { return e }

type runner struct {
	relay  *relay
	number int
	lost   chan struct{}
	once   sync.Once
}

func (t *runner) Send(ctx context.Context) retry.Reply {
	r := t.relay
	r.mu.Lock()
	r.sent++
	t.number = r.sent
	r.mu.Unlock()
	leg := r.legs[min(t.number, len(r.legs))-1]
	select {
	case <-time.After(leg.takes):
		return leg.reply
	case <-t.lost:
		return retry.Reply{Err: context.Canceled}
	case <-ctx.Done():
		return retry.Reply{Err: ctx.Err()}
	}
}

func (t *runner) Cancel() { t.once.Do(func() { close(t.lost) }) }
func (*runner) Hold()     {}

func (t *runner) Drop() {
	t.relay.mu.Lock()
	defer t.relay.mu.Unlock()
	t.relay.dropped = append(t.relay.dropped, t.number)
}

func TestARaceThatAnAdapterStarts(t *testing.T) {
	var (
		good    = retry.Reply{}
		bad     = retry.Reply{Err: boom}
		no      = retry.Reply{Err: retry.Permanent(boom)}
		yieldNo = retry.Reply{Err: retry.Permanent(boom), Yields: true}
		later   = retry.Reply{Err: retry.After(boom, 15*sec)}
	)
	// A copy is asked for at 10, 20 and 30 s, and the call may last 100.
	for name, tt := range map[string]struct {
		legs         []leg
		winner, sent int
		ends         time.Duration
	}{
		"nothing is left to race":      {[]leg{{sec, good}}, 1, 1, sec},
		"the copy wins":                {[]leg{{time.Hour, good}, {sec, good}}, 2, 2, 11 * sec},
		"the original wins":            {[]leg{{12 * sec, no}, {time.Hour, good}}, 1, 2, 12 * sec},
		"an answer yields":             {[]leg{{50 * sec, good}, {sec, yieldNo}}, 1, 2, 50 * sec},
		"and stands after a failure":   {[]leg{{50 * sec, bad}, {sec, yieldNo}}, 2, 2, 50 * sec},
		"or when time runs out":        {[]leg{{time.Hour, good}, {sec, yieldNo}}, 2, 2, 100 * sec},
		"of two, the original's":       {[]leg{{12 * sec, yieldNo}, {sec, yieldNo}}, 1, 2, 12 * sec},
		"a failure waits for the copy": {[]leg{{12 * sec, bad}, {5 * sec, good}}, 2, 2, 15 * sec},
		"a hint holds the next back":   {[]leg{{time.Hour, good}, {sec, later}, {sec, good}}, 3, 3, 31 * sec},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, start := &relay{legs: tt.legs}, time.Now()
				for _, at := range (times{10 * sec, 20 * sec, 30 * sec}) {
					time.AfterFunc(at, func() { r.Race() })
				}
				answer, _ := r.Run(t.Context(), retry.Plan{Adapter: r}, retry.WithMaxElapsed(100*sec))
				testutil.Equal(t, "ends", time.Since(start), tt.ends)
				time.Sleep(time.Minute)
				testutil.Equal(t, "winner, sent and dropped", []int{answer.(*runner).number, r.sent, len(r.dropped)}, []int{tt.winner, tt.sent, tt.sent - 1})
			})
		})
	}
}

func TestARefusalSendsTheAttemptElsewhere(t *testing.T) {
	var first, second outcomes
	r := &relay{legs: []leg{{}}, places: []policy.Policy{refuse(policy.ErrOpen), spy(&second)}}
	_, err := r.Run(t.Context(), retry.Plan{Adapter: r, Policies: []policy.Policy{spy(&first)}})
	testutil.Is(t, err, nil)
	testutil.Equal(t, "heard", []outcomes{first, second}, []outcomes{{policy.Success}, {policy.Success}})

	r = &relay{places: []policy.Policy{refuse(policy.ErrOpen), refuse(policy.ErrFull)}}
	answer, err := r.Run(t.Context(), retry.Plan{Adapter: r})
	testutil.Is(t, err, policy.ErrFull)
	testutil.Equal(t, "nothing was sent", answer == nil, true)
}

func TestWhatPoliciesAreToldOfAnAttempt(t *testing.T) {
	type told struct {
		Kind             policy.Kind
		Number           int
		Name, Path       string
		Flexible, Undoes bool
		Took             time.Duration
		Partial          bool
	}
	synctest.Test(t, func(t *testing.T) {
		var got []told
		listener := policy.Funcs{After: func(_ context.Context, a policy.Attempt, r policy.Result) {
			got = append(got, told{a.Kind, a.Number, a.Name, a.Path, a.Flexible, a.Undoes, r.Took, r.Partial})
		}}
		r := &relay{legs: []leg{{sec, retry.Reply{Err: retry.After(boom, sec)}}, {2 * sec, retry.Reply{Partial: true}}}}
		_, err := r.Run(t.Context(), retry.Plan{Adapter: r, Path: "/a", Failure: boom, Undoes: true}, retry.WithName("load"), retry.WithPolicy(listener))
		testutil.Is(t, err, nil)
		testutil.Equal(t, "told", got, []told{
			{policy.Retry, 2, "load", "/a", true, true, sec, false},
			{policy.Retry, 3, "load", "/a", false, false, 2 * sec, true},
		})
		attempts, timed := r.Limits()
		testutil.Equal(t, "4 attempts and no time limit", attempts == 4 && !timed, true)
	})
}
