package retry_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// A plan is a script of outcomes and the options to run it under.
type plan struct {
	Steps                                       []planStep
	Attempts                                    int // 0: not set; -1: Forever
	Elapsed, Timeout, ResetAfter, MaxHint, Base time.Duration
	Picky, Poll, Bundled                        bool
}

type planStep struct {
	Kind        string
	Takes, Hint time.Duration
}

// A trace is all that can be seen of a call.
type trace struct {
	Starts, Waits times
	Ends          time.Duration
	Stop          string
}

var errRefusable = errors.New("refused by a picky WithRetryIf")

func drawPlan(t *rapid.T) plan {
	kinds := []string{"fail", "fail", "fail", "fail", "fail", "pending", "pending", "refusable", "permanent", "ok"}
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) planStep {
		return planStep{
			rapid.SampledFrom(kinds).Draw(t, "kind"),
			testutil.Optional(testutil.Millis(1, 500)).Draw(t, "takes"),
			testutil.Optional(testutil.Optional(testutil.Millis(1, 2000))).Draw(t, "hint"),
		}
	}), 0, 12).Draw(t, "steps")
	p := plan{
		Steps:      append(steps, planStep{Kind: "ok"}),
		Attempts:   rapid.IntRange(-1, 6).Draw(t, "attempts"),
		Elapsed:    testutil.Optional(testutil.Millis(1, 4000)).Draw(t, "elapsed"),
		Timeout:    testutil.Optional(testutil.Millis(1, 600)).Draw(t, "timeout"),
		ResetAfter: testutil.Optional(testutil.Millis(1, 600)).Draw(t, "reset"),
		MaxHint:    testutil.Millis(0, 4000).Draw(t, "max hint"),
		Base:       testutil.Millis(0, 500).Draw(t, "base"),
		Picky:      rapid.Bool().Draw(t, "picky"),
		Bundled:    rapid.Bool().Draw(t, "bundled"),
	}
	p.Poll = (p.Elapsed > 0 || p.Attempts < 0) && rapid.Bool().Draw(t, "poll")
	return p
}

// play runs the plan for real.
func (p plan) play() (tr trace) {
	var steps []step
	for _, s := range p.Steps {
		err := map[string]error{"fail": retry.After(boom, s.Hint), "refusable": errRefusable, "permanent": retry.Permanent(boom)}[s.Kind]
		steps = append(steps, step{Takes: s.Takes, Err: err})
	}
	s, onClock := auto(steps...)
	opts := []retry.Option{
		onClock, roll(0.5), retry.WithAttemptTimeout(p.Timeout), retry.WithResetAfter(p.ResetAfter), retry.WithMaxRetryAfter(p.MaxHint),
		retry.WithBackoff(backoff.Func(func(s backoff.Step) time.Duration { return time.Duration(s.Retry)*p.Base + s.Prev/2 })),
		retry.WithRetryIf(func(err error) bool { return !p.Picky || !errors.Is(err, errRefusable) }),
		retry.WithObserver(func(_ context.Context, e retry.Event) {
			if e.Stop == retry.Retrying {
				tr.Waits = append(tr.Waits, e.Delay)
			}
		}),
	}
	if p.Attempts > 0 {
		opts = append(opts, retry.WithMaxAttempts(p.Attempts))
	} else if p.Attempts < 0 {
		opts = append(opts, retry.Forever())
	}
	if p.Elapsed > 0 {
		opts = append(opts, retry.WithMaxElapsed(p.Elapsed))
	}
	if p.Bundled {
		opts = []retry.Option{retry.Options(opts[:3]...), retry.Options(opts[3:]...)}
	}

	var err error
	if p.Poll {
		_, err = retry.Until(context.Background(), s.Op, func(n int) bool { return p.step(n).Kind == "ok" }, opts...)
	} else {
		_, err = retry.Run(context.Background(), s.Op, opts...)
	}
	tr.Starts, tr.Ends, tr.Stop = s.Starts(), s.Elapsed(), "own error"
	if e, ok := errors.AsType[*retry.Error](err); ok && e.Attempts == len(tr.Starts) && errors.Is(err, retry.ErrExhausted) {
		tr.Stop = "exhausted"
	} else if err == nil {
		tr.Stop = "success"
	}
	return tr
}

func (p plan) step(n int) planStep { return p.Steps[min(n, len(p.Steps))-1] }

// model predicts the plan's trace from the documented rules.
func (p plan) model() (tr trace) {
	const never = time.Duration(math.MaxInt64 / 2)
	orNever := func(d time.Duration) time.Duration {
		if d == 0 {
			return never
		}
		return d
	}
	limit := p.Attempts
	if limit == 0 && p.Elapsed == 0 {
		limit = 4
	}
	var failures, retries int
	var prev, before time.Duration
	deadline, lastChance := orNever(p.Elapsed), false
	end := func(stop string) trace { tr.Stop = stop; return tr }
	for {
		tr.Starts = append(tr.Starts, tr.Ends)
		s := p.step(len(tr.Starts))
		allowed := orNever(p.Timeout)
		if p.ResetAfter == 0 {
			allowed = min(allowed, deadline-tr.Ends)
		}
		took, cut := min(s.Takes, allowed), s.Takes >= allowed
		tr.Ends += took
		lastChance = lastChance && before-took <= max(before/2, 10*ms)
		if cut {
			s = planStep{Kind: "fail"}
		}
		switch {
		case s.Kind == "ok", s.Kind == "pending" && !p.Poll:
			return end("success")
		case s.Kind == "permanent", s.Kind == "refusable" && p.Picky:
			return end("own error")
		case s.Kind == "pending":
			failures = 0
		case p.ResetAfter > 0 && took >= p.ResetAfter && !cut:
			failures, retries, prev, took, lastChance, deadline = 1, 0, 0, 0, false, tr.Ends+orNever(p.Elapsed)
		default:
			failures++
		}
		before = took
		left := deadline - tr.Ends
		if limit > 0 && failures >= limit || lastChance || left <= 0 {
			return end("exhausted")
		}
		retries++
		latest := func(wait time.Duration) time.Duration { return left - took*5/4 - min(wait, 10*ms) }
		var wait time.Duration
		if s.Kind == "fail" && s.Hint > 0 {
			if s.Hint > p.MaxHint || s.Hint >= left {
				return end("exhausted")
			}
			wait = s.Hint + max(min(s.Hint/5, latest(s.Hint)-s.Hint), 0)/2
		} else {
			prev = time.Duration(retries)*p.Base + prev/2
			if wait = prev; wait > latest(wait) && left > took {
				wait, lastChance = max(latest(wait), 0), true
			} else if wait >= left {
				return end("exhausted")
			}
		}
		if s.Kind != "pending" {
			tr.Waits = append(tr.Waits, wait)
		}
		tr.Ends += wait
	}
}

func TestLoopAgreesWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawPlan(t)
		got := p.play()
		testutil.Equal(t, "trace", got, p.model())
		if p.Elapsed > 0 && p.ResetAfter == 0 {
			testutil.Between(t, "elapsed", got.Ends, 0, p.Elapsed)
		}
	})
}
