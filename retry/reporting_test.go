package retry_test

import (
	"context"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// steadfast is a Revoker that never revokes.
type steadfast struct{ policy.Policy }

func (steadfast) Revoked(policy.Ticket) bool { return false }

func TestRevokersHearAResultFirst(t *testing.T) {
	var order []string
	named := func(name string) policy.Policy {
		return policy.Funcs{After: func(context.Context, policy.Attempt, policy.Result) { order = append(order, name) }}
	}
	s, onClock := auto(ok)
	_, err := retry.Run(t.Context(), s.Op, onClock,
		retry.WithPolicy(named("other"), steadfast{named("revoker")}, named("other"), steadfast{named("revoker")}))
	testutil.Is(t, err, nil)
	testutil.Equal(t, "order", order, []string{"revoker", "revoker", "other", "other"})
}

func TestATimeoutIsAFailureEvenIfNotRetried(t *testing.T) {
	var heard outcomes
	s, onClock := auto(hang, fail)
	opts := retry.Options(onClock, retry.WithAttemptTimeout(sec), retry.WithRetryIf(func(error) bool { return false }), retry.WithPolicy(spy(&heard)))
	for range 2 {
		_, _ = retry.Run(t.Context(), s.Op, opts)
	}
	testutil.Equal(t, "outcomes", heard, outcomes{policy.Failure, policy.Answered})
}
