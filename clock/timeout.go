package clock

import (
	"context"
	"errors"
	"time"
)

var errExpired = errors.New("fake timeout expired")

// WithTimeout returns a context that ends with context.DeadlineExceeded when
// fake time has moved on by d. Its Deadline method reports the parent's: a
// fake time would mislead whatever compares it with the real one.
func (f *Fake) WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	signal, cancel := context.WithCancelCause(parent)
	expire := func() { cancel(errExpired) }
	ctx := &timeoutContext{Context: parent, signal: signal}
	if d <= 0 {
		expire()
		return ctx, expire
	}
	timer := f.AfterFunc(d, expire)
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

// timeoutContext takes its values from the parent and not from signal, which
// hides signal from package context. Derived contexts would otherwise attach
// to it directly, and end with Canceled.
type timeoutContext struct {
	context.Context
	signal context.Context
}

func (c *timeoutContext) Done() <-chan struct{} { return c.signal.Done() }

func (c *timeoutContext) Err() error {
	err := c.signal.Err()
	if err != nil && errors.Is(context.Cause(c.signal), errExpired) {
		return context.DeadlineExceeded
	}
	return err
}
