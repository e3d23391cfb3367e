package retry

import (
	"context"
	"sync"
	"time"

	"github.com/retrykit/retrykit/policy"
)

// Hedge is [Run] for an operation that is sometimes slow. Each time after
// passes with no answer it starts another copy, up to [WithMaxCopies] at once
// and within the attempt limit. op must be safe to run concurrently.
//
// The first success wins, and an error that is not retried also ends the race.
// Any other failure waits for the remaining copies; when all have failed,
// Hedge backs off and starts again. Extra copies pass through the policies,
// where a wait or a refusal affects only that copy.
//
// Hedge cancels the context of every copy, the winner's too, and waits for
// them before it returns. [WithRelease] frees the results that lost.
func Hedge[T any](ctx context.Context, after time.Duration, op func(context.Context) (T, error), opts ...Option) (v T, err error) {
	if after < 0 {
		return v, invalidError("Hedge(%v): must not be negative", after)
	}
	s, borrowed := resolve(opts)
	release, ok := s.release.(func(T))
	mismatch := !ok && s.release != nil
	if borrowed {
		s.recycle()
	}
	if mismatch {
		return v, invalidError("WithRelease: its function does not take the operation's result type")
	}
	h := &hedge[T]{op: op, release: release}
	answer, err := h.run(ctx, &Plan{Adapter: h, Hedge: after}, true, opts)
	if answer != nil {
		v = answer.(*hedged[T]).value
	}
	return v, err
}

// A hedge is the [Adapter] of an ordinary function.
type hedge[T any] struct {
	Call
	op      func(context.Context) (T, error)
	release func(T) // may be nil
}

func (h *hedge[T]) Route(policy.Attempt, error) (Try, []policy.Policy, error) {
	return &hedged[T]{hedge: h}, nil, nil
}

func (*hedge[T]) Label(e Event, _ Try) Event { return e }

// A hedged is one run of the function.
type hedged[T any] struct {
	hedge *hedge[T]
	value T
	err   error

	mu     sync.Mutex
	cancel context.CancelFunc
	lost   bool
}

func (t *hedged[T]) Send(ctx context.Context) Reply {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t.mu.Lock()
	if t.cancel = cancel; t.lost {
		cancel()
	}
	t.mu.Unlock()
	t.value, t.err = t.hedge.op(ctx)
	return Reply{Err: t.err}
}

func (t *hedged[T]) Cancel() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lost = true; t.cancel != nil {
		t.cancel()
	}
}

func (*hedged[T]) Hold() {}

func (t *hedged[T]) Drop() {
	if t.err == nil && t.hedge.release != nil {
		t.hedge.release(t.value)
	}
}
