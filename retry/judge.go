package retry

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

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

// marks is what an error, or one that it wraps, says about retrying.
type marks struct {
	permanent *permanentError
	retryable retryabler
	outcome   outcomer
	unsafe    bool
}

// readMarks returns the marks of r.err, and notes in r those that the schedule needs.
func (r *result) readMarks() (m marks) {
	err := r.err
	switch err.(type) { //nolint:errorlint // It asks whether there is a chain to search.
	case interface{ Unwrap() error }, interface{ Unwrap() []error }, interface{ As(any) bool }, interface{ Is(error) bool },
		retryabler, hinter, outcomer:
	default:
		return marks{unsafe: err == ErrUnsafe}
	}
	m.permanent, _ = errors.AsType[*permanentError](err)
	m.retryable, _ = errors.AsType[retryabler](err)
	m.outcome, _ = errors.AsType[outcomer](err)
	m.unsafe = errors.Is(err, ErrUnsafe) || errors.Is(err, context.DeadlineExceeded) && strings.Contains(err.Error(), ErrUnsafe.Error())
	if h, ok := errors.AsType[hinter](err); ok {
		r.hint = max(h.RetryAfter(), 0)
	}
	if inner, ok := errors.AsType[*Error](err); ok {
		r.nested = max(inner.Attempts, inner.Spent)
	}
	_, r.progress = errors.AsType[*progressError](err)
	return m
}

// judge fills in r for an attempt that failed with err. ctx is the caller's
// context, and bounded is ctx under WithMaxElapsed.
func (c *state) judge(ctx, bounded context.Context, err error, r *result) {
	r.err, r.runs = err, 1
	m := r.readMarks()
	cut := bounded.Err() != nil
	var why Why
	switch {
	case m.permanent != nil:
		if why = WhyPermanent; err == m.permanent { // only a bare mark is removed
			r.err = m.permanent.error
		}
	case m.unsafe:
		why = WhyUnsafe
	case cut:
		r.interrupt(ctx)
	case c.retryIf != nil:
		if !c.retryIf(err) {
			why = WhyFiltered
		}
	case m.retryable != nil && !m.retryable.Retryable():
		why = WhyNotRetryable
	}
	if why != "" {
		r.stop, r.why = NotRetried, cmp.Or(r.why, why) // an adapter knows better
	}

	switch {
	case cut && errors.Is(ctx.Err(), context.Canceled):
		r.outcome = policy.Abandoned
	case m.outcome != nil:
		r.outcome = m.outcome.Outcome()
	case r.hint > 0:
		r.outcome = policy.Throttled
	case !r.timedOut && !cut && (r.stop == NotRetried && !m.unsafe || r.progress):
		r.outcome = policy.Answered
	default:
		r.outcome = policy.Failure
	}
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
