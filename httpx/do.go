package httpx

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"sync/atomic"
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
	return newErrand(req, false).run(client)
}

// An errand is a request of [Do] or [JSON] on its way through an http.Client,
// which makes a call for each hop of a redirect. It is that request's context.
type errand struct {
	context.Context
	scope scope
	given *http.Request
	req   http.Request         // given, with the errand as its context
	body  cancelingBody        // saves an allocation
	last  atomic.Pointer[call] // of the latest hop that went through a Transport
}

// newErrand returns the errand for req. If whole is true, a Transport reads the
// body inside the attempt.
func newErrand(req *http.Request, whole bool) *errand {
	e := &errand{Context: req.Context(), given: req}
	e.scope = scope{overrides: scopeOf(e.Context).overrides, errand: e, whole: whole}
	e.req = *req.WithContext(e)
	return e
}

func (e *errand) Value(key any) any {
	if key == (scopeKey{}) {
		return &e.scope
	}
	return e.Context.Value(key)
}

// note records a call made with the errand's context. A layer above the Transport
// may make requests of its own with it, so one that began with another method is ignored.
func (e *errand) note(c *call) {
	first := c.req
	for redirectedFrom(first) != nil {
		first = redirectedFrom(first)
	}
	if methodOf(first) == methodOf(&e.req) {
		e.last.Store(c)
	}
}

func (e *errand) run(client *http.Client) (*http.Response, error) {
	client = cmp.Or(client, http.DefaultClient)
	if _, ours := client.Transport.(*Transport); !ours {
		return e.runThroughAnother(client)
	}
	resp, err := client.Do(&e.req)
	if err != nil && e.last.Load() == nil { // it was rejected before it had a call
		return nil, e.standIn(nil).clientError(resp, err)
	}
	return e.settle(resp, err, nil)
}

// runThroughAnother is run for a transport that may not lead to one of ours. Such
// a transport checks no options, and need not end a Read when its body is closed.
func (e *errand) runThroughAnother(client *http.Client) (*http.Response, error) {
	if len(e.scope.overrides) > 0 {
		if err := standInConfig.with(e.scope.overrides).invalid; err != nil {
			closeBody(&e.req)
			return nil, err
		}
	}
	ctx, abort := context.WithCancel(e)
	e.req = *e.req.WithContext(ctx)
	resp, err := client.Do(&e.req)
	if resp, err = e.settle(resp, err, abort); err != nil {
		abort()
		return nil, err
	}
	e.body = cancelingBody{resp.Body, abort}
	if resp.Body = &e.body; resp.Request != nil && resp.Request != e.given { // the caller may use its context after closing the body
		resp.Request = resp.Request.WithContext(stampOf(resp.Request.Context()).onto(e.Context))
	}
	return resp, nil
}

// settle turns what http.Client returned into what Do does. abort is readStatus's.
func (e *errand) settle(resp *http.Response, err error, abort func()) (*http.Response, error) {
	if err == nil && resp.StatusCode/100 == 2 {
		if resp.Request == &e.req {
			resp.Request = e.given
		}
		return resp, nil
	}
	c := e.lastCall(resp, err)
	if err != nil {
		return nil, c.clientError(resp, err)
	}
	return nil, c.refusal(c.statusError(resp, abort))
}

type cancelingBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b *cancelingBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
