package policy

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"
)

// ErrFull is the reason when no slot of a [Bulkhead] came free in time.
var ErrFull = errors.New("bulkhead is full")

// A Bulkhead lets at most n attempts run at once. The rest wait their turn,
// first come first served. No slot is held during a backoff.
type Bulkhead struct {
	slots   *semaphore.Weighted
	wait    time.Duration
	bounded bool
}

// A BulkheadOption configures [NewBulkhead].
type BulkheadOption func(*Bulkhead)

// NewBulkhead returns a bulkhead with n slots.
func NewBulkhead(n int, opts ...BulkheadOption) *Bulkhead {
	require(n > 0, "NewBulkhead", "the number of slots must be positive")
	return apply(&Bulkhead{slots: semaphore.NewWeighted(int64(n))}, opts)
}

// WithSlotWait ends a call with [ErrFull] once it has waited d for a slot;
// zero does so at once. By default it waits as long as the call may last.
func WithSlotWait(d time.Duration) BulkheadOption {
	require(d >= 0, "WithSlotWait", "must not be negative")
	return func(b *Bulkhead) { b.wait, b.bounded = d, true }
}

// Admit implements [Policy].
func (b *Bulkhead) Admit(ctx context.Context, a Attempt) (Ticket, error) {
	if b.slots.TryAcquire(1) {
		return 0, nil
	}
	waiting := ctx
	if b.bounded {
		var cancel context.CancelFunc
		waiting, cancel = a.Clock.WithTimeout(ctx, b.wait)
		defer cancel()
	}
	err := b.slots.Acquire(waiting, 1)
	if err != nil && ctx.Err() == nil {
		err = ErrFull
	}
	return 0, err
}

// Report implements [Policy].
func (b *Bulkhead) Report(context.Context, Attempt, Ticket, Result) { b.slots.Release(1) }
