package retry

import (
	"context"
	"sync/atomic"
)

// A Scope is a context that notices when a call made with it gives up. A server
// handles each request in one, so that it can tell its client that a failure has
// been retried already; httpx.NewHandler does that.
type Scope struct {
	context.Context
	gaveUp atomic.Bool
}

// NewScope returns a Scope that is otherwise the same as ctx.
func NewScope(ctx context.Context) *Scope { return &Scope{Context: ctx} }

// GaveUp reports whether a call made with s, or with a context derived from it,
// has given up after retrying, or was told by its server not to retry.
func (s *Scope) GaveUp() bool { return s.gaveUp.Load() }

type scopeKey struct{}

// Value implements context.Context.
func (s *Scope) Value(key any) any {
	if key == (scopeKey{}) {
		return s
	}
	return s.Context.Value(key)
}

// noteGiveUp tells every Scope around ctx.
func noteGiveUp(ctx context.Context) {
	if s, ok := ctx.Value(scopeKey{}).(*Scope); ok {
		s.gaveUp.Store(true)
		noteGiveUp(s.Context)
	}
}
