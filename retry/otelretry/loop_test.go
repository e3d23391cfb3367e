package otelretry_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/otelretry"
)

func TestCallHasAChildForEachAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSDK()
		own := s.traces.Tracer("program")
		ctx, parent := own.Start(t.Context(), "request")
		results := []error{errors.New("busy"), nil}
		err := retry.Do(ctx, func(ctx context.Context) (err error) {
			_, query := own.Start(ctx, "query")
			defer query.End()
			time.Sleep(time.Second)
			err, results = results[0], results[1:]
			return err
		}, otelretry.Loop(s.opts...), retry.WithName("load"), everySecond, retry.WithAttemptTimeout(time.Minute))
		parent.End()

		testutil.Is(t, err, nil)
		testutil.Equal(t, "spans", s.tree(t), []string{
			"request | internal 3s Unset | ",
			"  load | internal 3s Unset | retry.attempts=2,retry.name=load,retry.stop=succeeded | retry.wait retry.delay=1",
			"    attempt | internal 1s Error | error.type=*errors.errorString,retry.attempt=1,retry.hedge=false,retry.outcome=failure",
			"      query | internal 1s Unset | ",
			"    attempt | internal 1s Unset | retry.attempt=2,retry.hedge=false,retry.outcome=success",
			"      query | internal 1s Unset | ",
		})
		testutil.Equal(t, "metrics", s.metrics(t), []string{
			"retry.call.duration{retry.name=load,retry.stop=succeeded} 1 in 3 s",
			"retry.delay{retry.name=load} 1 in 1 s",
			"retry.retries{retry.name=load} 1 {retry}",
		})
	})
}

func TestHedgeThatLosesHasNotFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSDK()
		var started atomic.Bool
		_, err := retry.Hedge(t.Context(), time.Second, func(ctx context.Context) (int, error) {
			if !started.Swap(true) {
				<-ctx.Done()
			}
			return 0, ctx.Err()
		}, otelretry.Loop(s.opts...))
		testutil.Is(t, err, nil)
		testutil.Equal(t, "spans", s.tree(t), []string{
			"retry | internal 1s Unset | retry.attempts=2,retry.stop=succeeded",
			"  attempt | internal 1s Unset | retry.attempt=1,retry.hedge=false,retry.outcome=abandoned",
			"  attempt | internal 0s Unset | retry.attempt=2,retry.hedge=true,retry.outcome=success",
		})
	})
}

func TestHowACallEnds(t *testing.T) {
	open := policy.NewBreaker()
	open.ForceOpen()
	hang := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	for want, tt := range map[string]struct {
		op  func(context.Context) error
		opt retry.Option
	}{
		"0s Error | error.type=*policy.OpenError,retry.attempts=0,retry.stop=refused": {hang, retry.WithPolicy(open)},
		"1s Error | error.type=timeout,retry.attempts=1,retry.stop=exhausted":         {hang, retry.WithMaxElapsed(time.Second)},
		"1m0s Unset | retry.attempts=1,retry.stop=canceled":                           {hang, retry.Option{}},
		"0s Error | error.type=*errors.errorString,retry.attempts=1,retry.stop=not_retried,retry.why=permanent": {
			func(context.Context) error { return retry.Permanent(errors.New("no")) }, retry.Option{}},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSDK()
			ctx, cancel := context.WithCancel(t.Context())
			defer time.AfterFunc(time.Minute, cancel).Stop()
			_ = retry.Do(ctx, tt.op, otelretry.Loop(s.opts...), tt.opt)
			testutil.Equal(t, "the call's span", s.tree(t)[0], "retry | internal "+want)
		})
	}
}

func TestManyNamesAreAllMeasured(t *testing.T) {
	s := newSDK()
	traced := otelretry.Loop(s.opts...)
	for n := range 2500 {
		_ = retry.Do(t.Context(), func(context.Context) error { return nil }, traced, retry.WithName(fmt.Sprint(n)))
	}
	_ = retry.Do(t.Context(), func(context.Context) error { return nil }, traced, retry.WithName("0"))
	if first := s.metrics(t); !strings.Contains(strings.Join(first, "\n"), "{retry.name=0,retry.stop=succeeded} 2 in") {
		t.Errorf("the first name was not counted twice: %v", first[:3])
	}
}
