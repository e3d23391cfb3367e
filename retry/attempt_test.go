package retry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

type outcomes = []policy.Outcome

// spy returns a policy that records the outcomes it hears.
func spy(heard *outcomes) policy.Policy {
	return policy.Funcs{After: func(_ context.Context, _ policy.Attempt, r policy.Result) { *heard = append(*heard, r.Outcome) }}
}

// refuse returns a policy that answers its nth attempt with errs[n], and admits the rest.
func refuse(errs ...error) policy.Policy {
	return policy.Gate(func(context.Context) (err error) {
		if len(errs) > 0 {
			err, errs = errs[0], errs[1:]
		}
		return err
	})
}

type outcomeError struct{ error }

func (outcomeError) Outcome() policy.Outcome { return policy.Answered }

func TestPoliciesHearEachOutcome(t *testing.T) {
	var heard outcomes
	s, onClock := auto(fail, step{Err: retry.After(boom, sec)}, hang, step{Err: outcomeError{boom}}, step{Err: retry.Permanent(boom)}, ok)
	opts := retry.Options(onClock, retry.Forever(), retry.WithAttemptTimeout(sec), retry.WithPolicy(spy(&heard)))
	_, _ = retry.Run(t.Context(), s.Op, opts)
	_, _ = retry.Run(t.Context(), s.Op, opts)
	_, _ = retry.Run(t.Context(), s.Op, opts, retry.WithPolicy(refuse(boom)))
	ctx, cancel := context.WithCancel(t.Context())
	_ = retry.Do(ctx, func(context.Context) error { cancel(); return boom }, opts)
	testutil.Equal(t, "outcomes", heard, outcomes{
		policy.Failure, policy.Throttled, policy.Failure, policy.Answered, policy.Answered, policy.Success, policy.NotRun, policy.Abandoned,
	})
}

func TestRefusalsAndSkips(t *testing.T) {
	no := errors.New("no")
	skip := fmt.Errorf("%w: %w", policy.ErrSkip, no)
	for name, tt := range map[string]struct {
		answers []error
		starts  times
		ends    time.Duration
		reason  error
	}{
		"the first attempt":     {[]error{no}, nil, 0, no},
		"a retry":               {[]error{nil, no}, times{0}, sec, no},
		"a skip spends one":     {[]error{nil, skip}, times{0, 2 * sec, 3 * sec}, 3 * sec, retry.ErrExhausted},
		"a skip of the last":    {[]error{nil, skip, skip, skip}, times{0}, 3 * sec, no},
		"a skip of a first one": {[]error{skip}, times{sec, 2 * sec, 3 * sec}, 3 * sec, retry.ErrExhausted},
	} {
		t.Run(name, func(t *testing.T) {
			s, onClock := auto(fail)
			_, err := retry.Run(t.Context(), s.Op, onClock, every(sec), retry.WithPolicy(refuse(tt.answers...)))
			testutil.Equal(t, "starts", s.Starts(), tt.starts)
			testutil.Equal(t, "ends", s.Elapsed(), tt.ends)
			testutil.Equal(t, "Attempts", gaveUp(t, err).Attempts, len(tt.starts))
			testutil.Is(t, gaveUp(t, err).Reason, tt.reason)
			testutil.Equal(t, "ran out", errors.Is(err, retry.ErrExhausted), tt.ends == 3*sec)
			testutil.Equal(t, "matches the failure", errors.Is(err, boom), len(tt.starts) > 0)
		})
	}
}

func TestATimeBudgetBoundsAPolicysWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := testutil.NewScript(clock.Real(), ok)
		stuck := policy.Gate(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		_, err := retry.Run(t.Context(), s.Op, retry.WithMaxElapsed(sec), retry.WithPolicy(stuck))
		testutil.Is(t, err, retry.ErrExhausted)
		testutil.Equal(t, "elapsed", s.Elapsed(), sec)
	})
}

func TestAPanicReleasesEverySlot(t *testing.T) {
	for name, culprit := range map[string]policy.Funcs{
		"operation": {},
		"Admit":     {Before: func(context.Context, policy.Attempt) error { panic("Admit") }},
		"Report":    {After: func(context.Context, policy.Attempt, policy.Result) { panic("Report") }},
	} {
		before, after := policy.NewBulkhead(1, policy.WithSlotWait(0)), policy.NewBulkhead(1, policy.WithSlotWait(0))
		p := testutil.Panic(func() {
			_ = retry.Do(t.Context(), func(context.Context) error { panic("operation") }, retry.WithPolicy(policy.NewBreaker(), before, culprit, after))
		})
		testutil.Equal(t, "panic", p, any(name))
		testutil.Is(t, retry.Do(t.Context(), func(context.Context) error { return nil }, retry.WithPolicy(before, after)), nil)
	}
}

// A call that queues at the bulkhead must not slip out during a pause that
// began meanwhile, whichever is listed first.
func TestAPauseHoldsInAnyOrder(t *testing.T) {
	for _, first := range []int{0, 1} {
		synctest.Test(t, func(t *testing.T) {
			both := []policy.Policy{policy.NewPause(), policy.NewBulkhead(1)}
			opts := retry.Options(roll(0), retry.WithMaxAttempts(1), retry.WithPolicy(both[first], both[1-first]))
			s := testutil.NewScript(clock.Real(), step{Takes: sec, Err: retry.After(boom, 5*sec)}, ok)
			go retry.Run(t.Context(), s.Op, opts) //nolint:errcheck // It is there to be told to wait.
			synctest.Wait()
			_, err := retry.Run(t.Context(), s.Op, opts)
			testutil.Is(t, err, nil)
			testutil.Equal(t, "starts", s.Starts(), times{0, 6 * sec})
		})
	}
}
