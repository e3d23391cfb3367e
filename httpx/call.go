package httpx

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/retrykit/retrykit/httpx/internal/replay"
	"github.com/retrykit/retrykit/httpx/internal/wire"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// A call is one plan on its way through the retry loop, whose retry.Adapter it is.
type call struct {
	plan
	transport *Transport
	host      *host
	tour      *tour           // nil unless the host names a pool
	learner   []policy.Policy // of the delay before a hedge, if that is learned
	next      http.RoundTripper
	scope     *scope // for requests to next

	loop       retry.Call
	body       replay.Source
	ledger     ledger
	field      field
	cookies    cookies
	first      attempt // saves an allocation
	firstTaken atomic.Bool

	gaveUp error // set at the end, if the loop did
	err    error // what the caller was given
}

func (t *Transport) newCall(p plan) *call {
	c := &call{plan: p, transport: t, host: t.hosts.find(p.req.URL)}
	c.assess()
	c.tour = newTour(&c.plan)
	if c.next, c.scope = t.inner.find(); c.scope == noScope && !isHTTP(p.req) {
		c.next = t.inner.forOtherSchemes(c.next)
	}
	c.body.Init(c.req, c.cfg.maxHeld)
	if c.field.spare = maxSilenceCopies; p.rest != nil {
		c.field.spare, c.field.distrust = p.rest.spare, p.rest.distrust
	}
	if hop := redirectedFrom(c.req); hop != nil && c.class != wire.Read && stampOf(hop.Context()).inDoubt {
		c.ledger.record(uncertain)
	}
	return c
}

func isHTTP(req *http.Request) bool { return req.URL.Scheme == "https" || req.URL.Scheme == "http" }

// roundTrip runs the call, and returns what RoundTrip should.
func (c *call) roundTrip() (*http.Response, error) {
	a, err := c.run(c.req.Context())
	if c.class != wire.Read {
		c.noteDoubt(a)
	}
	if a == nil {
		c.err = c.ledger.guard(&c.plan, err)
		return nil, c.err
	}
	if gaveUp, ok := errors.AsType[*retry.Error](err); ok {
		c.gaveUp = gaveUp
	}
	resp := c.deliver(a)
	if c.ledger.inDoubt() && refusedAsConflict(resp.StatusCode) {
		c.err = &writeError{err: c.statusError(resp, nil), unknown: true, unsafe: true}
		return nil, c.err
	}
	return resp, nil
}

// run retries the request until ctx ends. It returns the attempt whose
// response is the answer, or nil, and the loop's error in either case.
func (c *call) run(ctx context.Context) (*attempt, error) {
	defer c.body.Close()
	if followed, stop := followCancel(ctx, c.req); followed != nil {
		defer stop()
		ctx = followed
	}
	work := retry.Plan{Adapter: c, Policies: c.policies(), Path: c.req.URL.Path}
	if c.hedgeable() && c.body.Shareable() {
		work.Hedge, c.learner = c.cfg.hedging(c.req.URL)
	}
	if c.rest != nil {
		work.Failure, work.Undoes = c.rest.failure, c.rest.first && c.rest.meagre
	}
	last, err := c.loop.Run(ctx, work, c.cfg.retry)
	a, _ := last.(*attempt)
	if a == nil || a.answer.resp == nil {
		return nil, err
	}
	if err != nil && ctx.Err() != nil {
		if _, interrupted := errors.AsType[*retry.Error](err); interrupted {
			a.answer.discard()
			return nil, err
		}
	}
	return a, err
}

// Label implements retry.Adapter.
func (c *call) Label(e retry.Event, latest retry.Try) retry.Event {
	e.Method, e.Host = methodOf(c.req), c.host.host
	if f, ok := errors.AsType[*failure](e.Err); ok {
		e.Status = f.status
	} else if a, ok := latest.(*attempt); ok && a.answer.resp != nil {
		e.Status = a.answer.resp.StatusCode
	}
	return e
}

func (c *call) hold(a *attempt) { a.answer.hold(&c.transport.waiting) }

func (c *call) drop(a *attempt) {
	if resp := a.answer.resp; resp != nil && a.retried {
		c.cookies.add(resp.Header)
	}
	a.answer.discard()
}

// noteDoubt tells the transport whether a write is left in doubt. a is its last attempt, or nil.
func (c *call) noteDoubt(a *attempt) {
	if a != nil && a.answer.resp.StatusCode/100 == 2 {
		c.transport.doubts.remove(&c.plan)
	} else if c.ledger.leavesDoubt() {
		c.transport.doubts.add(&c.plan, c.loop.Clock().Now())
	}
}

func (c *call) statusError(resp *http.Response, abort func()) *StatusError {
	err := readStatus(c.req, resp, c.clock(), abort)
	err.gaveUp, err.declared = c.gaveUp, slices.Contains(c.cfg.resendOn, resp.StatusCode)
	err.wait = cmp.Or(hintOf(c.gaveUp), err.wait) // a classifier may have found another
	return err
}
