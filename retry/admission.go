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
	policy  policy.Policy // nil once it has heard the result
	ticket  policy.Ticket
	revoker bool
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
		pass := d.at(d.n)
		d.n++
		pass.policy, pass.ticket = p, ticket
		switch p.(type) { // these never read Result.Took, which costs more than all the rest of a success
		case *policy.Breaker, *policy.Pause:
			pass.revoker = true
		case *policy.Budget, *policy.Bulkhead, *policy.Throttle:
			pass.revoker = false
		default:
			_, pass.revoker = p.(policy.Revoker)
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
		if p := d.at(i); p.revoker && p.policy.(policy.Revoker).Revoked(p.ticket) {
			return true
		}
	}
	return false
}

// tell fills in what policies and tracers are told of an attempt's result.
func (r *result) tell(told *policy.Result) {
	told.Outcome, told.Partial, told.Took, told.Err, told.RetryAfter = r.outcome, r.partial, r.took, r.err, r.hint
}

// report tells the policies from the given one on how the attempt ended:
// Revokers first, since the others may release attempts that are waiting.
func (d *admission) report(ctx context.Context, a *policy.Attempt, from int, r *result) {
	var told policy.Result
	r.tell(&told)
	done := false
	defer func() {
		if !done { // one policy's panic costs no other its slot
			d.report(ctx, a, from, r)
		}
	}()
	for turn := 0; !done; turn++ {
		skipped := false
		for i := from; i < d.n; i++ {
			switch pass := d.at(i); {
			case pass.policy == nil:
			case turn == 0 && !pass.revoker:
				skipped = true
			default:
				p := pass.policy
				pass.policy = nil
				p.Report(ctx, *a, pass.ticket, told)
			}
		}
		done = !skipped
	}
}
