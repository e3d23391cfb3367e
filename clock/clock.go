// Package clock is retrykit's source of time. Every wait, timeout and
// timestamp in the library goes through a [Clock], so a test that passes a
// [Fake] to retry.WithClock runs minutes of backoff in microseconds. Only the
// limits on draining or peeking at a response use real time.
//
// [Real] also works inside a testing/synctest bubble.
package clock

import (
	"context"
	"math"
	"time"
)

// A Clock tells time and waits. It must be safe for concurrent use.
type Clock interface {
	// Now returns the current time.
	Now() time.Time

	// Sleep waits for d. If ctx ends first, it returns ctx.Err().
	Sleep(ctx context.Context, d time.Duration) error

	// AfterFunc calls f once d has passed, but never from within AfterFunc
	// itself. f must not block.
	AfterFunc(d time.Duration, f func()) Timer

	// WithTimeout is context.WithTimeout, with d measured on this clock.
	WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc)

	// TimeLeft returns how long ctx has until a timeout on this clock ends it,
	// or [Never]. For the real clock, that is the context's deadline.
	TimeLeft(ctx context.Context) time.Duration
}

// Never is the time left to a context that has no timeout.
const Never time.Duration = math.MaxInt64

// A Timer is a call scheduled by [Clock.AfterFunc].
type Timer interface {
	// Stop cancels the call, and reports whether it was still pending.
	Stop() bool

	// Reset schedules the call for d from now, and reports whether it was
	// still pending.
	Reset(d time.Duration) bool
}

// Real returns the clock of package time.
func Real() Clock { return system{} }

type system struct{}

func (system) Now() time.Time { return time.Now() }

func (system) Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	timer := time.NewTimer(d)
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		timer.Stop()
		return ctx.Err()
	}
}

func (system) AfterFunc(d time.Duration, f func()) Timer { return time.AfterFunc(d, f) }

func (system) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, d)
}

func (system) TimeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return Never
}
