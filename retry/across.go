package retry

import (
	"context"

	"github.com/retrykit/retrykit/policy"
)

// Across is [Run] for an operation that any member of a pool can serve. Each
// attempt is given a member, and a retry goes to one that the call has not
// tried. If that member has not been set aside for failing, it goes at once.
//
// An attempt passes the pool's policies, by default one [policy.Budget], then
// those of its member, and then those of opts. With an empty pool, the error
// matches [policy.ErrNoMembers].
func Across[T any, E comparable](ctx context.Context, pool *policy.Pool[E], op func(context.Context, E) (T, error), opts ...Option) (v T, err error) {
	var c state
	if err := c.begin(ctx, opts); err != nil {
		return v, err
	}
	if pool == nil {
		return v, invalidError("Across: the pool must not be nil")
	}
	c.first, _ = pool.Policies()
	var (
		route  = pool.Route()
		a      policy.Attempt
		member E
		r      result
	)
	choose := func(refusal error) (policies []policy.Policy, err error) {
		member, policies, err = route.Next(a, refusal)
		return policies, err
	}
	attempt := func(ctx context.Context) (err error) {
		v, err = op(ctx, member)
		return err
	}
	err = c.loop(&r, func(kind policy.Kind) {
		c.describe(&a, kind)
		c.try(c.ctx, &a, choose, attempt, &r)
		r.elsewhere = r.stop == Retrying && r.runs > 0 && !r.outcome.Healthy() && route.Elsewhere(c.clock)
	})
	return v, err
}
