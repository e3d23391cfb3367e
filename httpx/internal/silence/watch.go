// Package silence measures how long an exchange has made no progress. What to
// do about it is for its listener to decide.
package silence

import (
	"sync"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/alarm"
	"github.com/retrykit/retrykit/internal/latency"
)

// A Listener is told of a silence.
type Listener interface {
	// Silent is given the length of the silence so far, and returns the length
	// at which to be called again, or 0. It must not block, or use the Watch.
	Silent(quiet time.Duration) (again time.Duration)
}

// A Watch calls its listener when a wait has been silent for long enough. It
// never does so while it is paused or stopped, so that whoever pauses it may
// share state with the listener. The zero Watch does nothing.
type Watch struct {
	timers   *Timers
	clock    clock.Clock
	listener Listener
	entry    entry // in timers

	mu      sync.Mutex
	first   time.Duration // the length of silence at which the listener is first called
	due     time.Duration // and next called; 0 for never
	since   latency.Instant
	longest time.Duration
	running bool
	stopped bool
	armed   bool // fire will be called by the time that the listener is due
	timer   *alarm.Timer[Watch]
}

// Init sets up a paused Watch, which is new or has been stopped. If first is 0,
// it stays off until [Watch.Shorten].
func (w *Watch) Init(timers *Timers, c clock.Clock, l Listener, first time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timers, w.clock, w.listener, w.first = timers, c, l, first
	w.running, w.stopped, w.due = false, false, 0
}

// On reports whether the Watch may ever call its listener.
func (w *Watch) On() bool { return w.first > 0 }

// Shorten makes the listener hear of a silence after d at the latest.
func (w *Watch) Shorten(d time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.first = Sooner(w.first, d)
}

// Sooner returns the shorter of two limits, of which 0 is none.
func Sooner(a, b time.Duration) time.Duration {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// Begin starts to time a wait, or after progress starts again.
func (w *Watch) Begin() { w.restart(true) }

// Progress is Begin, except that a paused Watch stays so.
func (w *Watch) Progress() { w.restart(false) }

func (w *Watch) restart(unpause bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.first == 0 || w.stopped || !w.running && !unpause {
		return
	}
	now := latency.Now(w.clock)
	if w.running {
		w.longest = max(w.longest, now.Sub(w.since))
	}
	if w.since, w.running = now, true; !w.armed || w.due != w.first {
		if w.due = w.first; w.timer != nil || !w.timers.share(w, now) {
			w.arm(w.due)
		}
		w.armed = true
	}
}

// Pause stops the timing while nothing is awaited from the network.
func (w *Watch) Pause() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running = false
}

// Resume undoes a Pause, and goes on timing the same silence.
func (w *Watch) Resume() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running = true; w.due > 0 && !w.armed && !w.stopped {
		w.arm(w.due - latency.Now(w.clock).Sub(w.since))
	}
}

// Longest returns the longest silence so far, counting the latest up to now.
func (w *Watch) Longest() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return max(w.longest, latency.Now(w.clock).Sub(w.since))
}

// Stop ends the Watch. No timer refers to it afterwards.
func (w *Watch) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
	if w.armed {
		w.timers.remove(w)
	}
	w.stopped, w.armed = true, false
}

func (w *Watch) arm(d time.Duration) {
	if w.armed = true; w.timer == nil {
		w.timer = new(alarm.After(w.clock, d, w, (*Watch).fire))
	} else {
		w.timer.Reset(d)
	}
}

// fire may come early, since progress does not move the timer.
func (w *Watch) fire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.armed = false; !w.running || w.stopped || w.due == 0 {
		return
	}
	quiet := latency.Now(w.clock).Sub(w.since)
	if quiet >= w.due {
		w.due = w.listener.Silent(quiet)
	}
	if w.due > 0 {
		w.arm(w.due - quiet)
	}
}
