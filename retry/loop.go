package retry

import (
	"context"
	"time"

	"github.com/retrykit/retrykit/internal/latency"
	"github.com/retrykit/retrykit/policy"
)

// A state is what the loop keeps for one call. While a round is in play it is
// only read, so that the copies in a race can share it.
type state struct {
	*settings
	schedule
	ctx   context.Context
	race  *race           // nil unless the call has an adapter
	first []policy.Policy // asked before all others
	path  string

	borrowed bool // the settings go back to their pool
	timed    bool // attempts are timed, for a deadline or WithResetAfter
	polling  bool // a success may not end the call

	began   latency.Instant // if there is an observer
	runs    int             // of the operation
	copies  int             // runs that raced an earlier one
	retries int             // announced so far
	last    error           // the last real failure
}

// A result is how one round ended. A round is one attempt, or a race of several.
type result struct {
	err    error // from the operation
	reason error // from outside it: a refusal, or the end of the context or the time
	why    Why
	runs   int
	nested int // attempts that a loop inside the operation spent
	hint   time.Duration
	took   time.Duration

	stop      Stop // Retrying if the call may go on
	outcome   policy.Outcome
	partial   bool // see Reply
	elsewhere bool // see Reply
	timedOut  bool // a timeout of the call's own ended the attempt
	progress  bool // see Progress
}

// begin sets up the call.
func (c *state) begin(ctx context.Context, opts []Option) error {
	c.settings, c.borrowed = resolve(opts)
	c.ctx = ctx
	_, timed := ctx.Deadline()
	c.timed = timed || c.ownClock || c.elapsed > 0 || c.resetAfter > 0
	if c.elapsed > 0 {
		c.deadline = c.clock.Now().Add(c.elapsed)
	}
	if c.observed() {
		c.began = latency.Now(c.clock)
	}
	return c.invalid
}

// loop is the retry loop. It plays rounds, each of which puts its result in r,
// and waits between them, until one ends the call. If r already holds a
// failure, that was the first round.
func (c *state) loop(r *result, round func(policy.Kind)) error {
	if c.tracer != nil {
		c.ctx = c.tracer.StartCall(c.ctx, c.name)
	}
	if r.err != nil {
		c.judge(c.ctx, c.ctx, r.err, r)
	} else {
		round(policy.First)
	}
	for c.runs += r.runs; r.stop == Retrying; c.runs += r.runs {
		if r.runs > 0 {
			c.last = r.err
		}
		c.charge(c.settings, r, c.polling)
		delay, reason := c.next(c.ctx, c.settings, r)
		if reason != nil {
			r.giveUp(c.ctx, reason)
			break
		}
		kind := policy.Retry
		if c.last == nil {
			kind = policy.First
		}
		if refusal := c.forecast(kind, delay); refusal != nil {
			r.stop, r.reason = Refused, refusal
			break
		}
		if r.err != nil {
			c.announce(r, delay)
		}
		if delay > 0 {
			_ = c.clock.Sleep(c.ctx, delay) // if the context ends, the next round says so
		}
		round(kind)
	}
	return c.end(r)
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
func (c *state) end(r *result) error {
	err := r.err
	if r.reason != nil {
		err = c.failure(r)
	}
	if r.reason != nil && c.retries+c.copies > 0 || r.why == WhyToldNotTo {
		noteGiveUp(c.ctx)
	}
	if c.observed() {
		c.emit(r, err, 0)
	}
	if c.borrowed {
		c.recycle()
	}
	return err
}

func (c *state) failure(r *result) *Error {
	e := &Error{Attempts: c.runs, Spent: max(c.runs, c.spent) + c.hidden, Last: r.err, Reason: r.reason}
	switch {
	case r.err == nil:
		e.Last = c.last
	case c.last != nil && !r.wasHealthy(c.settings) && r.echoesReason(c.ctx):
		e.Last, e.Reason = c.last, also(r.reason, r.err)
	}
	return e
}
