// Package outage simulates outages: real HTTP clients, ours and the peers',
// call a modelled server in the virtual time of testing/synctest.
package outage

import "time"

// A Scenario is a load, a server and a fault.
type Scenario struct {
	Name string

	Rate       float64 // Poisson arrivals a second, from the start of Before
	Batch      int     // calls made at once as the fault begins
	Transports int     // how many clients share the calls; 0 means 1

	Before, Fault, After time.Duration

	// Latency is log-normal, with sigma 0.5, about a median of:
	Median   time.Duration
	Slow     time.Duration // for half of the calls, if set
	Risen    time.Duration // from RisesAt on, if set
	RisesAt  time.Duration // since the start of Before
	FailFast bool          // 1 ms for a failure

	Stragglers float64 // the share of replies that are 50 times slower

	Fails float64 // the share of requests that get a 503 during the fault
	Quota int     // requests allowed in each second; the rest get a 429

	// Capacity is how many requests a second the server works off, in order. A
	// reply later than 500 ms is a 504, though the work is still done.
	Capacity float64
}

const (
	ms     = time.Millisecond
	warmUp = 3 * time.Second
)

// The scenarios of the published table.
var (
	Blip     = Scenario{Name: "Blip", Rate: 1000, Before: warmUp, Fault: 2 * time.Second, After: 6 * time.Second, Median: 20 * ms, Fails: 1}
	SlowBlip = Scenario{Name: "Slow blip", Rate: 1000, Before: warmUp, Fault: 2 * time.Second, After: 6 * time.Second, Median: 200 * ms, Fails: 1}
	Outage   = Scenario{Name: "Outage", Rate: 500, Before: warmUp, Fault: 20 * time.Second, After: 6 * time.Second, Median: 20 * ms, Fails: 1}
	Flaky    = Scenario{Name: "Flaky", Rate: 500, Before: warmUp, Fault: 10 * time.Second, After: 6 * time.Second, Median: 20 * ms, Fails: 0.3}
	Batch    = Scenario{Name: "Batch", Batch: 500, Fault: 1500 * ms, Median: 20 * ms, Fails: 1}
	Quota    = Scenario{Name: "Quota", Batch: 500, Fault: time.Minute, Median: 20 * ms, Quota: 100}
	Queue    = Scenario{Name: "Queue", Rate: 500, Before: warmUp, Fault: 3 * time.Second, After: 20 * time.Second, Median: 20 * ms, Fails: 1, Capacity: 600}
	Fleet    = Scenario{Name: "Fleet", Rate: 500, Transports: 10, Before: warmUp, Fault: 3 * time.Second, After: 20 * time.Second, Median: 20 * ms, Fails: 1, Capacity: 600}
)

// during reports whether the fault is on at the given time since the start.
func (s *Scenario) during(at time.Duration) bool { return at >= s.Before && at < s.Before+s.Fault }
