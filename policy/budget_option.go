package policy

import (
	"math"
	"time"
)

// A BudgetOption configures [NewBudget].
type BudgetOption func(*Budget)

// NewBudget returns a full budget.
func NewBudget(opts ...BudgetOption) *Budget {
	b := apply(&Budget{
		bucket:     bucket{size: 10, perSecond: 1},
		income:     income{perSuccess: 0.1},
		patience:   patience{wait: time.Second, stretch: true},
		maxWaiters: 14_000, // an outage at 5,000 calls/s then holds under 300 MB
	}, opts)
	b.bucket.tokens = b.bucket.size
	b.idle.Store(true)
	return b
}

// WithTokens sets the size of the bucket. The default is 10.
func WithTokens(n int) BudgetOption {
	require(n > 0, "WithTokens", "must be positive")
	return func(b *Budget) { b.bucket.size = float64(n) }
}

// WithTokensPerSuccess sets what each healthy answer adds. The default is 0.1.
func WithTokensPerSuccess(n float64) BudgetOption {
	require(n >= 0 && !math.IsInf(n, 0), "WithTokensPerSuccess", "must be finite and not negative")
	return func(b *Budget) { b.income.perSuccess = n }
}

// WithTokensPerSecond sets what time adds. The default is 1.
func WithTokensPerSecond(n float64) BudgetOption {
	require(n >= 0 && !math.IsInf(n, 0), "WithTokensPerSecond", "must be finite and not negative")
	return func(b *Budget) { b.bucket.perSecond = n }
}

// WithTokenWait sets how long a retry waits for a token, and turns off the hold
// that [Budget] describes: a retry takes any free token at once. Zero is
// fail-fast: a retry that finds no token ends its call.
//
// Without this option, a retry that is not held waits for 1 s.
func WithTokenWait(d time.Duration) BudgetOption {
	require(d >= 0, "WithTokenWait", "must not be negative")
	return func(b *Budget) { b.patience = patience{wait: d} }
}

// WithMaxWaiters sets how many retries may wait at once. Any more are skipped
// unless a token is free, so that their calls end sooner and release their
// memory. The default is 14,000.
func WithMaxWaiters(n int) BudgetOption {
	require(n > 0, "WithMaxWaiters", "must be positive")
	return func(b *Budget) { b.maxWaiters = n }
}
