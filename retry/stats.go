package retry

import (
	"context"
	"fmt"
	"sync/atomic"
)

// Stats counts what calls do. The zero value is ready to use and safe to
// share: pass its Observe method to [WithObserver]. A *Stats is an expvar.Var.
type Stats struct {
	calls, attempts, retries, recovered, failed, refused atomic.Int64
}

// A Snapshot is a reading of [Stats]. The counters are read one by one, so
// they may disagree by the calls in progress.
type Snapshot struct {
	Calls     int64 // calls that have ended
	Attempts  int64 // runs of the operation, polls and hedged copies included
	Retries   int64 // failed attempts that a wait followed
	Recovered int64 // calls that succeeded after a retry
	Failed    int64 // calls that did not succeed
	Refused   int64 // failed calls that a policy ended
}

// Observe counts e.
func (s *Stats) Observe(_ context.Context, e Event) {
	if e.Stop == Retrying {
		s.attempts.Add(1)
		s.retries.Add(1)
		return
	}
	s.attempts.Add(int64(e.Attempt - e.Retries))
	s.calls.Add(1)
	switch {
	case e.Stop == Refused:
		s.refused.Add(1)
		fallthrough
	case e.Stop != Succeeded:
		s.failed.Add(1)
	case e.Retries > 0:
		s.recovered.Add(1)
	}
}

// Snapshot returns the counts so far.
func (s *Stats) Snapshot() Snapshot {
	return Snapshot{
		Retries:   s.retries.Load(), // before Attempts, so that it never exceeds it
		Attempts:  s.attempts.Load(),
		Refused:   s.refused.Load(),
		Failed:    s.failed.Load(),
		Recovered: s.recovered.Load(),
		Calls:     s.calls.Load(),
	}
}

// String returns the counts and the retry rate as a JSON object.
func (s *Stats) String() string {
	n := s.Snapshot()
	return fmt.Sprintf(`{"calls":%d,"attempts":%d,"retries":%d,"recovered":%d,"failed":%d,"refused":%d,"retry_rate":%g}`,
		n.Calls, n.Attempts, n.Retries, n.Recovered, n.Failed, n.Refused, n.RetryRate())
}

// RetryRate returns Retries as a share of Attempts, from 0 to 1.
func (s Snapshot) RetryRate() float64 { return float64(s.Retries) / float64(max(s.Attempts, 1)) }
