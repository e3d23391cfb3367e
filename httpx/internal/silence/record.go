package silence

import (
	"sync/atomic"
	"time"
)

// remembered is how long a slow answer counts.
const remembered = time.Hour

// A Record is the longest silence that a host has lately ended with an answer.
// The zero value has seen none. It is safe for concurrent use.
type Record struct{ slowest atomic.Pointer[answer] }

type answer struct {
	quiet time.Duration
	at    time.Time
}

// Add notes an answer that came after the given silence.
func (r *Record) Add(quiet time.Duration, now time.Time) {
	if withMargin(quiet) >= r.quiet(now) { // one nearly as slow keeps the record fresh
		r.slowest.Store(&answer{max(quiet, r.quiet(now)), now})
	}
}

// Usual returns how long a silence may last and be nothing new for the host.
func (r *Record) Usual(now time.Time) time.Duration { return withMargin(r.quiet(now)) }

func (r *Record) quiet(now time.Time) time.Duration {
	if a := r.slowest.Load(); a != nil && now.Sub(a.at).Abs() < remembered {
		return a.quiet
	}
	return 0
}

// withMargin allows for long polls that vary a little in length.
func withMargin(d time.Duration) time.Duration { return d + d/4 }
