package retry

import (
	"context"
	"errors"

	"github.com/retrykit/retrykit/policy"
)

// try makes one attempt, through the policies and within the time limits. It
// only reads c, so that hedged copies can share it.
func (c *call) try(ctx context.Context, kind policy.Kind, op func(context.Context) error) (r result) {
	bounded := ctx
	if c.elapsed > 0 {
		var cancel context.CancelFunc
		bounded, cancel = c.clock.WithTimeout(ctx, c.deadline.Sub(c.clock.Now()))
		defer cancel()
	}
	for revoked := true; revoked && !r.interrupted(ctx, bounded); {
		revoked = c.admit(ctx, bounded, kind, op, &r)
	}
	return r
}

// admit asks each policy in turn, runs op if all agree, and reports to those
// that did. It returns true if one of them has changed its mind meanwhile.
func (c *call) admit(ctx, bounded context.Context, kind policy.Kind, op func(context.Context) error, r *result) (revoked bool) {
	if len(c.policies) == 0 {
		c.invoke(ctx, bounded, op, r)
		return false
	}
	var room [6]policy.Ticket
	tickets := room[:0]
	news := policy.Result{Attempt: c.attempt(kind)}
	defer func() {
		news.Outcome, news.Err, news.RetryAfter = r.outcome, r.err, r.hint
		report(ctx, c.policies, tickets, &news)
	}()
	for _, p := range c.policies {
		ticket, err := p.Admit(bounded, news.Attempt)
		if err != nil {
			if r.interrupted(ctx, bounded) {
				return false
			}
			if r.reason = err; !errors.Is(err, policy.ErrSkip) {
				r.stop = Refused
			}
			return false
		}
		tickets = append(tickets, ticket)
	}
	for i, ticket := range tickets[:len(tickets)-1] {
		if p, ok := c.policies[i].(policy.Revoker); ok && p.Revoked(ticket) {
			return true
		}
	}
	if !r.interrupted(ctx, bounded) {
		c.invoke(ctx, bounded, op, r)
	}
	return false
}

func (c *call) attempt(kind policy.Kind) policy.Attempt {
	return policy.Attempt{Kind: kind, Clock: c.clock, Rand: c.rand, Deadline: c.deadline}
}

// report tells the policies that gave tickets how the attempt ended, Revokers
// first. It defers, so that one policy's panic costs no other its slot.
func report(ctx context.Context, policies []policy.Policy, tickets []policy.Ticket, news *policy.Result) {
	if len(tickets) == 0 {
		return
	}
	tell := func() {
		news.Ticket = tickets[0]
		policies[0].Report(ctx, *news)
	}
	if len(tickets) == 1 {
		tell()
	} else if _, first := policies[0].(policy.Revoker); first {
		defer report(ctx, policies[1:], tickets[1:], news)
		tell()
	} else {
		defer tell()
		report(ctx, policies[1:], tickets[1:], news)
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
	if c.timed {
		start := c.clock.Now()
		if err = op(attempt); err != nil || c.polling {
			r.took = c.clock.Now().Sub(start)
		}
	} else {
		err = op(attempt)
	}
	if err == nil {
		r.stop, r.outcome, r.runs = Succeeded, policy.Success, 1
		return
	}
	r.timedOut = attempt.Err() != nil
	c.judge(ctx, bounded, err, r)
}
