package policy

import (
	"container/list"
	"context"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/latency"
)

// A lane is a class of waiting retries. Earlier lanes are served first.
type lane uint8

const (
	promptLane lane = iota // never held
	heldLane               // held while the host is failing
	brokenLane             // the same, on a route that keeps failing
	lanes
)

// A waiter is a retry in a queue.
type waiter struct {
	lane    lane
	granted bool
	wake    context.CancelFunc
	place   *list.Element
}

// A queue holds a [Budget]'s waiting retries, in order of arrival in each lane.
type queue struct {
	lanes *[lanes]list.List // nil until a retry waits
	size  int
}

func (q *queue) push(w *waiter) {
	if q.lanes == nil {
		q.lanes = new([lanes]list.List)
	}
	w.place = q.lanes[w.lane].PushBack(w)
	q.size++
}

// remove takes w out of the queue, if it is there.
func (q *queue) remove(w *waiter) {
	if w.place != nil {
		q.lanes[w.lane].Remove(w.place)
		w.place = nil
		q.size--
	}
}

// next returns the waiter whose turn it is, or nil.
func (q *queue) next(holding bool) *waiter {
	if q.size == 0 {
		return nil
	}
	for l := range lanes {
		if front := q.lanes[l].Front(); front != nil && (l == promptLane || !holding) {
			return front.Value.(*waiter)
		}
	}
	return nil
}

// A reminder is a timer that is seldom reset: one that will ring early is left alone.
type reminder struct {
	timer clock.Timer
	due   latency.Instant
}

// set makes sure that ring is called within d, or about a millisecond if that
// is longer. ring must cancel the reminder.
func (r *reminder) set(c clock.Clock, now latency.Instant, d time.Duration, ring func()) {
	d = max(d, time.Millisecond)
	if r.timer == nil || r.due.Sub(now) > d+time.Millisecond {
		r.cancel()
		r.timer, r.due = c.AfterFunc(d, ring), now.Add(d)
	}
}

func (r *reminder) cancel() {
	if r.timer != nil {
		r.timer.Stop()
		r.timer = nil
	}
}
