package httpx

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"time"

	"github.com/retrykit/retrykit/httpx/internal/silence"
	"github.com/retrykit/retrykit/httpx/internal/wire"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// send makes one attempt, which the policies have admitted. ctx is the loop's.
func (c *call) send(ctx context.Context, a *attempt) retry.Reply {
	caller := c.req.Context()
	order := wire.Order{
		Next: c.next, Request: a.to.req, Body: &c.body, Host: &a.to.host.conns, Clock: c.loop.Clock(),
		Watch: &a.watch, Class: c.class, Retry: a.kind != policy.First,
	}
	own, cancel := context.WithCancelCause(caller)
	a.ctx = attemptContext{Context: own, loop: ctx, scope: c.scope}
	a.ctx.stamp.number, a.copy, order.Distrust = c.field.enter(a)
	a.brake.fit(cancel)
	if ctx.Done() != caller.Done() {
		defer a.brake.follow(ctx, caller)()
	}
	var f facts
	kept := false
	defer func() {
		if !kept { // also after a panic
			a.watch.Stop()
			a.answer.discard()
			cancel(nil)
		}
	}()
	var sent context.Context = &a.ctx
	if c.cfg.hook != nil {
		var end func(*http.Response, error)
		sent, end = c.cfg.hook.start(sent, &order)
		defer func() { end(f.resp, f.err) }()
	}
	a.watch.Init(&c.transport.timers, order.Clock, a, c.cfg.firstSilence())
	a.watch.Begin()
	c.exchange(sent, a, cancel, &order, &f)
	a.watch.Stop()
	if cause := a.brake.release(); cause != nil || f.err != nil {
		c.explain(a, cause, &f)
	}
	kept = f.err == nil
	return c.conclude(a, &f)
}

// exchange does the round trip, and for JSON or a resume the reading that
// belongs inside the attempt.
func (c *call) exchange(ctx context.Context, a *attempt, cancel context.CancelCauseFunc, order *wire.Order, f *facts) {
	if f.resp, f.Facts, f.err = a.trip.Send(ctx, cancel, order); f.err != nil {
		return
	}
	a.answer = answer{resp: f.resp, wire: a.trip.Body()}
	a.watch.Pause()
	if a.to.stop != nil && isRedirect(f.resp) {
		a.to.stop.relocate(f.resp, c.req.URL)
		f.resp.Request = c.req // which the Location is now relative to, and which a download asks for a new link
	}
	c.noteAnswer(a)
	f.said = c.classify(a, nil)
	if !c.whole && c.rest == nil || f.said.Decision == Retry || f.resp.StatusCode/100 != 2 {
		return
	}
	a.vigil.reading = true
	a.watch.Shorten(c.cfg.idle)
	body := &silence.Reader{Watch: &a.watch, Body: a.answer.body(), Chunked: a.answer.wire.Chunked()}
	if c.rest != nil {
		a.piece, f.err = c.rest.join(&a.answer, body)
	} else if a.whole, f.err = readLimited(body, f.resp.ContentLength, c.cfg.maxJSON); f.err == nil {
		_ = a.answer.body().Close()
	}
}

// explain settles the error of an attempt that failed, or that was ended for the given cause.
func (c *call) explain(a *attempt, cause error, f *facts) {
	caller := c.req.Context()
	if f.canceled = canceled(c.req); f.canceled {
		// http.Client.Timeout closes Request.Cancel a moment before the context ends.
		if deadline, ok := caller.Deadline(); ok && time.Until(deadline) <= 0 {
			<-caller.Done()
			f.canceled = false
		}
	}
	if a.answer.resp == nil && a.ctx.Err() != nil { // net/http does not always say that the context ended, or why
		cause = cmp.Or(cause, context.Cause(&a.ctx))
	}
	if f.resp, f.err = nil, cmp.Or(caller.Err(), cause, f.err); c.rest != nil {
		f.err = notEOF(f.err)
	}
	if isTimeout(f.err) {
		a.trip.Suspect()
	}
	a.answer.discard()
	f.said = c.classify(a, f.err)
}

func (c *call) classify(a *attempt, err error) Verdict {
	if len(c.cfg.classifiers) == 0 {
		return Verdict{}
	}
	e := Exchange{Request: c.req.WithContext(&a.ctx), Response: a.answer.resp, Err: err, answer: &a.answer, clk: c.loop.Clock()}
	return classify(c.cfg.classifiers, e)
}

// conclude turns the facts of an attempt into the reply that steers the loop.
func (c *call) conclude(a *attempt, f *facts) retry.Reply {
	if f.resp != nil && c.class != wire.Read && conflict(f.resp.StatusCode) && c.transport.doubts.has(&c.plan, c.loop.Clock().Now()) {
		c.ledger.inherit()
	}
	f.copy, f.racing, f.inDoubt = a.copy, c.field.leave(a), c.ledger.inDoubt()
	v := judge(&c.plan, f)
	if c.class != wire.Read {
		c.ledger.record(v.effect)
	}
	if v.outcome == policy.Success {
		return retry.Reply{Yields: v.yields, Partial: isRedirect(f.resp) || c.rest != nil && c.rest.meagre}
	}
	if v.again && !errors.Is(f.err, context.Canceled) {
		a.retried = true
		c.field.noteFailure(f)
	}

	failed := &failure{req: a.to.req, cause: f.err, outcome: v.outcome, transient: v.again}
	hint := f.said.After
	if f.resp != nil {
		failed.status, failed.cause = f.resp.StatusCode, &StatusError{StatusCode: f.resp.StatusCode}
		if hint <= 0 && (v.again || retryableStatus(failed.status)) {
			hint = retryAfter(f.resp.Header, c.loop.Clock())
		}
	}
	_, silent := errors.AsType[silenceError](f.err)
	reply := retry.Reply{Err: failed, Yields: v.yields, TimedOut: silent}
	if _, ok := f.err.(tls.RecordHeaderError); ok && !v.again { //nolint:errorlint // http.Client looks for exactly this.
		reply.Err = f.err
	} else if f.err != nil && c.req.Context().Err() != nil {
		return reply // the loop is over, and will say why
	}
	if hint > 0 && (v.again || f.resp != nil) { // it goes to the policies even if this request is not retried
		reply.Err = retry.After(reply.Err, hint)
	}
	switch {
	case !v.again:
		reply.Why = v.why
	case !c.ledger.mayResend(&c.plan):
		reply.Why = retry.WhyUnsafe
	case !c.body.Keep():
		reply.Why = retry.WhyBodyNotHeld
	default:
		reply.Elsewhere = c.tour != nil && !v.outcome.Healthy() && c.tour.route.Elsewhere(c.loop.Clock())
		return reply
	}
	reply.Err = retry.Permanent(reply.Err)
	return reply
}

func isRedirect(resp *http.Response) bool {
	return resp.StatusCode/100 == 3 && resp.StatusCode != http.StatusNotModified
}
