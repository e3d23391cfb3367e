package policy

import "time"

const windowSlots = 10

// A window counts events over the last span of time. It slides in tenths, so
// an event is forgotten between 0.9 and 1 span after it.
type window struct {
	span  time.Duration
	slots [windowSlots]tally
	head  int       // the slot being filled
	since time.Time // when head began
	sum   tally
}

type tally struct {
	healthy, unhealthy, refused int
}

func (t *tally) add(u tally, sign int) {
	t.healthy += sign * u.healthy
	t.unhealthy += sign * u.unhealthy
	t.refused += sign * u.refused
}

func (t *tally) finished() int { return t.healthy + t.unhealthy }

// tallyOf counts one finished attempt.
func tallyOf(o Outcome) tally {
	if o.Healthy() {
		return tally{healthy: 1}
	}
	return tally{unhealthy: 1}
}

// add slides the window to now, adds t, and returns the totals.
func (w *window) add(now time.Time, t tally) tally {
	width := max(w.span/windowSlots, 1)
	if age := now.Sub(w.since); age >= w.span || age <= -w.span {
		*w = window{span: w.span, since: now}
	}
	for ; now.Sub(w.since) >= width; w.since = w.since.Add(width) {
		w.head = (w.head + 1) % windowSlots
		w.sum.add(w.slots[w.head], -1)
		w.slots[w.head] = tally{}
	}
	w.slots[w.head].add(t, 1)
	w.sum.add(t, 1)
	return w.sum
}

// A hold is a span of time that began at some instant. If time goes back past
// that instant the span starts over, so that it cannot last for years.
type hold struct {
	since time.Time
	span  time.Duration
}

// left returns how much of the span remains at now.
func (h *hold) left(now time.Time) time.Duration {
	if h.span == 0 {
		return 0
	}
	if now.Before(h.since) {
		h.since = now
	}
	return max(h.span-now.Sub(h.since), 0)
}
