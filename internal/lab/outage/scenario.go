// Package outage simulates outages: real HTTP clients, ours and the peers',
// call a modelled server in the virtual time of testing/synctest.
package outage

import "time"

// A Scenario is a load, a server and a fault.
type Scenario struct {
	Name string

	Rate       float64       // Poisson arrivals a second, from the start of Before
	Batch      int           // calls made at once as the fault begins
	Transports int           // how many clients share the calls; 0 means 1
	Deadline   time.Duration // of each call, if set
	IDs        bool          // each call's path ends in a number of its own

	Before, Fault, After time.Duration

	// Latency is log-normal, with sigma 0.5, about a median of:
	Median  time.Duration
	Slow    time.Duration // for half of the calls, if set
	Risen   time.Duration // from RisesAt on, if set
	RisesAt time.Duration // since the start of Before

	Stragglers float64 // the share of replies that are 50 times slower

	Fails      float64       // the share of requests that get a 503 during the fault
	OnlySlow   bool          // of those to the Slow route; the others are spared
	FailsAfter time.Duration // how long a failure takes, if not the usual latency
	Hint       bool          // a 503 says Retry-After: 1

	// During the fault, one call in BrokenEvery goes to a route that always gives
	// 500, and one in StrayEvery meets a single 503 on another.
	BrokenEvery, StrayEvery int

	Quota int // requests allowed in each second; the rest get a 429

	Sheds   float64 // during the fault, requests above this many a second get a 503
	Shedder Shedder

	// CrashesAt is how many requests in flight take the server down again, for
	// as long as the fault.
	CrashesAt int

	// Capacity is how many requests a second the server works off, in order. A
	// reply later than 500 ms is a 504, though the work is still done.
	Capacity float64
}

// A Shedder is a way to choose the requests that are above a rate.
type Shedder int

// The ways to shed load.
const (
	ByBucket  Shedder = iota // a token bucket that holds a tenth of a second's worth
	ByAverage                // at random, in step with the last second's rate
	BySecond                 // all but the first so many of each second
)

const (
	ms     = time.Millisecond
	sec    = time.Second
	warmUp = 3 * sec
)

// The scenarios of a client that makes few calls.
var (
	Lone    = Scenario{Name: "One call, down for 5 s", Batch: 1, Fault: 5 * sec, Median: 20 * ms, Fails: 1}
	Stray   = Scenario{Name: "One call, one stray failure", Batch: 1, Fault: time.Minute, Median: 20 * ms, StrayEvery: 1}
	Doomed  = Scenario{Name: "One call, down for good", Batch: 1, Fault: time.Hour, Median: 20 * ms, Fails: 1}
	Restart = Scenario{Name: "1 call/s, down for 10 s", Rate: 1, Before: 10 * sec, Fault: 10 * sec, After: 10 * sec, Median: 20 * ms, Fails: 1}
)

// The scenarios of a busy client.
var (
	Blip     = Scenario{Name: "Blip", Rate: 1000, Before: warmUp, Fault: 2 * sec, After: 6 * sec, Median: 20 * ms, Fails: 1}
	SlowBlip = Scenario{Name: "Slow blip", Rate: 1000, Before: warmUp, Fault: 2 * sec, After: 6 * sec, Median: 200 * ms, Fails: 1}
	Outage   = Scenario{Name: "Outage", Rate: 500, Before: warmUp, Fault: 20 * sec, After: 6 * sec, Median: 20 * ms, Fails: 1}
	Flaky    = Scenario{Name: "Flaky", Rate: 500, Before: warmUp, Fault: 10 * sec, After: 6 * sec, Median: 20 * ms, Fails: 0.3}
	Half     = Scenario{Name: "Half", Rate: 500, Before: warmUp, Fault: 60 * sec, After: 6 * sec, Median: 20 * ms, Fails: 0.5}
	Shedding = Scenario{Name: "Shedding", Rate: 500, Before: warmUp, Fault: 30 * sec, After: 6 * sec, Median: 20 * ms, Sheds: 250}
	Fragile  = Scenario{Name: "Fragile", Rate: 1000, Before: warmUp, Fault: 5 * sec, After: 10 * sec, Median: 20 * ms, Fails: 1, CrashesAt: 200}
	BadRoute = Scenario{Name: "Bad route", Rate: 500, Before: warmUp, Fault: 20 * sec, After: 6 * sec, Median: 20 * ms, BrokenEvery: 5, StrayEvery: 25}
	Batch    = Scenario{Name: "Batch", Batch: 500, Fault: 1500 * ms, Median: 20 * ms, Fails: 1}
	Quota    = Scenario{Name: "Quota", Batch: 500, Fault: time.Minute, Median: 20 * ms, Quota: 100}
	Queue    = Scenario{Name: "Queue", Rate: 500, Before: warmUp, Fault: 3 * sec, After: 20 * sec, Median: 20 * ms, Fails: 1, Capacity: 600}
	Fleet    = Queue.With("Fleet", func(s *Scenario) { s.Transports = 10 })
	BigFleet = Queue.With("Big fleet", func(s *Scenario) { s.Transports, s.Before, s.After = 100, 20*sec, 40*sec })

	HugeFleet = BigFleet.With("Huge fleet", func(s *Scenario) { s.Transports = 1000 })
)

// With returns a changed copy of the scenario, under a new name.
func (s Scenario) With(name string, change func(*Scenario)) Scenario {
	s.Name = name
	change(&s)
	return s
}

// during reports whether the fault is on at the given time since the start.
func (s Scenario) during(at time.Duration) bool { return at >= s.Before && at < s.Before+s.Fault }

// The routes of the server.
const (
	plainRoute  = "plain"
	slowRoute   = "slow"
	brokenRoute = "broken"
	strayRoute  = "stray"
)

// route returns where the call with the given index goes.
func (s Scenario) route(call int) string {
	switch {
	case s.StrayEvery > 0 && call%s.StrayEvery == 0:
		return strayRoute
	case s.BrokenEvery > 0 && call%s.BrokenEvery == 1:
		return brokenRoute
	case s.Slow > 0 && call%2 == 1:
		return slowRoute
	}
	return plainRoute
}
