package httpx

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/bridge"
	"github.com/retrykit/retrykit/retry"
)

// A call is one request on its way through the retry loop. It is the loop's
// bridge.Adapter.
type call struct {
	next     http.RoundTripper
	cfg      *config
	req      *http.Request // the caller's, or a copy with other headers
	tape     *tape         // holds a body that has no GetBody
	resuming *download     // the download that this call continues, if any
	clock    clock.Clock
	limit    int // of attempts
	safety
	overridden bool // the context carries an Override
	bounded    bool // the retry options limit the time of each attempt

	// Hedged attempts share these.
	stalled atomic.Bool  // the stall timeout has fired
	lost    atomic.Bool  // an attempt ended in an error, and may still be running at the server
	doubted atomic.Bool  // the first copy of a race met another; see metOwnCopy
	unseen  atomic.Int64 // the most upload bytes that buffers may have held then
	sent    atomic.Int32
	flying  atomic.Int32
	status  atomic.Int32            // of the successful response
	held    atomic.Pointer[attempt] // failed, but its response is the answer if no attempt follows

	first attempt // saves an allocation
}

// prepare settles the call's options, headers and body.
func (c *call) prepare() error {
	if opts := overrides(c.req.Context()); opts != nil {
		c.cfg, c.overridden = c.cfg.with(opts), true
	}
	if c.req.URL == nil {
		return errors.New("httpx: nil Request.URL")
	}
	c.assess()
	if hasBody(c.req) && c.req.GetBody == nil {
		c.tape = newTape(c.req, c.cfg.maxHeld)
	}
	if c.cfg.json != nil {
		c.cfg.json.Store(c)
	}
	return c.cfg.invalid
}

var releaseLosers = retry.Option(bridge.NewOption(bridge.TagRelease, 0, func(a *attempt, _ error) { a.discard() }))

// run retries the request until ctx ends. It returns the attempt whose
// response is the answer, or nil, and the loop's error in either case.
func (c *call) run(ctx context.Context) (a *attempt, err error) {
	if cancel := legacyCancel(c.req); cancel != nil {
		var stop context.CancelFunc
		ctx, stop = cancelOn(ctx, cancel)
		defer stop()
	}
	policies := c.cfg.hosts.option(c.req.URL)
	adapter := retry.Option(bridge.NewOption(bridge.TagAdapter, 0, c))
	if c.cfg.hedge > 0 && c.safe && c.tape == nil && c.resuming == nil {
		a, err = retry.Hedge(ctx, c.cfg.hedge, c.send, c.cfg.retry, policies, adapter, releaseLosers)
	} else {
		a, err = retry.Run(ctx, c.send, c.cfg.retry, policies, adapter)
	}
	if a == nil || a.resp == nil {
		return nil, err
	}
	if err != nil {
		c.held.CompareAndSwap(a, nil)
		if _, gaveUp := errors.AsType[*retry.Error](err); gaveUp && ctx.Err() != nil {
			a.discard()
			return nil, err
		}
	}
	return a, err
}

// close releases what the call still has when the loop is over.
func (c *call) close() {
	c.dropHeld()
	switch {
	case c.tape != nil:
		c.tape.finish()
	case c.sent.Load() == 0 && c.req.Body != nil:
		_ = c.req.Body.Close() // no attempt took it
	}
}

func (c *call) dropHeld() {
	if c.held.Load() != nil {
		c.held.Swap(nil).discard()
	}
}

// Begin implements bridge.Adapter.
func (c *call) Begin(s bridge.Settings) error {
	c.clock, c.bounded, c.limit = s.Clock, s.Bounded, s.Limit
	if c.resuming != nil {
		return c.resuming.interruption(c)
	}
	return nil
}

// Path implements bridge.Adapter.
func (c *call) Path() string { return c.req.URL.Path }

// Waiting implements bridge.Adapter. It reads the failed response during the
// wait, which frees its connection and keeps it whole.
func (c *call) Waiting(err error) {
	if f, ok := errors.AsType[*failure](err); ok && f.from != nil {
		c.held.Store(f.from)
		f.from.readAhead(drainBytes)
	}
}

// Describe implements bridge.Adapter.
func (c *call) Describe(err error) (method, host string, status int) {
	status = int(c.status.Load())
	if f, ok := errors.AsType[*failure](err); ok {
		status = f.status
	}
	return methodOf(c.req), originOf(c.req.URL).host, status
}

// legacyCancel returns req.Cancel if the context does not already cover it.
// http.Client.Timeout sets both that and a deadline.
func legacyCancel(req *http.Request) <-chan struct{} {
	cancel := req.Cancel //nolint:staticcheck // Deprecated, but net/http honours it.
	if cancel != nil {
		if _, ok := req.Context().Deadline(); ok {
			return nil
		}
	}
	return cancel
}

// cancelOn returns a context that ends when signal is closed.
func cancelOn(ctx context.Context, signal <-chan struct{}) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-signal:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
