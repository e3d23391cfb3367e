package httpx

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx/internal/nethttp"
	"github.com/retrykit/retrykit/httpx/internal/wire"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// standInConfig is the options of a request that met no Transport.
var standInConfig = defaultConfig().with(nil)

// lastCall returns the call of the errand's last hop, given what http.Client
// returned. If no Transport saw one, a write may have reached the server whatever the error.
func (e *errand) lastCall(resp *http.Response, err error) *call {
	if c := e.last.Load(); c != nil {
		return c
	}
	c := e.standIn(resp)
	switch {
	case err == nil:
		c.ledger.record(judge(&c.plan, &facts{resp: resp}).effect)
	case !errors.Is(err, retry.ErrInvalidOption):
		c.ledger.record(uncertain)
	}
	return c
}

// standIn returns a call that has only the errand's plan. resp may be nil.
func (e *errand) standIn(resp *http.Response) *call {
	req := &e.req
	if req.URL == nil {
		req = &http.Request{URL: &url.URL{}}
	}
	c := &call{plan: plan{req: req, cfg: standInConfig.forRequest(req, e.scope.overrides)}}
	c.assess()
	if resp != nil && resp.Request != nil && resp.Request.Response != nil {
		c.redirected = c.class >= wire.Vouched || c.conditional
	}
	return c
}

// clock returns the call's clock, which a stand-in does not have.
func (c *call) clock() clock.Clock {
	if c.transport == nil {
		return clock.Real()
	}
	return c.loop.Clock()
}

// clientError returns the error for one that http.Client returned. With it, that
// returns a response only if CheckRedirect refused to follow it.
func (c *call) clientError(resp *http.Response, err error) error {
	if named, ok := errors.AsType[*url.Error](err); ok {
		named.URL = c.req.URL.Host // and not its query
		if c.err == nil || !errors.Is(named.Err, c.err) {
			// The error arose above the call, or took the place of the call's, as Client.Timeout's does.
			cause := named.Err
			if c.err != nil {
				cause = errors.Join(cause, c.err)
			}
			f := failure{cause: cause, outcome: policy.Failure, transient: resp == nil && mayPass(cause)}
			named.Err = &clientFailure{f, redact(named.Err, c.req.URL)}
		}
	}
	return c.unknownIfInDoubt(err)
}

// mayPass reports whether another use of the client might not meet err.
func mayPass(err error) bool {
	lasting := nethttp.BadRedirect(err) || nethttp.Invalid(err) || errors.Is(err, http.ErrSchemeMismatch) || errors.Is(err, retry.ErrInvalidOption)
	return !lasting && (isTimeout(err) || transient(err, false))
}

// A clientFailure is a failure that has its text already.
type clientFailure struct {
	failure
	text string
}

func (f *clientFailure) Error() string { return f.text }

// refusal returns the error for a status that is not a success.
func (c *call) refusal(err *StatusError) error {
	plainNo := err.StatusCode >= 400 && !retryableStatus(err.StatusCode) && !c.redirected && !c.ledger.inDoubt()
	if !plainNo {
		return c.unknownIfInDoubt(err)
	}
	if c.ledger.fragile(&c.plan) && !c.vouched {
		return &writeError{err: err, unsafe: true}
	}
	return err
}

// unknownIfInDoubt is ledger.guard for any kind of write.
func (c *call) unknownIfInDoubt(err error) error {
	if err = c.ledger.guard(&c.plan, err); c.class == wire.Read || !c.ledger.inDoubt() || errors.Is(err, ErrOutcomeUnknown) {
		return err
	}
	return &writeError{err: err, unknown: true}
}
