package httpx

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// exchange does the work of an attempt, within the stall limit: the round
// trip, and for JSON or a resume the reading that belongs inside it. The
// verdict is the classifiers', on the response or else on the error.
func (a *attempt) exchange(limit time.Duration) (v Verdict, err error) {
	a.stall.start(a, limit)
	err = a.roundTrip()
	if stalled := a.stall.stop(); stalled != nil {
		err = stalled
	}
	if err == nil {
		if v = a.classify(nil); v.Decision != Retry && a.resp.StatusCode/100 == 2 {
			err = a.consume()
		}
	}
	if err != nil {
		// net/http does not always say that the context ended, or why.
		if a.Err() != nil {
			err = cmp.Or(a.call.req.Context().Err(), context.Cause(a))
		}
		a.abandon()
		v = a.classify(err)
	}
	return v, err
}

// abandon drops the response, if any, of an attempt that ended in an error.
func (a *attempt) abandon() {
	a.discard()
	a.resp = nil
}

// consume reads as much of a successful response as the attempt answers for.
func (a *attempt) consume() error {
	switch c := a.call; {
	case c.resuming != nil:
		return c.resuming.join(a)
	case c.cfg.json != nil:
		return a.readWhole()
	}
	return nil
}

// conclude turns the end of an attempt into the error that steers the loop.
func (a *attempt) conclude(v Verdict, err error) error {
	c := a.call
	var f *failure
	switch {
	case err != nil:
		f = a.errorFailure(v, err)
	case a.resp.StatusCode >= 400 || v.Decision == Retry:
		f = a.statusFailure(v)
	default:
		c.status.Store(int32(a.resp.StatusCode))
		return nil
	}
	if _, ok := err.(tls.RecordHeaderError); ok && !f.transient { //nolint:errorlint // http.Client looks for exactly this.
		return retry.Permanent(err)
	}
	if err != nil && c.req.Context().Err() != nil {
		return f // the loop is over, and will say why
	}

	// A hint goes to the policies even if this request is not retried.
	hint := v.After
	if hint <= 0 && f.from != nil && (f.transient || retryableStatus(f.status)) {
		hint = retryAfter(a.resp.Header, c.clock)
	}
	if err = f; hint > 0 && (f.transient || f.from != nil) {
		err = retry.After(err, hint)
	}
	if !f.transient || !c.mayResend() {
		err = retry.Permanent(err)
	}
	return err
}

func (a *attempt) errorFailure(v Verdict, err error) *failure {
	c := a.call
	if c.resuming != nil {
		err = notEOF(err)
	}
	f := &failure{call: c, cause: err, outcome: policy.Failure, transient: v.allows(transient(err))}
	switch {
	case a.upload.failed() || invalidRequest(err) || canceled(c.req):
		f.outcome, f.transient = policy.Abandoned, c.flying.Load() > 1 // a healthy copy carries on
	case unprocessed(err): // the routine end of a connection
		f.outcome = policy.Abandoned
	case errors.Is(err, ErrTooLarge) || errors.Is(err, ErrChanged):
		f.outcome, f.transient = policy.Answered, v.allows(false)
	default:
		c.lost.Store(c.reached.Load())
	}
	return f
}

func (a *attempt) statusFailure(v Verdict) *failure {
	status := a.resp.StatusCode
	return &failure{
		call: a.call, from: a, status: status, cause: &StatusError{StatusCode: status},
		outcome: statusOutcome(status, v), transient: v.allows(retryableStatus(status)) || a.metOwnCopy(),
	}
}

// mayResend reports whether another attempt is safe, and if so keeps it possible.
func (c *call) mayResend() bool {
	return (c.safe || !c.reached.Load()) && (c.tape == nil || c.tape.pin())
}

// metOwnCopy reports whether a write was refused in a way that another of its
// attempts may have caused: its key is in use, or the resource is already
// changed or gone. That is not the answer to the call.
func (a *attempt) metOwnCopy() bool {
	c, status := a.call, a.resp.StatusCode
	if c.write && status == http.StatusConflict && c.lost.Load() {
		return true
	}
	changes := c.write || c.req.Method == http.MethodPut || c.req.Method == http.MethodDelete
	clash := status == http.StatusConflict || status == http.StatusPreconditionFailed || status == http.StatusNotFound || status == http.StatusGone
	if !changes || !clash || c.flying.Load() < 2 {
		return false
	}
	// Once the first copy has had the same, the next such answer stands.
	// Otherwise the copies could keep each other going.
	if a.extra {
		return !c.doubted.Load()
	}
	return !c.doubted.Swap(true)
}

func canceled(req *http.Request) bool {
	select {
	case <-req.Cancel: //nolint:staticcheck // Deprecated, but http.Client.Timeout uses it.
		return true
	default:
		return false
	}
}
