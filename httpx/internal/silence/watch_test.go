package silence

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/clock"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

// heard is a Listener that wants to hear again after each further interval.
type heard struct {
	interval time.Duration
	quiet    []time.Duration
}

func (h *heard) Silent(quiet time.Duration) time.Duration {
	h.quiet = append(h.quiet, quiet)
	return quiet + h.interval
}

func TestOnlyAWaitWithNoProgressIsSilence(t *testing.T) {
	const s = time.Second
	c, h := clock.NewFake(), &heard{interval: 5 * s}
	var w Watch
	w.Init(new(Timers), c, h, 10*s)
	w.Begin()
	c.Advance(9 * s)
	w.Progress()
	c.Advance(16 * s) // heard at 10 and 15
	w.Pause()
	w.Progress()
	c.Advance(s)
	w.Resume()
	c.Advance(3 * s) // the same silence, heard at 20
	w.Begin()
	w.Pause()
	c.Advance(time.Hour)
	w.Begin()
	c.Advance(10 * s)
	w.Stop()
	w.Begin()
	c.Advance(time.Hour)
	tu.Equal(t, "silences", h.quiet, []time.Duration{10 * s, 15 * s, 20 * s, 10 * s})
}

func listed(timers *Timers) (n int) {
	timers.mu.Lock()
	defer timers.mu.Unlock()
	for w := timers.head; w != nil; w = w.entry.next {
		n++
	}
	return n
}

func TestQuickWaitsShareATimerAndSlowOnesGetTheirOwn(t *testing.T) {
	timers := &Timers{pending: true} // so that only the test fires it
	watches := make([]Watch, 5)
	for i := range watches {
		watches[i].Init(timers, clock.Real(), &heard{}, time.Hour)
		watches[i].Begin()
		watches[i].Begin()
		defer watches[i].Stop()
	}
	for _, i := range []int{4, 0, 2} { // the head, the tail and the middle
		watches[i].Stop()
	}
	watches[1].Pause()
	tu.Equal(t, "listed", listed(timers), 2)
	timers.fire()
	tu.Equal(t, "listed afterwards", listed(timers), 0)
	for i := range watches {
		tu.Equal(t, "it has a timer", watches[i].timer != nil, i == 3)
	}
}

type signal chan time.Duration

func (s signal) Silent(quiet time.Duration) time.Duration { s <- quiet; return 0 }

func TestTheSharedTimerFires(t *testing.T) {
	var w Watch
	timers, silent := new(Timers), make(signal, 1)
	w.Init(timers, clock.Real(), silent, sharedFor)
	w.Begin()
	defer w.Stop()
	tu.Between(t, "the silence", <-silent, sharedFor, time.Hour)
}

func TestTimersServeOneBubbleAfterAnother(t *testing.T) {
	timers := new(Timers)
	for _, wait := range []time.Duration{0, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			var w Watch
			silent := make(signal, 1)
			w.Init(timers, clock.Real(), silent, 10*time.Second)
			w.Begin()
			time.Sleep(wait)
			w.Stop()
			tu.Equal(t, "heard", len(silent) == 1, wait > 0)
		})
	}
}
