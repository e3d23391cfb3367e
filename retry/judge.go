package retry

import (
	"context"
	"errors"
	"time"

	"github.com/retrykit/retrykit/internal/bridge"
	"github.com/retrykit/retrykit/policy"
)

// The methods by which an error can speak for itself.
type (
	retryabler interface {
		error
		Retryable() bool
	}
	hinter interface {
		error
		RetryAfter() time.Duration
	}
	outcomer interface {
		error
		Outcome() policy.Outcome
	}
)

// judge fills in r for an attempt that failed with err. ctx is the caller's
// context, and bounded is ctx under WithMaxElapsed.
func (c *call) judge(ctx, bounded context.Context, err error, r *result) {
	r.err, r.runs = err, 1
	if h, ok := errors.AsType[hinter](err); ok {
		r.hint = max(h.RetryAfter(), 0)
	}
	if c.resetAfter > 0 && errors.Is(err, bridge.ErrStalled) {
		r.timedOut = true
	}

	cut := bounded.Err() != nil
	if mark, ok := errors.AsType[*permanentError](err); ok {
		r.stop = NotRetried
		if err == mark { // only a bare mark is removed
			r.err = mark.error
		}
	} else if cut {
		r.interrupt(ctx)
	} else if !c.retryable(err) {
		r.stop = NotRetried
	}

	switch own, ok := errors.AsType[outcomer](err); {
	case cut && ctx.Err() != nil:
		r.outcome = policy.Abandoned
	case ok:
		r.outcome = own.Outcome()
	case r.hint > 0:
		r.outcome = policy.Throttled
	case r.stop == NotRetried && !r.timedOut:
		r.outcome = policy.Answered
	default:
		r.outcome = policy.Failure
	}
}

func (c *call) retryable(err error) bool {
	if c.retryIf != nil {
		return c.retryIf(err)
	}
	own, ok := errors.AsType[retryabler](err)
	return !ok || own.Retryable()
}

// interrupt records that the caller's context, or else the time limit, has
// ended the call.
func (r *result) interrupt(ctx context.Context) {
	r.stop, r.reason = Exhausted, errElapsed
	if ctx.Err() != nil {
		r.stop, r.reason = Canceled, also(ctx.Err(), context.Cause(ctx))
	}
}

// echoesReason reports whether the attempt's error says no more than that the
// call was cut short.
func (r *result) echoesReason(ctx context.Context) bool {
	err := r.err
	if inner, ok := errors.AsType[*Error](err); ok && inner.Last != nil {
		err = inner.Last // a nested loop was cut short too, perhaps after a real failure
	}
	if r.stop == Canceled {
		return errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))
	}
	return r.timedOut && errors.Is(r.reason, errElapsed) && errors.Is(err, context.DeadlineExceeded)
}
