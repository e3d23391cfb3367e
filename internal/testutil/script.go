// Package testutil has what retrykit's tests share: checks, scripted
// operations, raw HTTP/2 frames, and rapid generators.
package testutil

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/retrykit/retrykit/clock"
)

// ErrBoom is an ordinary failure.
var ErrBoom = errors.New("boom")

// A Step is one run of a scripted operation.
type Step struct {
	Takes time.Duration
	Err   error
}

// A Script is an operation that plays its steps in order, and then repeats the
// last. Each run returns its own number, from 1.
type Script struct {
	clock clock.Clock
	steps []Step
	began time.Time

	mu     sync.Mutex
	starts []time.Duration
}

// NewScript returns a script whose steps take their time on c.
func NewScript(c clock.Clock, steps ...Step) *Script {
	return &Script{clock: c, steps: steps, began: c.Now()}
}

// Op is the operation. A step cut short returns its context's error.
func (s *Script) Op(ctx context.Context) (int, error) {
	s.mu.Lock()
	s.starts = append(s.starts, s.Elapsed())
	n := len(s.starts)
	s.mu.Unlock()
	step := s.steps[min(n, len(s.steps))-1]
	if step.Takes > 0 {
		if err := s.clock.Sleep(ctx, step.Takes); err != nil {
			return n, err
		}
	}
	return n, step.Err
}

// Starts returns when each run began, since the script was made.
func (s *Script) Starts() []time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]time.Duration(nil), s.starts...)
}

// Elapsed returns the time since the script was made.
func (s *Script) Elapsed() time.Duration { return s.clock.Now().Sub(s.began) }
