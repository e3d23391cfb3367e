package outage

import (
	"slices"
	"time"
)

// Figures sum up a run.
type Figures struct {
	// Saved is the percent of the calls begun during the fault that succeed. In
	// a scenario with stray failures, it counts only the calls that meet one.
	Saved float64

	Load  float64 // requests during the fault for each call begun in it
	After float64 // percent of later calls that succeed; 100 if there are none

	Peak, Crashes int // as in [Record]
}

// Figures returns the run's figures.
func (r *Run) Figures() Figures {
	var during, saved, after tally
	for _, c := range r.Calls {
		if r.during(c.Began) {
			during.add(c.OK)
			if r.StrayEvery == 0 || c.Route == strayRoute {
				saved.add(c.OK)
			}
		} else if c.Began >= r.Before {
			after.add(c.OK)
		}
	}
	requests := 0.0
	for _, at := range r.Requests {
		if r.during(at) {
			requests++
		}
	}
	return Figures{Saved: saved.percent(), Load: requests / max(during.all, 1), After: after.percent(), Peak: r.Peak, Crashes: r.Crashes}
}

// Worst returns the worse of each figure.
func (f Figures) Worst(g Figures) Figures {
	return Figures{min(f.Saved, g.Saved), max(f.Load, g.Load), min(f.After, g.After), max(f.Peak, g.Peak), max(f.Crashes, g.Crashes)}
}

// Durations returns how long the calls took that succeeded, or that failed,
// shortest first.
func (r *Run) Durations(ok bool) []time.Duration {
	var took []time.Duration
	for _, c := range r.Calls {
		if c.OK == ok {
			took = append(took, c.Ended-c.Began)
		}
	}
	slices.Sort(took)
	return took
}

type tally struct{ all, failed float64 }

func (t *tally) add(ok bool) {
	t.all++
	if !ok {
		t.failed++
	}
}

func (t *tally) percent() float64 { return 100 - 100*t.failed/max(t.all, 1) }
