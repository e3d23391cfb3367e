package clock_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

func TestTimersFireInOrderAtTheirOwnTime(t *testing.T) {
	c := clock.NewFake()
	start := c.Now()
	var seen []time.Duration
	note := func() { seen = append(seen, c.Now().Sub(start)) }
	c.AfterFunc(2*time.Second, note)
	c.AfterFunc(time.Second, func() {
		note()
		c.AfterFunc(time.Minute, note)
	})
	c.Advance(time.Hour)
	c.Advance(-time.Minute)
	note()
	testutil.Equal(t, "times", seen, []time.Duration{time.Second, 2 * time.Second, 61 * time.Second, time.Hour})
}

func TestTimersAgreeWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type pending struct {
			ID int
			At time.Duration
		}
		c := clock.NewFake()
		start := c.Now()
		var now time.Duration
		var queue, want, got []pending
		timers := make([]clock.Timer, 4)
		for id := range timers {
			timers[id] = c.AfterFunc(time.Hour, func() { got = append(got, pending{id, c.Now().Sub(start)}) })
			timers[id].Stop()
		}
		remove := func(id int) bool {
			before := len(queue)
			queue = slices.DeleteFunc(queue, func(p pending) bool { return p.ID == id })
			return len(queue) < before
		}
		t.Repeat(map[string]func(*rapid.T){
			"reset": func(t *rapid.T) {
				id, d := rapid.IntRange(0, 3).Draw(t, "id"), testutil.Millis(1, 5).Draw(t, "d")
				testutil.Equal(t, "Reset", timers[id].Reset(d), remove(id))
				queue = append(queue, pending{id, now + d})
			},
			"stop": func(t *rapid.T) {
				id := rapid.IntRange(0, 3).Draw(t, "id")
				testutil.Equal(t, "Stop", timers[id].Stop(), remove(id))
			},
			"advance": func(t *rapid.T) {
				d := testutil.Millis(0, 5).Draw(t, "d")
				c.Advance(d)
				now += d
				slices.SortStableFunc(queue, func(a, b pending) int { return int(a.At - b.At) })
				for len(queue) > 0 && queue[0].At <= now {
					want, queue = append(want, queue[0]), queue[1:]
				}
				testutil.Equal(t, "fired", got, want)
			},
		})
	})
}

func TestSleepWaitsForAdvance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clock.NewFake()
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error, 2)
		go func() { done <- c.Sleep(ctx, time.Second) }()
		go func() { done <- c.Sleep(ctx, time.Hour) }()
		testutil.Is(t, c.AwaitSleepers(ctx, 2), nil)
		c.Advance(time.Second - 1)
		synctest.Wait()
		testutil.Equal(t, "woken early", len(done), 0)
		c.Advance(1)
		testutil.Is(t, <-done, nil)
		cancel()
		testutil.Is(t, <-done, context.Canceled)
		testutil.Is(t, c.AwaitSleepers(ctx, 1), context.Canceled)
		testutil.Is(t, c.Sleep(ctx, time.Second), context.Canceled)
	})
}

func TestATimerIsNoSleeper(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clock.NewFake()
		c.AfterFunc(time.Second, func() {})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		testutil.Is(t, c.AwaitTimers(ctx, 1), nil)
		testutil.Is(t, c.AwaitSleepers(ctx, 1), context.DeadlineExceeded)

		fired := make(chan struct{})
		c.AfterFunc(0, func() { close(fired) })
		<-fired
	})
}

func TestAutoSleepStopsAtATimeout(t *testing.T) {
	c := clock.NewAuto()
	start := c.Now()
	ctx, cancel := c.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	testutil.Is(t, c.Sleep(ctx, time.Second), nil)
	testutil.Is(t, c.Sleep(ctx, time.Hour), context.DeadlineExceeded)
	testutil.Equal(t, "elapsed", c.Now().Sub(start), time.Minute)
}

func TestTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clock.NewFake()
		timed, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		outer, cancel := c.WithTimeout(timed, time.Minute)
		defer cancel()
		inner, cancel := c.WithTimeout(outer, 2*time.Minute)
		defer cancel()
		c.Advance(time.Second)
		testutil.Equal(t, "real", clock.Real().TimeLeft(inner), time.Hour)
		testutil.Equal(t, "the sooner fake", c.TimeLeft(inner), 59*time.Second)
		detached, cancel := context.WithCancel(context.WithoutCancel(inner))
		defer cancel()
		c.Advance(time.Hour)
		for _, left := range []time.Duration{clock.Real().TimeLeft(t.Context()), c.TimeLeft(timed), c.TimeLeft(detached), clock.NewFake().TimeLeft(inner)} {
			testutil.Equal(t, "with no timeout on that clock", left, clock.Never)
		}
	})
}

func TestCancellationPassesThroughFakeTimeoutsAtOnce(t *testing.T) {
	c := clock.NewFake()
	ctx, cancelRoot := context.WithCancel(t.Context())
	for range 3 {
		var cancel context.CancelFunc
		ctx, cancel = c.WithTimeout(ctx, time.Second)
		defer cancel()
	}
	cancelRoot()
	testutil.Is(t, ctx.Err(), context.Canceled)
}

func TestFakeTimeout(t *testing.T) {
	c := clock.NewFake()
	ctx, cancel := c.WithTimeout(t.Context(), time.Second)
	defer cancel()
	child, cancelChild := context.WithCancel(ctx)
	defer cancelChild()
	if _, ok := ctx.Deadline(); ok || ctx.Err() != nil {
		t.Errorf("a fresh fake timeout has a deadline (%v) or an error (%v)", ok, ctx.Err())
	}
	c.Advance(time.Second)
	for _, err := range []error{ctx.Err(), context.Cause(ctx), child.Err()} {
		testutil.Is(t, err, context.DeadlineExceeded)
	}

	expired, cancel := c.WithTimeout(t.Context(), 0)
	cancel()
	testutil.Is(t, expired.Err(), context.DeadlineExceeded)

	parent, cancelParent := context.WithCancelCause(t.Context())
	ctx, cancel = c.WithTimeout(parent, time.Second)
	defer cancel()
	why := errors.New("why")
	cancelParent(why)
	c.Advance(time.Second)
	testutil.Is(t, ctx.Err(), context.Canceled)
	testutil.Is(t, context.Cause(ctx), why)
}
