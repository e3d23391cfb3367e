// Package fanout makes many calls at once, on one retry budget.
package fanout

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// Map calls op for each input, at most width at a time, and returns the
// results in order. All retries draw on budget. The first call that fails for
// good cancels the rest, and its error is returned. A width below 1 is 1.
func Map[In, Out any](ctx context.Context, inputs []In, width int, budget *policy.Budget,
	op func(context.Context, In) (Out, error), opts ...retry.Option,
) ([]Out, error) {
	shared := retry.Options(retry.Options(opts...), retry.WithPolicy(budget))
	results := make([]Out, len(inputs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(width, 1))
	for i, in := range inputs {
		group.Go(func() (err error) {
			results[i], err = retry.Run(ctx, func(ctx context.Context) (Out, error) { return op(ctx, in) }, shared)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return results, nil
}
