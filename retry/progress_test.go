package retry_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

var advance = step{Err: retry.Progress(boom)}

func TestABatchThatIsAcceptedInPartsFinishes(t *testing.T) {
	for name, opt := range map[string]retry.Option{
		"by default":    retry.Options(),
		"with policies": retry.WithPolicy(policy.NewBreaker(), policy.NewBudget(), policy.NewThrottle()),
	} {
		for _, items := range []int{100, 1000} {
			_, fake := auto()
			left, calls := items, 0
			err := retry.Do(t.Context(), func(context.Context) error {
				calls++
				if left -= 10; left > 0 {
					return fmt.Errorf("batch: %w", retry.Progress(boom))
				}
				return nil
			}, fake, opt)
			testutil.Is(t, err, nil)
			testutil.Equal(t, "calls "+name, calls, items/10)
		}
	}
}

func TestProgress(t *testing.T) {
	const s = time.Second
	for name, tt := range map[string]struct {
		steps  []step
		opt    retry.Option
		starts []time.Duration
	}{
		"it restarts the count and the backoff": {[]step{fail, fail, advance, fail}, retry.Options(), []time.Duration{0, s, 3 * s, 4 * s, 6 * s, 9 * s}},
		"the time limit stands":                 {[]step{advance}, retry.WithMaxElapsed(2500 * time.Millisecond), []time.Duration{0, s, 2 * s, 2490 * time.Millisecond}},
		"one attempt is one attempt":            {[]step{advance}, retry.WithMaxAttempts(1), []time.Duration{0}},
		"a hint is kept":                        {[]step{{Err: retry.Progress(retry.After(boom, 5*s))}, fail}, retry.WithMaxAttempts(2), []time.Duration{0, 5 * s}},
		"Permanent outweighs it":                {[]step{{Err: retry.Progress(retry.Permanent(boom))}}, retry.Options(), []time.Duration{0}},
		"and so does WithRetryIf":               {[]step{advance}, retry.WithRetryIf(func(error) bool { return false }), []time.Duration{0}},
	} {
		t.Run(name, func(t *testing.T) {
			script, fake := auto(tt.steps...)
			_, err := retry.Run(t.Context(), script.Op, fake, tt.opt, roll(0), retry.WithBackoff(backoff.Linear(s, time.Minute)))
			testutil.Is(t, err, boom)
			testutil.Equal(t, "starts", script.Starts(), tt.starts)
		})
	}
	testutil.Is(t, retry.Progress(nil), nil)
}

func TestAStrategySeesTheLastError(t *testing.T) {
	other := errors.New("other")
	var seen []string
	script, fake := auto(fail, step{Err: other}, advance, ok, ok)
	_, err := retry.Until(t.Context(), script.Op, func(run int) bool { return run == 5 }, fake, retry.Forever(),
		retry.WithBackoff(backoff.FullJitter(backoff.Func(func(s backoff.Step) time.Duration {
			seen = append(seen, fmt.Sprint(s.Retry, " ", s.Err))
			return 0
		}))))
	testutil.Is(t, err, nil)
	testutil.Equal(t, "steps", seen, []string{"1 boom", "2 other", "1 boom", "2 <nil>"})
}
