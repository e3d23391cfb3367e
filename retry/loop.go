package retry

import (
	"context"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/internal/bridge"
	"github.com/retrykit/retrykit/policy"
)

// A call is the state of one Run, Do, Until or Hedge.
type call struct {
	settings
	ctx      context.Context
	timed    bool   // attempts are timed, for a deadline or WithResetAfter
	halt     func() // Hedge: hears, before the policies do, that no copy should follow
	path     string
	flexible bool
	polling  bool // a success may not end the call

	runs    int           // of the operation
	retries int           // announced so far
	last    error         // the last real failure
	took    time.Duration // by the last attempt, if timed

	// These restart after a healthy attempt; see WithResetAfter.
	spent    int // attempts counted against the limit
	step     backoff.Step
	deadline time.Time // from WithMaxElapsed, on the call's clock
	final    bool      // the last wait was shortened, for one last attempt
}

// A result is how one round ended. A round is one attempt, or under Hedge a
// race of several.
type result struct {
	stop     Stop  // Retrying if the call may go on
	err      error // from the operation
	reason   error // from outside it: a refusal, or the end of the context or the time
	outcome  policy.Outcome
	runs     int
	hint     time.Duration
	took     time.Duration
	timedOut bool // one of our timeouts ended the attempt
}

// begin sets up the call. An adapter may put a failure in r.
func (c *call) begin(ctx context.Context, opts []Option, r *result) error {
	c.resolve(opts)
	c.ctx = ctx
	_, timed := ctx.Deadline()
	c.timed = timed || c.ownClock || c.elapsed > 0 || c.resetAfter > 0
	c.startClock()
	if c.adapter != nil {
		c.path = c.adapter.Path()
		r.err = c.adapter.Begin(bridge.Settings{Clock: c.clock, Bounded: c.limitsAttempts(), Limit: c.limit()})
	}
	return c.invalid
}

func (c *call) startClock() {
	if c.elapsed > 0 {
		c.deadline = c.clock.Now().Add(c.elapsed)
	}
}

// loop is the retry loop. It plays rounds, each of which puts its result in r,
// and waits between them, until one ends the call. If r already holds a
// failure, that was the first round.
func (c *call) loop(r *result, round func(policy.Kind)) error {
	if r.err != nil {
		c.judge(c.ctx, c.ctx, r.err, r)
	} else {
		round(policy.First)
	}
	for c.runs += r.runs; r.stop == Retrying; c.runs += r.runs {
		c.count(r)
		delay, reason := c.schedule(r.hint)
		if reason != nil {
			r.giveUp(c.ctx, reason)
			break
		}
		c.flexible = !c.ownBackoff && r.hint == 0
		if r.err != nil {
			c.announce(r, delay)
		}
		if delay > 0 {
			_ = c.clock.Sleep(c.ctx, delay) // if the context ends, the next round says so
		}
		if c.last == nil {
			round(policy.First)
		} else {
			round(policy.Retry)
		}
	}
	return c.end(r)
}

// count charges a round that did not end the call to the attempt limit.
func (c *call) count(r *result) {
	if r.runs == 0 { // a policy skipped it
		c.spent++
		return
	}
	if c.took-r.took > max(c.took/2, timerSlack) {
		c.final = false // it left much of the room that was kept for it
	}
	c.last, c.took = r.err, r.took
	if r.err == nil { // a poll that said "not yet"
		c.spent = 0
		return
	}
	if c.resetAfter > 0 && r.took >= c.resetAfter && !r.timedOut {
		c.spent, c.step, c.final = 0, backoff.Step{}, false
		c.startClock()
		c.took = 0 // how long it stayed healthy says nothing of the next attempt
	}
	c.spent += r.runs
}

// giveUp ends a call that had wanted to go on, but that reason prevents.
func (r *result) giveUp(ctx context.Context, reason error) {
	switch {
	case ctx.Err() != nil:
		r.interrupt(ctx)
	case r.reason != nil: // the last attempt was skipped
		r.stop, r.reason = Refused, also(r.reason, reason)
	default:
		r.stop, r.reason = Exhausted, reason
	}
}

// end returns the call's error, after telling the observers.
func (c *call) end(r *result) error {
	err := r.err
	if r.reason != nil {
		err = c.failure(r)
	}
	if c.observe != nil {
		c.emit(r, err, 0)
	}
	return err
}

func (c *call) failure(r *result) *Error {
	e := &Error{Attempts: c.runs, Last: r.err, Reason: r.reason}
	switch {
	case r.err == nil:
		e.Last = c.last
	case c.last != nil && r.echoesReason(c.ctx):
		e.Last, e.Reason = c.last, also(r.reason, r.err)
	}
	return e
}
