package retry

import (
	"context"
	"sync"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/policy"
)

// A Call is one run of the loop for an [Adapter]. The zero value is ready to
// use, once. Embed it in the adapter, and the loop allocates nothing until a
// second copy starts.
type Call struct {
	settings *settings
	timed    bool

	mu   sync.Mutex
	race *race // while Run lasts
}

// A session is the state of a Call that is not needed after Run. It is on the
// heap, where copies can reach it, and is reused, since it would be a third of
// the memory that an HTTP request allocates.
type session struct {
	state  state
	race   race
	result result // of the last round
}

var sessions = sync.Pool{New: func() any { return new(session) }}

// Run retries the plan until it succeeds or should stop. It returns the Try
// that is the call's answer, or nil if none was sent, and the error that [Run]
// would. Every other Try that was sent has been dropped.
func (c *Call) Run(ctx context.Context, plan Plan, opts ...Option) (Try, error) {
	return c.run(ctx, &plan, plan.Hedge > 0, opts)
}

func (c *Call) run(ctx context.Context, plan *Plan, hedging bool, opts []Option) (Try, error) {
	own := sessions.Get().(*session)
	s, r := &own.state, &own.race
	err := s.begin(ctx, opts)
	c.settings, s.borrowed = s.settings, false // the adapter may ask about them afterwards
	if err != nil {
		return nil, err
	}
	if _, c.timed = ctx.Deadline(); !c.timed {
		c.timed = s.limitsAttempts() || s.ownClock && s.clock.TimeLeft(ctx) != clock.Never
	}
	s.race, s.first, s.path = r, plan.Policies, plan.Path
	r.state, r.adapter, r.undoes = s, plan.Adapter, plan.Undoes
	r.after, r.hedging = plan.Hedge, hedging && plan.Hedge != clock.Never
	own.result.err = plan.Failure

	c.attach(r)
	returned := false
	defer func() {
		if !returned {
			r.abandon()
		}
	}()
	err = s.loop(&own.result, func(kind policy.Kind) { r.round(kind, &own.result) })
	returned = true
	c.attach(nil)
	answer := r.latest
	if !hedging { // a hedge's timer that was stopped too late could still find the race
		*own = session{}
		sessions.Put(own)
	}
	return answer, err
}

func (c *Call) attach(r *race) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.race = r
}

// Race starts a copy beside the attempts that are running, and reports whether
// it did. Any goroutine may call it. The copy spends an attempt and passes the
// policies as a retry does; the first result that ends the call wins.
//
// No copy starts if no attempt is running or left, if another is still waiting
// in a policy, if a result has yielded, or while a server's hint is in force.
func (c *Call) Race() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.race != nil && c.race.request()
}

// Clock returns the call's clock. Like [Call.Limits], it is valid once Run has
// called the adapter.
func (c *Call) Clock() clock.Clock { return c.settings.clock }

// Limits returns how many attempts the call may make, and whether a deadline
// or an option limits the time of each.
func (c *Call) Limits() (attempts int, timed bool) { return c.settings.limit(), c.timed }
