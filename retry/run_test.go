package retry_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func TestMain(m *testing.M) { testutil.Main(m) }

const (
	ms  = time.Millisecond
	sec = time.Second
)

type (
	step  = testutil.Step
	times = []time.Duration
)

var (
	boom = testutil.ErrBoom
	fail = step{Err: boom}
	ok   = step{}
	hang = step{Takes: 1000 * time.Hour}
)

func every(d time.Duration) retry.Option { return retry.WithBackoff(backoff.Constant(d)) }
func roll(r float64) retry.Option        { return retry.WithRand(func() float64 { return r }) }

// auto returns a script on an auto clock, and the option that selects the clock.
func auto(steps ...step) (*testutil.Script, retry.Option) {
	c := clock.NewAuto()
	return testutil.NewScript(c, steps...), retry.WithClock(c)
}

func gaveUp(t testutil.T, err error) *retry.Error {
	t.Helper()
	e, ok := errors.AsType[*retry.Error](err)
	if !ok {
		t.Fatalf("got %v, want a *retry.Error", err)
	}
	return e
}

func TestDefaults(t *testing.T) {
	s, onClock := auto(fail)
	v, err := retry.Run(t.Context(), s.Op, onClock, roll(0.5))
	testutil.Equal(t, "starts", s.Starts(), times{0, 150 * ms, 450 * ms, 1050 * ms})
	testutil.Equal(t, "no sleep after the last", s.Elapsed(), 1050*ms)
	testutil.Equal(t, "last value", v, 4)
	testutil.Is(t, err, boom, retry.ErrExhausted)
	testutil.Equal(t, "text", err.Error(), "boom (gave up after 4 attempts: retries exhausted: attempt limit reached)")
}

// The first attempt of a plain call is made before the loop is set up.
func TestPlainCallsCountTheirFirstAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, opts := range [][]retry.Option{nil, {retry.Options(every(sec))}} {
			s := testutil.NewScript(clock.Real(), fail)
			_, err := retry.Run(t.Context(), s.Op, opts...)
			testutil.Equal(t, "runs", []int{len(s.Starts()), gaveUp(t, err).Attempts}, []int{4, 4})
		}
	})
}

func TestDoneContextRunsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := retry.Do(ctx, func(context.Context) error { panic("ran") })
	testutil.Is(t, err, context.Canceled)
	testutil.Equal(t, "text", err.Error(), "gave up after 0 attempts: context canceled")
}

func TestCancelDuringTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		why := errors.New("shutting down")
		time.AfterFunc(sec, func() { cancel(why) })
		s := testutil.NewScript(clock.Real(), step{Err: os.ErrDeadlineExceeded})
		_, err := retry.Run(ctx, s.Op, every(time.Hour))
		testutil.Is(t, err, os.ErrDeadlineExceeded, context.Canceled, why)
		testutil.IsNot(t, err, retry.ErrExhausted)
		testutil.Equal(t, "elapsed", s.Elapsed(), sec)
		testutil.Equal(t, "is a timeout", os.IsTimeout(err), false)
	})
}

func TestACutAttemptDoesNotHideTheRealFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for _, opts := range []retry.Option{retry.WithMaxElapsed(5 * sec), {}} {
			_, err := retry.Run(ctx, testutil.NewScript(clock.Real(), fail, hang).Op, opts)
			testutil.Is(t, gaveUp(t, err).Last, boom)
			testutil.Is(t, err, context.DeadlineExceeded)
			testutil.Equal(t, "is a timeout", os.IsTimeout(err), true)
		}
	})
}

func TestANestedLoopsFailureIsReal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Minute, cancel)
		s := testutil.NewScript(clock.Real(), step{Err: retry.Permanent(&sqlError{"old", true})}, step{Err: &sqlError{"new", true}})
		_, err := retry.Run(ctx, func(ctx context.Context) (int, error) { return retry.Run(ctx, s.Op, every(time.Hour)) })
		last, _ := errors.AsType[*sqlError](err)
		testutil.Equal(t, "code", last.code, "new")
	})
}

func TestSuccessBeatsCancellation(t *testing.T) {
	for _, opts := range [][]retry.Option{nil, {retry.WithMaxElapsed(time.Hour)}} {
		ctx, cancel := context.WithCancel(t.Context())
		v, err := retry.Run(ctx, func(context.Context) (int, error) { cancel(); return 7, nil }, opts...)
		testutil.Is(t, err, nil)
		testutil.Equal(t, "value", v, 7)
	}
}

func TestAContextErrorFromElsewhereIsRetried(t *testing.T) {
	s, onClock := auto(step{Err: context.Canceled}, step{Err: context.DeadlineExceeded}, ok)
	_, err := retry.Run(t.Context(), s.Op, onClock)
	testutil.Is(t, err, nil)
}

type sqlError struct {
	code  string
	retry bool
}

func (e *sqlError) Error() string   { return e.code }
func (e *sqlError) Retryable() bool { return e.retry }

func TestAsFindsTheLastFailure(t *testing.T) {
	s, onClock := auto(step{Err: &sqlError{"40001", true}}, step{Err: &sqlError{"23505", true}})
	_, err := retry.Run(t.Context(), s.Op, onClock)
	last, _ := errors.AsType[*sqlError](err)
	testutil.Equal(t, "code", last.code, "23505")
}

func TestWhatIsRetried(t *testing.T) {
	always, never := retry.WithRetryIf(func(error) bool { return true }), retry.WithRetryIf(func(error) bool { return false })
	deep, refuses := fmt.Errorf("saving: %w", retry.Permanent(boom)), &sqlError{code: "23505"}
	for name, tt := range map[string]struct {
		err  error
		opt  retry.Option
		want error // as it is, after one run; nil if retried
	}{
		"bare Permanent":          {retry.Permanent(boom), always, boom},
		"wrapped Permanent":       {deep, always, deep},
		"refused by WithRetryIf":  {boom, never, boom},
		"not Retryable":           {refuses, retry.Option{}, refuses},
		"WithRetryIf overrules":   {refuses, always, nil},
		"After overrules as well": {retry.After(refuses, sec), retry.Option{}, nil},
	} {
		s, onClock := auto(step{Err: tt.err}, ok)
		if _, err := retry.Run(t.Context(), s.Op, onClock, tt.opt); err != tt.want {
			t.Errorf("%s: got %v, want %v", name, err, tt.want)
		}
	}
	testutil.Is(t, retry.Permanent(nil), nil)
	testutil.Is(t, retry.After(nil, sec), nil)
}

func TestPermanentInNestedLoops(t *testing.T) {
	for err, runs := range map[error]int{retry.Permanent(boom): 4, fmt.Errorf("%w", retry.Permanent(boom)): 1} {
		s, onClock := auto(step{Err: err})
		_, err := retry.Run(t.Context(), func(ctx context.Context) (int, error) { return retry.Run(ctx, s.Op, onClock) }, onClock)
		testutil.Is(t, err, boom)
		testutil.Equal(t, "runs", len(s.Starts()), runs)
	}
}

func TestABundleIsSafeToShare(t *testing.T) {
	bundle := retry.Options(retry.WithClock(clock.NewAuto()), retry.WithMaxAttempts(5))
	call := func() {
		runs := 0
		_ = retry.Do(t.Context(), func(context.Context) error { runs++; return boom }, bundle)
		testutil.Equal(t, "runs", runs, 5)
	}
	var calls sync.WaitGroup
	for range 100 {
		calls.Go(call)
	}
	calls.Wait()
	call()
}

func TestUntil(t *testing.T) {
	past := func(n int) func(int) bool { return func(v int) bool { return v > n } }

	t.Run("scattered errors do not end it", func(t *testing.T) {
		steps := make([]step, 54)
		steps[3], steps[20], steps[40] = fail, fail, fail
		s, onClock := auto(steps...)
		var stats retry.Stats
		budget := policy.NewBudget(policy.WithTokens(1), policy.WithTokensPerSecond(0), policy.WithTokenWait(0))
		v, err := retry.Until(t.Context(), s.Op, past(53), onClock, retry.WithMaxAttempts(2), retry.WithMaxElapsed(time.Hour),
			retry.WithPolicy(budget), retry.WithObserver(stats.Observe))
		testutil.Is(t, err, nil)
		testutil.Equal(t, "value", v, 54)
		testutil.Equal(t, "stats", stats.Snapshot(), retry.Snapshot{Calls: 1, Attempts: 54, Retries: 3, Recovered: 1})
	})
	t.Run("errors in a row do", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		s, onClock := auto(ok, ok, fail)
		v, err := retry.Until(ctx, s.Op, past(9), onClock)
		testutil.Equal(t, "last good value and runs", []int{v, gaveUp(t, err).Attempts}, []int{2, 6})
	})
	t.Run("time does", func(t *testing.T) {
		s, onClock := auto(fail, ok)
		_, err := retry.Until(t.Context(), s.Op, past(99), onClock, retry.WithMaxElapsed(10*sec), retry.WithBackoff(backoff.Exponential(sec, time.Hour)))
		testutil.Equal(t, "starts", s.Starts(), times{0, sec, 3 * sec, 7 * sec, 9990 * ms})
		testutil.Is(t, err, retry.ErrExhausted)
		testutil.IsNot(t, err, boom)
	})
	t.Run("it needs a bound", func(t *testing.T) {
		s, onClock := auto(ok)
		_, err := retry.Until(t.Context(), s.Op, past(9), onClock, retry.WithMaxAttempts(3))
		testutil.Is(t, err, retry.ErrInvalidOption)
		v, err := retry.Until(t.Context(), s.Op, past(9), onClock, retry.Forever())
		testutil.Is(t, err, nil)
		testutil.Equal(t, "value", v, 10)
	})
}
