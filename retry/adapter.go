package retry

import (
	"context"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/policy"
)

// An Adapter puts a protocol on the retry loop, as package httpx does for HTTP.
// It serves one [Call]. To retry an ordinary function, use [Run] instead.
//
// In a race, Route and the methods of different Tries run concurrently.
type Adapter interface {
	// Route chooses where an attempt goes. It returns the attempt, not yet
	// sent, and the policies of that place. If one of those refuses, Route is
	// called again with the refusal, and returns another place or an error.
	// The loop treats that error as a policy's. A Try that is never sent is
	// simply forgotten.
	Route(a policy.Attempt, refusal error) (Try, []policy.Policy, error)

	// Label returns e with its Method, Host and Status set. latest is the last
	// Try that was sent, or the winner of a race, or nil.
	Label(e Event, latest Try) Event
}

// A Try is one attempt of an [Adapter], and afterwards its result.
type Try interface {
	// Send makes the attempt. It should return promptly when ctx ends, which
	// may also happen as soon as Send has returned.
	Send(ctx context.Context) Reply

	// Cancel makes Send return promptly, because a copy has won. It may come
	// before Send has begun, and does nothing after it. It must not block.
	Cancel()

	// Hold says that the result is being kept, during a wait or a race, in case
	// no better one comes. It may be called twice, and must not block.
	Hold()

	// Drop frees the result of a Try that was sent and will not be returned.
	Drop()
}

// A Reply is how a [Try] ended.
type Reply struct {
	// Err is judged like the error of any operation; nil is a success.
	Err error

	// Why, if set, says in events why Err is not retried. Err must say so too.
	Why Why

	// Yields keeps a success, or an error that is not retried, from ending a
	// race. No more copies start, and it stands if those that remain all fail.
	Yields bool

	// Elsewhere says that Route has another place that is ready, so that a
	// retry follows with no wait.
	Elsewhere bool

	Partial  bool // as in [policy.Result]
	TimedOut bool // by a timeout of the adapter's, so [WithResetAfter] restarts nothing
}

// A Plan describes the work of a [Call].
type Plan struct {
	Adapter Adapter

	// Policies are asked first. Those of [Adapter.Route] come next, and those
	// of [WithPolicy] last.
	Policies []policy.Policy

	// Path is what the policies see as [policy.Attempt.Path].
	Path string

	// Hedge, if positive, races copies after this delay, as [Hedge] does.
	Hedge time.Duration

	// Failure, if not nil, stands for a first attempt that has already failed,
	// as when a stream breaks. The call then begins with a retry.
	Failure error

	// Undoes is passed to the policies of that retry, as [policy.Attempt.Undoes].
	Undoes bool
}

// A Call is one run of the loop for an [Adapter]. The zero value is ready to
// use, once. Embed it in the adapter, and the loop allocates nothing until a
// second copy starts.
type Call struct {
	state  state
	race   race
	result result // of the last round
}

// Run retries the plan until it succeeds or should stop. It returns the Try
// that is the call's answer, or nil if none was sent, and the error that [Run]
// would. Every other Try that was sent has been dropped.
func (c *Call) Run(ctx context.Context, plan Plan, opts ...Option) (Try, error) {
	if err := c.state.begin(ctx, opts); err != nil {
		return nil, err
	}
	c.race.hedging = plan.Hedge > 0
	return c.run(&plan)
}

func (c *Call) run(plan *Plan) (Try, error) {
	s, r := &c.state, &c.race
	s.race, s.first, s.path = r, plan.Policies, plan.Path
	r.state, r.adapter, r.after = s, plan.Adapter, plan.Hedge
	r.hedging = r.hedging && r.after != clock.Never
	c.result.err, r.undoes = plan.Failure, plan.Undoes
	returned := false
	defer func() {
		if !returned {
			r.abandon()
		}
	}()
	err := s.loop(&c.result, func(kind policy.Kind) { r.round(kind, &c.result) })
	returned = true
	return r.latest, err
}

// Race starts a copy beside the attempts that are running, and reports whether
// it did. Any goroutine may call it. The copy spends an attempt and passes the
// policies as a retry does; the first result that ends the call wins.
//
// No copy starts if no attempt is running or left, if another is still waiting
// in a policy, if a result has yielded, or while a server's hint is in force.
func (c *Call) Race() bool { return c.race.request() }

// Clock returns the call's clock. Like [Call.Limits], it is valid once Run has
// called the adapter.
func (c *Call) Clock() clock.Clock { return c.state.clock }

// Limits returns how many attempts the call may make, and whether a deadline
// or an option limits the time of each.
func (c *Call) Limits() (attempts int, timed bool) {
	s := &c.state
	if _, timed = s.ctx.Deadline(); !timed {
		timed = s.limitsAttempts() || s.ownClock && s.clock.TimeLeft(s.ctx) != clock.Never
	}
	return s.limit(), timed
}
