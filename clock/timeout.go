package clock

import (
	"context"
	"errors"
	"sync"
	"time"
)

// WithTimeout returns a context that ends with context.DeadlineExceeded when
// fake time has moved on by d. Its Deadline method reports the parent's: a
// fake time would mislead whatever compares it with the real one.
func (f *Fake) WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx := &timeoutContext{Context: parent, clock: f, deadline: f.Now().Add(d), followers: map[*follower]struct{}{}}
	ctx.signal, ctx.cancel = context.WithCancelCause(parent)
	if d <= 0 {
		ctx.expire()
		return ctx, ctx.expire
	}
	timer := f.AfterFunc(d, ctx.expire)
	return ctx, func() {
		timer.Stop()
		ctx.cancel(nil)
	}
}

// TimeLeft returns the fake time until a context made by [Fake.WithTimeout] ends
// ctx, or [Never]. A real deadline does not count: fake waits do not use it up.
func (f *Fake) TimeLeft(ctx context.Context) time.Duration {
	// Below context.WithoutCancel, the value remains but the timeout does not apply.
	timeout, ok := ctx.Value(timeoutKey{f}).(*timeoutContext)
	if !ok || ctx.Done() == nil || timeout.Err() != nil && ctx.Err() == nil {
		return Never
	}
	return min(timeout.deadline.Sub(f.Now()), f.TimeLeft(timeout.Context))
}

// timeoutContext takes its values from the parent and not from signal, which
// hides signal from package context. Derived contexts would otherwise attach
// to it directly, and end with Canceled.
type timeoutContext struct {
	context.Context
	clock    *Fake
	deadline time.Time
	signal   context.Context
	cancel   context.CancelCauseFunc

	mu        sync.Mutex
	followers map[*follower]struct{} // one for each live derived context
}

type follower struct {
	end  func()
	stop func() bool
}

type timeoutKey struct{ clock *Fake }

func (c *timeoutContext) Value(key any) any {
	if key == (timeoutKey{c.clock}) {
		return c
	}
	return c.Context.Value(key)
}

func (c *timeoutContext) Done() <-chan struct{} { return c.signal.Done() }

func (c *timeoutContext) Err() error {
	if err := c.Context.Err(); err != nil {
		c.cancel(err) // the news may still be on its way
	}
	err := c.signal.Err()
	if err != nil && errors.Is(context.Cause(c.signal), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return err
}

// AfterFunc is how package context attaches a derived context.
func (c *timeoutContext) AfterFunc(end func()) (stop func() bool) {
	f := &follower{end, context.AfterFunc(c.signal, end)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.followers[f] = struct{}{}
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.followers, f)
		return f.stop()
	}
}

// expire also ends the contexts derived directly from c before it returns, so
// that time does not move on while they are live. Package context ends those
// behind another layer, such as WithValue, on a goroutine.
func (c *timeoutContext) expire() {
	c.mu.Lock()
	var ends []func()
	for f := range c.followers {
		if f.stop() {
			ends = append(ends, f.end)
		}
	}
	c.mu.Unlock()
	c.cancel(context.DeadlineExceeded)
	for _, end := range ends {
		end()
	}
}
