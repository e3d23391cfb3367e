package retry

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/retrykit/retrykit/internal/alarm"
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
func Hedge[T any](ctx context.Context, after time.Duration, op func(context.Context) (T, error), opts ...Option) (T, error) {
	h := &hedge[T]{after: after, op: op}
	if err := h.begin(ctx, opts, &h.latest); err != nil {
		return h.value, err
	}
	if after < 0 {
		return h.value, invalidError("Hedge(%v): must not be negative", after)
	}
	var ok bool
	if h.drop, ok = h.release.(func(T, error)); !ok && h.release != nil {
		return h.value, invalidError("WithRelease: its function does not take the operation's result type")
	}
	err := h.loop(&h.latest, h.round)
	return h.value, err
}

// minReplacement is the least time before a copy that failed or was refused is
// replaced, so that a delay of zero does not spin.
const minReplacement = time.Millisecond

// errNotRun is the operation's answer for a copy that was admitted too late.
var errNotRun = errors.New("not run")

type hedge[T any] struct {
	call
	after time.Duration
	op    func(context.Context) (T, error)
	drop  func(T, error) // may be nil

	latest result // of the last round
	value  T      // of the last round that ran
}

// A race is one round of a hedged call.
type race[T any] struct {
	*hedge[T]
	ctx    context.Context // ends when the race is decided
	cancel context.CancelFunc
	extras sync.WaitGroup

	mu      sync.Mutex
	timer   alarm.Timer[race[T]]
	armed   bool // timer is pending
	closed  bool // no more copies may start
	left    int  // attempts still allowed
	live    int  // copies launched and not yet back
	running int  // those of them that the policies have admitted
	started int  // runs of the operation
	hint    time.Duration
	best    entry[T]
	unwind  func() // repeats an extra copy's panic or Goexit
}

type entry[T any] struct {
	result
	value T
}

// round runs the first copy on the calling goroutine, which would have to wait
// for it in any case.
func (h *hedge[T]) round(kind policy.Kind) {
	r := &race[T]{hedge: h, left: h.limit() - h.spent - 1, live: 1}
	r.ctx, r.cancel = context.WithCancel(h.ctx)
	h.halt = r.close
	finished := false
	defer func() {
		if !finished {
			r.abort(nil)
			r.extras.Wait()
			r.discard(r.best)
		}
	}()
	r.play(kind)
	r.extras.Wait()
	if r.unwind != nil {
		r.unwind()
	}
	finished = true
	if r.started > 0 {
		h.value = r.best.value
	}
	h.latest = r.best.result
	h.latest.runs, h.latest.hint = r.started, r.hint
}

// play runs one copy and enters its result.
func (r *race[T]) play(kind policy.Kind) {
	var e entry[T]
	r.try(r.ctx, kind, func(ctx context.Context) (err error) {
		if !r.start() {
			return errNotRun
		}
		e.value, err = r.op(ctx)
		return err
	}, &e.result)
	r.discard(r.enter(kind, e))
}

// start counts an admitted copy as running, unless the race closed while it
// was being admitted. The delay runs from the first copy's start.
func (r *race[T]) start() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return false
	}
	r.started++
	r.running++
	r.arm(r.after)
	return true
}

// close lets no more copies start.
func (r *race[T]) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}

// enter weighs a finished copy against the best so far, and returns the loser.
func (r *race[T]) enter(kind policy.Kind, e entry[T]) entry[T] {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.live--
	defer r.arm(max(r.after, minReplacement))
	if kind == policy.Hedge && e.runs == 0 {
		r.left++ // a refusal spends no attempt
		return e
	}
	r.running -= e.runs
	r.hint = max(r.hint, e.hint)
	r.closed = r.closed || e.hint > 0
	switch open := r.best.stop == Retrying; {
	case open && r.best.runs > 0 && e.reason != nil: // cut short, so the earlier failure says more
		r.best.stop, r.best.reason = e.stop, e.reason
	case open, e.stop == Succeeded && r.best.stop != Succeeded:
		r.best, e = e, r.best
	}
	if r.best.stop != Retrying || r.running == 0 {
		r.finish()
	}
	return e
}

// arm schedules the next copy, if there is room for one. r.mu is held.
func (r *race[T]) arm(after time.Duration) {
	if !r.armed && !r.closed && r.left > 0 && r.live < r.copies {
		r.armed, r.timer = true, alarm.After(r.clock, after, r, (*race[T]).launch)
	}
}

func (r *race[T]) launch() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.armed = false; r.closed {
		return
	}
	r.left--
	r.live++
	r.arm(r.after)
	r.extras.Add(1)
	go func() {
		defer r.extras.Done()
		returned := false
		defer func() {
			if p := recover(); p != nil {
				r.abort(func() { panic(p) })
			} else if !returned {
				r.abort(runtime.Goexit)
			}
		}()
		r.play(policy.Hedge)
		returned = true
	}()
}

// finish cancels the copies that remain. r.mu is held.
func (r *race[T]) finish() {
	r.closed = true
	if r.armed {
		r.timer.Stop()
	}
	r.cancel()
}

// abort ends the race because a copy did not return.
func (r *race[T]) abort(unwind func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unwind == nil {
		r.unwind = unwind
	}
	r.finish()
}

func (r *race[T]) discard(e entry[T]) {
	if e.runs > 0 && r.drop != nil {
		r.drop(e.value, e.err)
	}
}
