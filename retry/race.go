package retry

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/retrykit/retrykit/internal/alarm"
	"github.com/retrykit/retrykit/policy"
)

// minReplacement is the least time before a hedge that failed or was refused is
// replaced, so that a delay of zero does not spin.
const minReplacement = time.Millisecond

// A race plays the rounds of a [Call]. The original attempt of each runs on the
// calling goroutine, which would have to wait for it in any case, and copies
// run on their own.
type race struct {
	state   *state
	adapter Adapter
	hedging bool // a copy starts each time after passes
	after   time.Duration
	undoes  bool // of the next round
	copies  sync.WaitGroup

	mu     sync.Mutex
	latest Try // the result of the last round, until another attempt is sent
	heat
}

// A heat is the state of one round.
type heat struct {
	original Try // while it runs
	best     entry
	left     int // attempts still allowed
	waiting  int // copies that the policies have yet to admit
	running  int
	started  int
	closed   bool // no more copies may start
	decided  bool // those that remain have lost
	hint     time.Duration
	hinted   time.Time

	// These exist once there is a copy, or a timer for one.
	ctx    context.Context // of the copies; it ends when the race is decided
	cancel context.CancelFunc
	timer  *alarm.Timer[race]
	unwind func() // repeats a copy's panic or Goexit
}

// round plays one round, and puts its result in out.
func (r *race) round(kind policy.Kind, out *result) {
	var a policy.Attempt
	r.state.describe(&a, kind)
	a.Undoes, r.undoes = r.undoes, false
	r.play(r.state.ctx, &a, false)
	r.copies.Wait()
	if r.unwind != nil {
		r.unwind()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if *out = r.best.result; r.started > 0 {
		r.latest, out.runs, out.hint = r.best.try, r.started, r.hint
		r.state.copies += r.started - 1
	}
	r.heat = heat{}
}

// play makes one attempt and enters its result.
func (r *race) play(ctx context.Context, a *policy.Attempt, isCopy bool) {
	e := entry{copy: isCopy}
	var routed Try
	route := func(refusal error) (policies []policy.Policy, err error) {
		routed, policies, err = r.adapter.Route(*a, refusal)
		return policies, err
	}
	r.state.try(ctx, a, route, func(ctx context.Context) error {
		outdated, ok := r.start(routed, isCopy)
		if !ok {
			return errNotRun
		}
		drop(outdated)
		reply := routed.Send(ctx)
		e.try, e.yields = routed, reply.Yields
		e.why, e.elsewhere, e.partial, e.timedOut = reply.Why, reply.Elsewhere, reply.Partial, reply.TimedOut
		if reply.Err != nil && r.isDecided() {
			return errLost
		}
		return reply.Err
	}, &e.result)
	drop(r.enter(&e))
}

func drop(t Try) {
	if t != nil {
		t.Drop()
	}
}

// start counts an admitted attempt as running, unless the race closed while it
// was being admitted. It returns the last round's result, which is now outdated.
func (r *race) start(t Try, isCopy bool) (outdated Try, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closed:
		return nil, false
	case isCopy:
		r.waiting--
	default:
		r.original, r.left = t, r.state.limit()-r.state.spent-1
	}
	r.started++
	r.running++
	r.arm(r.after)
	outdated, r.latest = r.latest, nil
	return outdated, true
}

func (r *race) isDecided() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.decided
}

// hear learns of a failure before the policies do, since they may then admit a
// copy that should no longer start.
func (r *race) hear(failed *result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if failed.hint > 0 {
		r.hint, r.hinted = max(r.hint, failed.hint), r.state.clock.Now()
	}
	r.closed = r.closed || failed.stop != Retrying || failed.hint > 0 && r.hedging
}

// enter weighs a finished attempt against the best so far, and returns the loser.
func (r *race) enter(e *entry) (loser Try) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.arm(max(r.after, minReplacement))
	switch {
	case !e.copy:
		r.original = nil
	case e.try == nil:
		r.waiting--
		r.left++ // a refusal spends no attempt
		return nil
	}
	r.running -= e.runs
	r.closed = r.closed || e.stop != Retrying
	loser = e.challenge(&r.best, r.decided)
	if r.running == 0 || e.reason != nil || e.stop != Retrying && !e.yields {
		r.decide()
	} else if !r.decided {
		r.best.try.Hold()
	}
	return loser
}

// arm schedules the next hedge, if there is room for one. r.mu is held.
func (r *race) arm(after time.Duration) {
	if r.hedging && r.timer == nil && !r.closed && r.left > 0 && r.waiting+r.running < r.state.maxCopies {
		r.timer = new(alarm.After(r.state.clock, after, r, (*race).hedge))
	}
}

func (r *race) hedge() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil && !r.closed && r.left > 0 {
		r.timer = nil
		r.launch(policy.Hedge)
		r.arm(r.after)
	}
}

// request is [Call.Race].
func (r *race) request() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.running == 0 || r.left == 0 || r.waiting > 0 || r.hint > 0 && r.state.clock.Now().Sub(r.hinted) < r.hint {
		return false
	}
	r.launch(policy.Retry)
	return true
}

// launch starts a copy. r.mu is held.
func (r *race) launch(kind policy.Kind) {
	if r.ctx == nil {
		r.ctx, r.cancel = context.WithCancel(r.state.ctx)
	}
	ctx := r.ctx
	var a policy.Attempt
	r.state.describe(&a, kind)
	a.Number, a.Flexible = a.Number+r.started+r.waiting, false
	r.left--
	r.waiting++
	r.copies.Add(1)
	go func() {
		defer r.copies.Done()
		returned := false
		defer func() {
			if p := recover(); p != nil {
				r.abort(func() { panic(p) })
			} else if !returned {
				r.abort(runtime.Goexit)
			}
		}()
		r.play(ctx, &a, true)
		returned = true
	}()
}

// decide cancels the attempts that remain. r.mu is held.
func (r *race) decide() {
	r.closed, r.decided = true, true
	if r.timer != nil {
		r.timer.Stop()
	}
	if r.cancel != nil {
		r.cancel()
	}
	if r.original != nil {
		r.original.Cancel()
	}
}

// abort ends the round because an attempt did not return.
func (r *race) abort(unwind func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unwind == nil {
		r.unwind = unwind
	}
	r.decide()
}

// abandon frees what a call holds when it ends in a panic.
func (r *race) abandon() {
	r.abort(nil)
	r.copies.Wait()
	drop(r.best.try)
	drop(r.latest)
}
