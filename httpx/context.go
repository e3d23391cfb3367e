package httpx

import (
	"context"
	"net/http"
	"slices"
)

// A scope is what a request's context tells the transport.
type scope struct {
	overrides []Option
	errand    *errand // of [Do] or [JSON], to be shown the call of each hop
	whole     bool    // [JSON] wants the body read inside the attempt

	// viaDefault marks an attempt that was sent to a replaced
	// http.DefaultTransport, which may lead back to a Transport.
	viaDefault bool
}

type scopeKey struct{}

var noScope = &scope{}

func scopeOf(ctx context.Context) *scope {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		return s
	}
	return noScope
}

// Override returns a context that applies opts, over the transport's own, to
// every request made with it or with a context derived from it. Overrides nest.
//
// Make such a context for one request, and do not assign it to a variable that
// later requests use. To set options for a kind of request, use [When].
func Override(ctx context.Context, opts ...Option) context.Context {
	s := *scopeOf(ctx)
	s.overrides, s.viaDefault = slices.Concat(s.overrides, opts), false
	return context.WithValue(ctx, scopeKey{}, &s)
}

// Attempt returns which attempt of its call req is, from 1. It works on the
// request that an inner RoundTripper is given, and on Response.Request.
//
// An attempt is usually one call to the inner RoundTripper, but one that the
// server provably did not process may be repeated under the same number. And
// http.Transport may send it more than once, on connections that turn out to be dead.
func Attempt(req *http.Request) int { return max(stampOf(req.Context()).number, 1) }

// A stamp is what an attempt's context says about it.
type stamp struct {
	number  int
	inDoubt bool // on a redirect: an earlier attempt may have been applied
	vouched bool // on a redirect: the caller may repeat the request
}

type stampKey struct{}

func stampOf(ctx context.Context) stamp {
	if s, ok := ctx.Value(stampKey{}).(*stamp); ok {
		return *s
	}
	return stamp{}
}

// needed reports whether ctx needs the stamp. A first attempt's does only if it has another.
func (s stamp) needed(ctx context.Context) bool {
	return s.number > 1 || s.inDoubt || s.vouched || stampOf(ctx) != (stamp{})
}

// onto returns ctx with the stamp, if it needs it.
func (s stamp) onto(ctx context.Context) context.Context {
	if !s.needed(ctx) {
		return ctx
	}
	return context.WithValue(ctx, stampKey{}, new(s))
}

// An attemptContext is the context of one attempt. It descends from the
// caller's and not from the loop's, which ends with the attempt: the body has
// to outlive it.
type attemptContext struct {
	context.Context
	loop  context.Context // to which a tracer may have added values
	stamp stamp
	scope *scope
}

// Value hides the caller's scope from requests that inner layers make with this
// context, such as for a token: it was meant for the caller's request.
func (c *attemptContext) Value(key any) any {
	switch key.(type) {
	case stampKey:
		return &c.stamp
	case scopeKey:
		return c.scope
	}
	v := c.loop.Value(key)
	if _, isContext := v.(context.Context); !isContext { // which is how package context finds what ends one
		return v
	}
	return c.Context.Value(key)
}

// canceled reports whether req.Cancel has been closed.
func canceled(req *http.Request) bool {
	select {
	case <-req.Cancel: //nolint:staticcheck // Deprecated, but http.Client.Timeout uses it.
		return true
	default:
		return false
	}
}

// followCancel returns a context that also ends when req.Cancel is closed, or
// nil if there is no need: http.Client.Timeout sets both that and a deadline.
func followCancel(ctx context.Context, req *http.Request) (context.Context, context.CancelFunc) {
	signal := req.Cancel //nolint:staticcheck // Deprecated, but net/http honours it.
	if signal == nil {
		return nil, nil
	}
	if _, ok := ctx.Deadline(); ok {
		return nil, nil
	}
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
