package policy

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// ErrOpen is the reason when a [Breaker] refuses an attempt.
var ErrOpen = errors.New("circuit breaker is open")

// A State is the position of a [Breaker].
type State uint8

// The states of a breaker.
const (
	Closed   State = iota // attempts pass
	Open                  // attempts are refused
	HalfOpen              // one probe at a time passes
)

// String returns "closed", "open" or "half-open".
func (s State) String() string { return name(int(s), "closed", "open", "half-open") }

// A Breaker ends calls at once while a server is failing. It opens after 5
// failures in a row, refuses every attempt for 10 s, and then lets a probe
// through, whose result closes it or opens it again.
//
// Only a [Failure] counts against the server, and a [Throttled] or
// [Abandoned] attempt counts for nothing. A probe that shows nothing, or hangs
// for the cooldown, makes way for another. Results of attempts admitted in an
// earlier state are ignored.
type Breaker struct {
	threshold int     // failures in a row, or the fewest attempts that make a rate
	rate      float64 // 0 to count failures in a row
	cooldown  time.Duration
	onChange  func(from, to State)

	// While it is closed and clean, a success reads these and takes no lock.
	epoch    atomic.Int64 // the number of changes of state, above the state
	failures atomic.Int64 // in a row

	mu     sync.Mutex
	window *window // nil unless rate is set
	wait   hold    // the cooldown, or the time allowed to the probe
	probe  uint16  // numbers the probes
}

// A ticket is the epoch, above the number of the probe.
const (
	stateBits = 2
	probeBits = 16
)

// A BreakerOption configures [NewBreaker].
type BreakerOption func(*Breaker)

// NewBreaker returns a closed breaker.
func NewBreaker(opts ...BreakerOption) *Breaker {
	return apply(&Breaker{threshold: 5, cooldown: 10 * time.Second}, opts)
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

// WithStateChange calls f after each change of state, on the goroutine that
// caused it and outside the breaker's lock. Calls may therefore overlap.
func WithStateChange(f func(from, to State)) BreakerOption {
	require(f != nil, "WithStateChange", "the function must not be nil")
	return func(b *Breaker) { b.onChange = f }
}

// State returns the current state. An open breaker becomes half-open when the
// first attempt arrives after the cooldown.
func (b *Breaker) State() State { return stateOf(b.epoch.Load()) }

func stateOf(epoch int64) State { return State(epoch & (1<<stateBits - 1)) }

// Admit implements [Policy].
func (b *Breaker) Admit(_ context.Context, a Attempt) (Ticket, error) {
	if epoch := b.epoch.Load(); stateOf(epoch) == Closed {
		return Ticket(epoch << probeBits), nil
	}
	b.mu.Lock()
	defer b.unlock(b.State())
	if b.State() != Closed {
		now := a.Clock.Now()
		if b.wait.left(now) > 0 {
			return 0, ErrOpen
		}
		if b.State() == Open {
			b.moveTo(HalfOpen)
		}
		b.wait = hold{now, b.cooldown}
		b.probe++
	}
	return Ticket(b.epoch.Load()<<probeBits | int64(b.probe)), nil
}

// Revoked implements [Revoker]: consent lapses when the state changes.
func (b *Breaker) Revoked(t Ticket) bool { return int64(t>>probeBits) != b.epoch.Load() }

// Report implements [Policy].
func (b *Breaker) Report(_ context.Context, a Attempt, t Ticket, r Result) {
	if r.Outcome.Healthy() && b.rate == 0 && b.State() == Closed && b.failures.Load() == 0 {
		return
	}
	b.mu.Lock()
	defer b.unlock(b.State())
	probing := b.State() == HalfOpen
	switch {
	case b.Revoked(t):
	case r.Outcome != Failure && !r.Outcome.Healthy():
		if probing && uint16(t) == b.probe {
			b.wait = hold{}
		}
	case probing && r.Outcome.Healthy():
		b.moveTo(Closed)
	case probing || b.trips(a, r):
		b.moveTo(Open)
		b.wait = hold{a.Clock.Now(), b.cooldown}
	}
}

// trips counts a result while closed, and reports whether to open.
func (b *Breaker) trips(a Attempt, r Result) bool {
	if b.window != nil {
		sum := b.window.add(a.Clock.Now(), tallyOf(r.Outcome))
		return r.Outcome == Failure && sum.finished() >= b.threshold &&
			float64(sum.unhealthy)/float64(sum.finished()) >= b.rate
	}
	if r.Outcome != Failure {
		b.failures.Store(0)
		return false
	}
	return b.failures.Add(1) >= int64(b.threshold)
}

func (b *Breaker) moveTo(s State) {
	b.epoch.Store((b.epoch.Load()>>stateBits+1)<<stateBits | int64(s))
	b.failures.Store(0)
	if b.window != nil {
		*b.window = window{span: b.window.span}
	}
}

// unlock releases b.mu, and then announces any change from the given state.
func (b *Breaker) unlock(from State) {
	to := b.State()
	b.mu.Unlock()
	if to != from && b.onChange != nil {
		b.onChange(from, to)
	}
}
