package retry_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

func TestAHealthyRunClearsTheFailuresBeforeIt(t *testing.T) {
	old, recent := errors.New("an old failure"), errors.New("a recent failure")
	forGood := testutil.Step{Takes: 10 * time.Hour}
	for name, tt := range map[string]struct {
		second           testutil.Step
		cancel, deadline time.Duration
		blames           error
	}{
		"cancelled":                  {forGood, time.Hour, 2 * time.Hour, nil},
		"a deadline":                 {forGood, 2 * time.Hour, time.Hour, nil},
		"cancelled before that":      {forGood, 30 * time.Second, time.Hour, old},
		"it fails, and is cancelled": {testutil.Step{Takes: time.Hour, Err: recent}, time.Hour + 15*time.Second, 2 * time.Hour, recent},
	} {
		t.Run(name, func(t *testing.T) {
			eachLoop(t, func(t *testing.T, loop loopFunc) {
				ctx, cancel := context.WithTimeout(t.Context(), tt.deadline)
				time.AfterFunc(tt.cancel, cancel)
				err := loop(ctx, playing(testutil.Step{Err: old}, tt.second), retry.Forever(), retry.WithResetAfter(time.Minute), every(10*time.Second))
				testutil.Is(t, err, ctx.Err())
				for _, failure := range []error{old, recent} {
					testutil.Equal(t, "it blames "+failure.Error(), errors.Is(err, failure), errors.Is(tt.blames, failure))
				}
			})
		})
	}
}
