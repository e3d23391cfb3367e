package silence

import (
	"sync"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/latency"
)

// sharedFor is the longest that a Watch relies on the shared timer. Nearly all
// requests are over sooner.
const sharedFor = time.Second

// Timers lets many Watches share one timer, so that a quick request needs none
// of its own. It lists each running Watch at most once. The zero value is ready
// to use.
type Timers struct {
	mu      sync.Mutex
	head    *Watch
	pending bool
}

// An entry is a Watch's place in the list. The list's lock guards it.
type entry struct {
	prev, next *Watch
	listed     bool
}

// share reports whether the shared timer will fire w in good time.
func (t *Timers) share(w *Watch, now latency.Instant) bool {
	// A synctest bubble's time lies before the start of the process. A timer of
	// one bubble would never fire for the next.
	if w.due < sharedFor || w.clock != clock.Real() || now < 0 {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !w.entry.listed {
		if w.entry = (entry{next: t.head, listed: true}); t.head != nil {
			t.head.entry.prev = w
		}
		t.head = w
	}
	if !t.pending {
		t.pending = true
		time.AfterFunc(sharedFor, t.fire)
	}
	return true
}

func (t *Timers) remove(w *Watch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unlink(w)
}

func (t *Timers) unlink(w *Watch) {
	e := w.entry
	switch {
	case !e.listed:
		return
	case e.prev == nil:
		t.head = e.next
	default:
		e.prev.entry.next = e.next
	}
	if e.next != nil {
		e.next.entry.prev = e.prev
	}
	w.entry = entry{}
}

// fire leaves each Watch that is still listed to set a timer of its own.
func (t *Timers) fire() {
	var listed []*Watch
	t.mu.Lock()
	for t.pending = false; t.head != nil; t.unlink(t.head) {
		listed = append(listed, t.head)
	}
	t.mu.Unlock()
	for _, w := range listed {
		w.fire()
	}
}
