// Package fallback serves the last good value while its source is down.
package fallback

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/retry"
)

// A Cache remembers the last value that was loaded. It is safe for concurrent
// use, and must not be copied.
type Cache[T any] struct {
	MaxAge time.Duration // of a value that may stand in

	last atomic.Pointer[entry[T]]
}

type entry[T any] struct {
	value  T
	loaded time.Time
}

// Get calls load, with retries. If that gives up or runs out of time, Get
// returns the remembered value as stale. An error that is not retried is the
// source's own answer, such as "deleted": Get returns it and forgets the value.
func (c *Cache[T]) Get(ctx context.Context, load func(context.Context) (T, error), opts ...retry.Option) (value T, stale bool, err error) {
	value, err = retry.Run(ctx, load, opts...)
	_, gaveUp := errors.AsType[*retry.Error](err)
	switch last := c.last.Load(); {
	case err == nil:
		c.last.Store(&entry[T]{value, time.Now()})
	case errors.Is(ctx.Err(), context.Canceled): // no one is waiting for a value
	case !gaveUp:
		c.last.Store(nil)
	case last != nil && time.Since(last.loaded) <= c.MaxAge:
		return last.value, true, nil
	}
	return value, false, err
}
