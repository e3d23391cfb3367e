package policy

import (
	"cmp"
	"time"
)

// A BreakerOption configures [NewBreaker].
type BreakerOption func(*Breaker)

// NewBreaker returns a closed breaker.
func NewBreaker(opts ...BreakerOption) *Breaker {
	b := apply(&Breaker{threshold: 5, cooldown: 10 * time.Second, probes: 1}, opts)
	b.maxCooldown = cmp.Or(b.maxCooldown, b.cooldown)
	require(b.maxCooldown >= b.cooldown, "WithMaxCooldown", "must not be less than the cooldown")
	return b
}

// WithFailures opens the breaker after n failures in a row. The default is 5.
func WithFailures(n int) BreakerOption {
	require(n > 0, "WithFailures", "must be positive")
	return func(b *Breaker) { b.threshold, b.rate, b.window = n, 0, nil }
}

// WithFailureRate opens the breaker instead when a failure brings the share of
// failed attempts over the last span to rate or more, provided that there were
// atLeast attempts.
func WithFailureRate(rate float64, atLeast int, span time.Duration) BreakerOption {
	require(rate > 0 && rate <= 1, "WithFailureRate", "the rate must be above 0 and at most 1")
	require(atLeast > 0 && span > 0, "WithFailureRate", "the count and the span must be positive")
	return func(b *Breaker) { b.threshold, b.rate, b.window = atLeast, rate, &window{span: span} }
}

// WithCooldown sets how long the breaker stays open. The default is 10 s.
func WithCooldown(d time.Duration) BreakerOption {
	require(d > 0, "WithCooldown", "must be positive")
	return func(b *Breaker) { b.cooldown = d }
}

// WithMaxCooldown doubles the cooldown after each probe that fails, up to d.
// It starts over when the breaker closes. By default it does not grow.
func WithMaxCooldown(d time.Duration) BreakerOption {
	require(d > 0, "WithMaxCooldown", "must be positive")
	return func(b *Breaker) { b.maxCooldown = d }
}

// WithProbes closes the breaker only after n healthy probes, which run one at
// a time. A failure among them opens it again. The default is 1.
func WithProbes(n int) BreakerOption {
	require(n > 0, "WithProbes", "must be positive")
	return func(b *Breaker) { b.probes = n }
}

// WithOpenWait makes an attempt wait up to d for the breaker to let it through.
// With clock.Never it waits as long as its call may last, so that a worker
// under retry.Forever outlives an outage. Waiting spends no attempt.
//
// An attempt that cannot outwait the cooldown is refused at once, and so is a
// [Hedge]. The default is zero: every attempt is refused at once.
func WithOpenWait(d time.Duration) BreakerOption {
	require(d >= 0, "WithOpenWait", "must not be negative")
	return func(b *Breaker) { b.patience = d }
}

// WithStateChange calls f after each change of state, on the goroutine that
// caused it and outside the breaker's lock. Calls may therefore overlap.
func WithStateChange(f func(from, to State)) BreakerOption {
	require(f != nil, "WithStateChange", "the function must not be nil")
	return func(b *Breaker) { b.onChange = f }
}
