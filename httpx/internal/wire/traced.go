package wire

import (
	"context"
	"net/http/httptrace"
)

// A tracedContext is what httptrace.WithClientTrace returns, without its allocation.
type tracedContext struct {
	context.Context
	trace httptrace.ClientTrace
}

func (c *tracedContext) Value(key any) any {
	if key == traceKey {
		return &c.trace
	}
	return c.Context.Value(key)
}

// traceKey is the key under which httptrace looks for a trace.
var traceKey = func() any {
	var spy keySpy
	httptrace.ContextClientTrace(&spy)
	return spy.key
}()

type keySpy struct {
	context.Context
	key any
}

func (s *keySpy) Value(key any) any { s.key = key; return nil }
