// Package alarm has a timer that lets go of its value when it is stopped.
//
// The runtime may keep a stopped timer, and all that its function refers to,
// until it would have been due. In a busy process, that would be seconds'
// worth of finished requests.
package alarm

import (
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/clock"
)

// A Timer is a call scheduled by [After]. It is not safe for concurrent use.
type Timer[T any] struct {
	timer clock.Timer
	value *T
	due   *atomic.Pointer[T] // timer's only path to value
}

// After calls f(value) once d has passed on c. f must not itself refer to value.
func After[T any](c clock.Clock, d time.Duration, value *T, f func(*T)) Timer[T] {
	due := new(atomic.Pointer[T])
	due.Store(value)
	return Timer[T]{value: value, due: due, timer: c.AfterFunc(d, func() {
		if value := due.Load(); value != nil {
			f(value)
		}
	})}
}

// Stop cancels the call, unless it has begun.
func (t Timer[T]) Stop() {
	t.due.Store(nil)
	t.timer.Stop()
}

// Reset schedules the call for d from now.
func (t Timer[T]) Reset(d time.Duration) {
	t.due.Store(t.value)
	t.timer.Reset(d)
}
