package retry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// nest runs op inside one loop for each option, the outermost first. Each wraps its error.
func nest(ctx context.Context, op func(context.Context) error, loops ...retry.Option) error {
	if len(loops) == 0 {
		return op(ctx)
	}
	err := retry.Do(ctx, func(ctx context.Context) error { return nest(ctx, op, loops[1:]...) }, loops[0], retry.WithClock(clock.NewAuto()))
	if err != nil {
		return fmt.Errorf("loop %d: %w", len(loops), err)
	}
	return nil
}

func TestNestedLoopsShareOneCount(t *testing.T) {
	usual, most := retry.Options(), retry.WithMaxAttempts
	skipsRetries := retry.WithPolicy(policy.Funcs{Before: func(_ context.Context, a policy.Attempt) error {
		if a.Kind == policy.Retry {
			return policy.ErrSkip
		}
		return nil
	}})
	for name, tt := range map[string]struct {
		loops       []retry.Option
		runs, spent int
	}{
		"two":                           {[]retry.Option{usual, usual}, 4, 4},
		"three":                         {[]retry.Option{usual, usual, usual}, 4, 4},
		"one attempt inside":            {[]retry.Option{usual, most(1)}, 4, 4},
		"two attempts inside":           {[]retry.Option{usual, most(2)}, 4, 4},
		"an inner loop is not cut":      {[]retry.Option{usual, most(3)}, 6, 6},
		"more than four inside":         {[]retry.Option{usual, most(9)}, 9, 9},
		"an explicit limit outside":     {[]retry.Option{most(4), usual}, 16, 16},
		"one attempt in the middle":     {[]retry.Option{usual, most(1), usual}, 4, 4},
		"two attempts in the middle":    {[]retry.Option{usual, most(2), usual}, 8, 8},
		"the inner retries are skipped": {[]retry.Option{usual, skipsRetries}, 1, 4},
		"skipped, two loops down":       {[]retry.Option{usual, usual, skipsRetries}, 1, 4},
	} {
		t.Run(name, func(t *testing.T) {
			runs := 0
			err := nest(t.Context(), func(context.Context) error { runs++; return boom }, tt.loops...)
			testutil.Is(t, err, boom)
			testutil.Equal(t, "runs, and attempts spent", []int{runs, gaveUp(t, err).Spent}, []int{tt.runs, tt.spent})
		})
	}
}

func TestUntilCountsAnInnerLoopAsOne(t *testing.T) {
	script, fake := auto(fail)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	_, err := retry.Until(ctx, func(ctx context.Context) (int, error) { return retry.Run(ctx, script.Op, fake) },
		func(int) bool { return true }, fake)
	testutil.Is(t, err, retry.ErrExhausted)
	testutil.Equal(t, "runs", len(script.Starts()), 16)
}

func TestErrUnsafeStopsEveryLoop(t *testing.T) {
	always := retry.WithRetryIf(func(error) bool { return true })
	for _, failure := range []error{retry.ErrUnsafe, errors.Join(boom, retry.ErrUnsafe), retry.Progress(retry.ErrUnsafe)} {
		runs := 0
		err := nest(t.Context(), func(context.Context) error { runs++; return failure }, always, always, always)
		testutil.Is(t, err, retry.ErrUnsafe)
		testutil.Equal(t, "runs", runs, 1)
	}
}

func TestScope(t *testing.T) {
	for name, tt := range map[string]struct {
		steps []step
		opt   retry.Option
		want  bool
	}{
		"a success":                 {[]step{ok}, retry.Options(), false},
		"a recovery":                {[]step{fail, ok}, retry.Options(), false},
		"a failure with no retry":   {[]step{fail}, retry.WithMaxAttempts(1), false},
		"a refusal of the first":    {[]step{ok}, retry.WithPolicy(refuse(boom)), false},
		"a retry that gets a no":    {[]step{fail, {Err: retry.Permanent(boom)}}, retry.Options(), false},
		"out of attempts":           {[]step{fail}, retry.Options(), true},
		"out of time after a retry": {[]step{fail, hang}, retry.WithMaxElapsed(time.Minute), true},
	} {
		t.Run(name, func(t *testing.T) {
			outer := retry.NewScope(t.Context())
			inner, beside := retry.NewScope(outer), retry.NewScope(outer)
			script, fake := auto(tt.steps...)
			_, _ = retry.Run(context.WithoutCancel(inner), script.Op, fake, tt.opt)
			testutil.Equal(t, "gave up in the outer, the inner and another scope",
				[]bool{outer.GaveUp(), inner.GaveUp(), beside.GaveUp()}, []bool{tt.want, tt.want, false})
		})
	}
}
