package policy

import "context"

// Funcs makes a [Policy] of plain functions. Either may be nil.
type Funcs struct {
	Before func(context.Context, Attempt) error   // as [Policy.Admit]
	After  func(context.Context, Attempt, Result) // as [Policy.Report]
}

// Admit calls f.Before.
func (f Funcs) Admit(ctx context.Context, a Attempt) (Ticket, error) {
	if f.Before == nil {
		return 0, nil
	}
	return 0, f.Before(ctx, a)
}

// Report calls f.After.
func (f Funcs) Report(ctx context.Context, a Attempt, _ Ticket, r Result) {
	if f.After != nil {
		f.After(ctx, a, r)
	}
}

// Gate makes a [Policy] of a function that waits or refuses, such as the Wait
// method of a golang.org/x/time/rate Limiter. It runs before every attempt.
func Gate(wait func(context.Context) error) Policy {
	require(wait != nil, "Gate", "the function must not be nil")
	return Funcs{Before: func(ctx context.Context, _ Attempt) error { return wait(ctx) }}
}
