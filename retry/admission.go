package retry

import (
	"context"

	"github.com/retrykit/retrykit/policy"
)

// An admission is the policies that have let one attempt through, in order.
type admission struct {
	n         int
	few       [6]pass // so that the usual number of policies needs no allocation
	more      []pass
	wantsTime bool // one of them may read Result.Took
}

// A pass is one policy's consent.
type pass struct {
	policy policy.Policy // nil once it has heard the result
	ticket policy.Ticket
}

func (d *admission) at(i int) *pass {
	if i < len(d.few) {
		return &d.few[i]
	}
	return &d.more[i-len(d.few)]
}

// ask puts the attempt to each policy in turn, and returns the first refusal.
func (d *admission) ask(ctx context.Context, a *policy.Attempt, policies []policy.Policy) error {
	for _, p := range policies {
		ticket, err := p.Admit(ctx, *a)
		if err != nil {
			return err
		}
		if d.n >= len(d.few)+len(d.more) {
			d.more = append(d.more, pass{})
		}
		*d.at(d.n) = pass{p, ticket}
		d.n++
		switch p.(type) {
		case *policy.Budget, *policy.Breaker, *policy.Bulkhead, *policy.Pause, *policy.Throttle:
		default: // two readings of the clock cost more than all the rest of a success
			d.wantsTime = true
		}
	}
	return nil
}

// route asks the policies of one place after another, until those of one agree.
func (d *admission) route(ctx context.Context, a *policy.Attempt, route router) (refusal error) {
	for before := d.n; ; d.n = before {
		policies, err := route(refusal)
		if err != nil {
			return err
		}
		if refusal = d.ask(ctx, a, policies); refusal == nil || ctx.Err() != nil {
			return refusal
		}
		d.report(ctx, a, before, &result{})
	}
}

// revoked reports whether a policy withdrew its consent while the attempt
// waited in a later one.
func (d *admission) revoked() bool {
	for i := range d.n - 1 {
		p := d.at(i)
		if revoker, ok := p.policy.(policy.Revoker); ok && revoker.Revoked(p.ticket) {
			return true
		}
	}
	return false
}

// told returns what policies and tracers are told of an attempt's result.
func (r *result) told() policy.Result {
	return policy.Result{Outcome: r.outcome, Partial: r.partial, Took: r.took, Err: r.err, RetryAfter: r.hint}
}

// report tells the policies from the given one on how the attempt ended:
// Revokers first, since the others may release attempts that are waiting.
func (d *admission) report(ctx context.Context, a *policy.Attempt, from int, r *result) {
	done := false
	defer func() {
		if !done { // one policy's panic costs no other its slot
			d.report(ctx, a, from, r)
		}
	}()
	heard := r.told()
	for _, revokersOnly := range [...]bool{true, false} {
		for i := from; i < d.n; i++ {
			pass := d.at(i)
			p := pass.policy
			if _, revoker := p.(policy.Revoker); revoker || p != nil && !revokersOnly {
				pass.policy = nil
				p.Report(ctx, *a, pass.ticket, heard)
			}
		}
	}
	done = true
}
