package retry

import (
	"context"

	"github.com/retrykit/retrykit/internal/isnil"
	"github.com/retrykit/retrykit/policy"
)

// A Tracer is an observer that also hears calls and attempts begin, and can add
// values to their contexts, such as a span. It must be safe for concurrent use.
// The module retry/otelretry has one for OpenTelemetry.
type Tracer interface {
	// StartCall returns the context for the rest of the call, derived from ctx.
	// name is from [WithName].
	StartCall(ctx context.Context, name string) context.Context

	// StartAttempt is called once the policies have admitted an attempt. It
	// returns the operation's context, derived from ctx, and a function that
	// hears the result, even after a panic.
	StartAttempt(ctx context.Context, a policy.Attempt) (context.Context, func(policy.Result))

	// Observe is as in [WithObserver], and comes after those observers.
	Observe(ctx context.Context, e Event)
}

// WithTracer sets the call's tracer, in place of any earlier one.
func WithTracer(t Tracer) Option { return reference(tagTracer, "WithTracer", t, isnil.Value(t)) }

// observed reports whether anything hears the call's events.
func (s *settings) observed() bool { return s.observe != nil || s.tracer != nil }
