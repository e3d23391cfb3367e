package retry

import (
	"context"
	"errors"

	"github.com/retrykit/retrykit/policy"
)

// try makes one attempt, through the policies and within the time limits, and
// puts its result in r. It only reads c, so that hedged copies can share it.
func (c *call) try(ctx context.Context, kind policy.Kind, op func(context.Context) error, r *result) {
	*r = result{}
	bounded := ctx
	if c.elapsed > 0 {
		var cancel context.CancelFunc
		bounded, cancel = c.clock.WithTimeout(ctx, c.deadline.Sub(c.clock.Now()))
		defer cancel()
	}
	for bounded.Err() == nil {
		if len(c.policies) == 0 {
			c.invoke(ctx, bounded, op, r)
			return
		}
		if c.admit(ctx, bounded, kind, op, r) {
			return
		}
	}
	r.interrupt(ctx)
}

// admit asks each policy in turn, runs op if all agree, and reports to those
// that did. It returns false if nothing was settled, because bounded ended or
// a policy changed its mind meanwhile.
func (c *call) admit(ctx, bounded context.Context, kind policy.Kind, op func(context.Context) error, r *result) (settled bool) {
	var room [6]policy.Ticket
	tickets := room[:0]
	defer func() { c.report(ctx, kind, tickets, r, 0) }()
	for _, p := range c.policies {
		ticket, err := p.Admit(bounded, c.attempt(kind))
		if err != nil {
			if r.reason = err; !errors.Is(err, policy.ErrSkip) {
				r.stop = Refused
			}
			return bounded.Err() == nil
		}
		tickets = append(tickets, ticket)
	}
	for i, ticket := range tickets[:len(tickets)-1] {
		if p := c.policies[i].revoker; p != nil && p.Revoked(ticket) {
			return false
		}
	}
	if bounded.Err() != nil {
		return false
	}
	c.invoke(ctx, bounded, op, r)
	if c.halt != nil && (r.stop != Retrying || r.hint > 0) {
		c.halt()
	}
	return true
}

func (c *call) attempt(kind policy.Kind) policy.Attempt {
	return policy.Attempt{Kind: kind, Flexible: kind == policy.Retry && c.flexible, Number: c.spent + 1, Name: c.name, Path: c.path, Previous: c.took, Clock: c.clock, Rand: c.rand}
}

// report tells the policies that gave tickets how the attempt ended. It goes
// over them twice, from the given turn: first for Revokers, then for the rest.
func (c *call) report(ctx context.Context, kind policy.Kind, tickets []policy.Ticket, r *result, turn int) {
	n := len(tickets)
	defer func() {
		if turn < 2*n { // one policy's panic costs no other its slot
			c.report(ctx, kind, tickets, r, turn+1)
		}
	}()
	for ; turn < 2*n; turn++ {
		i, revokers := turn, turn < n
		if !revokers {
			i -= n
		}
		if p := &c.policies[i]; (p.revoker != nil) == revokers {
			p.Report(ctx, c.attempt(kind), tickets[i], policy.Result{Outcome: r.outcome, Took: r.took, Err: r.err, RetryAfter: r.hint})
		}
	}
}

// invoke runs op, which the policies have admitted.
func (c *call) invoke(ctx, bounded context.Context, op func(context.Context) error, r *result) {
	if c.resetAfter > 0 {
		bounded = ctx
	}
	attempt := bounded
	if c.timeout > 0 {
		var cancel context.CancelFunc
		attempt, cancel = c.clock.WithTimeout(bounded, c.timeout)
		defer cancel()
	}
	r.outcome = policy.Abandoned // stands if op panics
	var err error
	if c.timed || len(c.policies) > 0 {
		start := c.clock.Now()
		if err = op(attempt); err != nil || c.polling || len(c.policies) > 0 {
			r.took = c.clock.Now().Sub(start)
		}
	} else {
		err = op(attempt)
	}
	switch err {
	case nil:
		r.stop, r.outcome, r.runs = Succeeded, policy.Success, 1
	case errNotRun:
		r.outcome = policy.NotRun
	default:
		r.timedOut = c.limitsAttempts() && attempt.Err() != nil
		c.judge(ctx, bounded, err, r)
	}
}
