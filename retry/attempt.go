package retry

import (
	"context"
	"errors"
	"time"

	"github.com/retrykit/retrykit/internal/latency"
	"github.com/retrykit/retrykit/policy"
)

// A router chooses where an attempt goes, as [Adapter.Route] does, and returns
// the policies of that place.
type router func(refusal error) ([]policy.Policy, error)

// An operation makes one attempt.
type operation func(context.Context) error

// What an operation in a race answers when it has no result to give.
var (
	errNotRun = errors.New("admitted after the race had closed")
	errLost   = errors.New("cancelled because another copy won")
)

// describe fills in what the policies are told of the next attempt.
func (c *state) describe(a *policy.Attempt, kind policy.Kind) {
	a.Kind, a.Flexible, a.Number = kind, c.flexible, c.spent+1
	a.Name, a.Path, a.Previous = c.name, c.path, c.took
	a.Clock, a.Rand = c.clock, c.rand
}

// once plays a round that is a single attempt, with nowhere to choose.
func (c *state) once(kind policy.Kind, op operation, r *result) {
	var a policy.Attempt
	c.describe(&a, kind)
	c.try(c.ctx, &a, nil, op, r)
}

// try makes one attempt, through the policies and within the time limits, and
// puts its result in r. route may be nil.
func (c *state) try(ctx context.Context, a *policy.Attempt, route router, op operation, r *result) {
	*r = result{}
	bounded := ctx
	if c.elapsed > 0 {
		var cancel context.CancelFunc
		bounded, cancel = c.clock.WithTimeout(ctx, c.deadline.Sub(c.clock.Now()))
		defer cancel()
	}
	for bounded.Err() == nil {
		if route == nil && len(c.policies) == 0 {
			c.invoke(ctx, bounded, a, false, op, r)
			return
		}
		if c.admit(ctx, bounded, a, route, op, r) {
			return
		}
		*r = result{}
	}
	r.interrupt(ctx)
}

// admit asks each policy in turn, runs op if all agree, and reports to those
// that did. It returns false if nothing was settled, because bounded ended or
// a policy changed its mind meanwhile.
func (c *state) admit(ctx, bounded context.Context, a *policy.Attempt, route router, op operation, r *result) (settled bool) {
	var passed admission
	defer passed.report(ctx, a, 0, r)
	err := passed.ask(bounded, a, c.first)
	if err == nil && route != nil {
		err = passed.route(bounded, a, route)
	}
	if err == nil {
		err = passed.ask(bounded, a, c.policies)
	}
	if err != nil {
		if r.reason = err; !errors.Is(err, policy.ErrSkip) {
			r.stop = Refused
		}
		return bounded.Err() == nil
	}
	if passed.revoked() || bounded.Err() != nil {
		return false
	}
	c.invoke(ctx, bounded, a, passed.wantsTime, op, r)
	if c.race != nil && r.stop != Succeeded {
		c.race.hear(r)
	}
	return true
}

// invoke runs op, which the policies have admitted.
func (c *state) invoke(ctx, bounded context.Context, a *policy.Attempt, wantsTime bool, op operation, r *result) {
	if c.resetAfter > 0 {
		bounded = ctx
	}
	attempt := bounded
	if c.timeout > 0 {
		var cancel context.CancelFunc
		attempt, cancel = c.clock.WithTimeout(bounded, c.timeout)
		defer cancel()
	}
	if c.tracer != nil {
		var end func(policy.Result)
		attempt, end = c.tracer.StartAttempt(attempt, *a)
		defer func() {
			var told policy.Result
			r.tell(&told)
			end(told)
		}()
		wantsTime = true
	}
	r.outcome = policy.Abandoned // stands if op panics
	var start latency.Instant
	if c.timed || wantsTime {
		start = latency.Now(c.clock)
	}
	err := op(attempt)
	if wantsTime || c.timed && (err != nil || c.polling) {
		r.took = latency.Now(c.clock).Sub(start)
	}
	switch err {
	case nil:
		r.stop, r.outcome, r.runs = Succeeded, policy.Success, 1
	case errNotRun:
		r.outcome = policy.NotRun
	case errLost:
		r.stop, r.err, r.runs = Canceled, context.Canceled, 1
	default:
		r.timedOut = r.timedOut || c.limitsAttempts() && attempt.Err() != nil && ctx.Err() == nil
		c.judge(ctx, bounded, err, r)
	}
}

// forecast returns the refusal that a policy is bound to give after the wait, if any.
func (c *state) forecast(kind policy.Kind, wait time.Duration) error {
	for _, list := range [...][]policy.Policy{c.first, c.policies} {
		for _, p := range list {
			if f, ok := p.(policy.Forecaster); ok && wait > 0 {
				var a policy.Attempt
				c.describe(&a, kind)
				if err := f.Forecast(a, wait); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
