package replicas

import (
	"slices"
	"time"
)

// Figures sum up the calls that began in some span of a run.
type Figures struct {
	Calls, Failed int
	Success       float64       // percent
	Load          float64       // requests for each call, from the start of the span on
	Wasted        float64       // percent of those requests that ended no call in success
	Mean          time.Duration // of all calls
	P99, Longest  time.Duration // of those that succeeded
}

// Since returns the figures of the calls that began at from or later.
func (r *Run) Since(from time.Duration) Figures {
	var f Figures
	var took []time.Duration
	for _, c := range r.Calls {
		if c.Began < from {
			continue
		}
		f.Calls++
		f.Mean += c.Took
		if c.OK {
			took = append(took, c.Took)
		}
	}
	f.Failed, f.Success = f.Calls-len(took), 100*float64(len(took))/float64(f.Calls)
	f.Mean /= time.Duration(f.Calls)
	for i := range r.Requests {
		f.Load += float64(r.Received(i, from, never)) / float64(f.Calls)
	}
	f.Wasted = 100 - f.Success/f.Load
	if slices.Sort(took); len(took) > 0 {
		f.P99, f.Longest = took[len(took)*99/100], took[len(took)-1]
	}
	return f
}

// Received returns how many requests reached a server between two times.
func (r *Run) Received(server int, from, to time.Duration) int {
	first, _ := slices.BinarySearch(r.Requests[server], from)
	end, _ := slices.BinarySearch(r.Requests[server], to)
	return end - first
}

// Goodput returns the calls a second that ended in success between two times.
func (r *Run) Goodput(from, to time.Duration) float64 {
	n := 0.0
	for _, c := range r.Calls {
		if end := c.Began + c.Took; c.OK && end >= from && end < to {
			n++
		}
	}
	return n / (to - from).Seconds()
}
