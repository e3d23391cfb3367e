package httpx

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/httpx/internal/nethttp"
	"github.com/retrykit/retrykit/httpx/internal/wire"
	"github.com/retrykit/retrykit/policy"
)

// Do sends req with client, or with http.DefaultClient if that is nil, and
// returns a 2xx response or an error. Any other status gives a [*StatusError].
//
// Use it inside a retry loop of your own. Whatever http.Client does with
// redirects and timeouts, the error tells that loop how many attempts have been
// made and whether the request may be repeated. The error of a write matches
// [ErrOutcomeUnknown] unless no attempt can have been applied: each was never
// sent, or was plainly refused, as by a 400.
func Do(client *http.Client, req *http.Request) (*http.Response, error) {
	resp, _, err := do(client, req, false)
	return resp, err
}

// do is Do, and also returns the call of the last hop. If whole is true, a
// Transport reads the body inside the attempt.
func do(client *http.Client, req *http.Request, whole bool) (*http.Response, *call, error) {
	if client == nil {
		client = http.DefaultClient
	}
	d := &doContext{Context: req.Context(), scope: *scopeOf(req.Context())}
	d.scope.latest, d.scope.whole = &d.latest, whole
	var abort context.CancelFunc
	if _, ours := client.Transport.(*Transport); !ours {
		if err := defaultConfig().with(d.scope.overrides).invalid; err != nil { // another transport would not check
			closeBody(req)
			return nil, nil, err
		}
		d.Context, abort = context.WithCancel(d.Context) // nor end a Read when its body is closed
	}
	resp, err := client.Do(req.WithContext(d))
	c := d.latest.Load()
	if c == nil {
		c = foreignCall(req, resp)
	}
	switch {
	case err != nil:
		err = c.clientError(err)
	case resp.StatusCode/100 != 2:
		err = c.refusal(c.statusError(resp, abort))
	case abort != nil:
		resp.Body = cancelingBody{resp.Body, abort}
		fallthrough
	default:
		return resp, c, nil
	}
	if abort != nil {
		abort()
	}
	return nil, c, err
}

// A doContext shows the transport a scope of Do's making.
type doContext struct {
	context.Context
	scope  scope
	latest atomic.Pointer[call]
}

func (d *doContext) Value(key any) any {
	if key == (scopeKey{}) {
		return &d.scope
	}
	return d.Context.Value(key)
}

type cancelingBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b cancelingBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

// foreignCall stands in for a call that went through another transport, where
// a write may have reached the server whatever the error.
func foreignCall(req *http.Request, resp *http.Response) *call {
	c := &call{plan: plan{req: req, cfg: defaultConfig().with(nil).forRequest(req, scopeOf(req.Context()).overrides)}}
	if req.URL == nil {
		c.req = &http.Request{URL: &url.URL{}}
	}
	if c.assess(); resp != nil {
		c.redirected = c.redirected || c.class >= wire.Vouched && resp.Request != nil && resp.Request.Response != nil
		c.ledger.record(judge(&c.plan, &facts{resp: resp}).effect)
	} else {
		c.ledger.record(uncertain)
	}
	return c
}

// clock returns the call's clock, which a foreign call does not have.
func (c *call) clock() clock.Clock {
	if c.transport == nil {
		return clock.Real()
	}
	return c.loop.Clock()
}

// clientError returns the error for one that http.Client returned.
func (c *call) clientError(err error) error {
	named, ok := errors.AsType[*url.Error](err)
	if !ok {
		return c.unknownIfInDoubt(err)
	}
	named.URL = c.req.URL.Host // and not its query
	switch {
	case c.err == nil: // the error is the client's own, or another layer's
		transient := c.transport == nil && !nethttp.BadRedirect(named.Err) && transient(named.Err, true)
		if text := redact(named.Err, c.req.URL); text != named.Err.Error() || !transient {
			named.Err = &clientFailure{failure{cause: named.Err, outcome: policy.Failure, transient: transient || isTimeout(named.Err)}, text}
		}
	case !errors.Is(named.Err, c.err): // Client.Timeout reduced it to its text
		named.Err = &clientFailure{failure{cause: errors.Join(named.Err, c.err), outcome: policy.Failure, transient: true}, named.Err.Error()}
	}
	return c.unknownIfInDoubt(err)
}

// A clientFailure is a failure that has its text already.
type clientFailure struct {
	failure
	text string
}

func (f *clientFailure) Error() string { return f.text }

// refusal returns the error for a status that is not a success.
func (c *call) refusal(err *StatusError) error {
	if c.ledger.fragile(&c.plan) && !c.redirected && !c.ledger.inDoubt() && !retryableStatus(err.StatusCode) && err.StatusCode >= 400 {
		if c.vouched {
			return err
		}
		return &writeError{err: err, unsafe: true}
	}
	return c.unknownIfInDoubt(err)
}

// unknownIfInDoubt is ledger.guard for any kind of write.
func (c *call) unknownIfInDoubt(err error) error {
	if err = c.ledger.guard(&c.plan, err); c.class == wire.Read || !c.ledger.inDoubt() || errors.Is(err, ErrOutcomeUnknown) {
		return err
	}
	return &writeError{err: err, unknown: true}
}
