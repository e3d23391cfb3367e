package outage

import (
	"fmt"
	"testing"
	"time"

	"github.com/retrykit/retrykit/httpx"
	"github.com/retrykit/retrykit/retry"
)

// Clients with more than 4 attempts.
var (
	eightAttempts   = httpx.WithRetry(retry.WithMaxAttempts(8))
	persistent      = ours("retrykit, 8 attempts", eightAttempts)
	persistentPlain = ours("retrykit, 8 attempts, no budget", eightAttempts, httpx.WithHostPolicies(nil))
)

// A variant is a scenario off the table, on which a client is compared with
// the same client without its budget. Where the budget is known to save fewer
// calls, shortfall bounds by how many points.
type variant struct {
	Scenario
	client, plain Client
	shortfall     float64
}

func sweep() []variant {
	var all []variant
	client, plain := Default, NoBudget
	add := func(base Scenario, shortfall float64, name string, change func(*Scenario)) {
		base.Fault, base.After = min(base.Fault, 10*sec), min(base.After, 12*sec) // unless change says otherwise
		all = append(all, variant{base.With(base.Name+", "+name, change), client, plain, shortfall})
	}

	for _, rate := range []float64{1, 10, 100, 1000, 5000} {
		for _, median := range []time.Duration{ms, 50 * ms, 500 * ms} {
			add(Blip, 0, fmt.Sprintf("%v/s, %v", rate, median), func(s *Scenario) { s.Rate, s.Median = rate, median })
		}
	}
	add(Blip, 0, "500ms, failures in 1ms", func(s *Scenario) { s.Median, s.FailsAfter = 500*ms, ms })
	add(Blip, 0, "2ms and 400ms mixed", func(s *Scenario) { s.Median, s.Slow = 2*ms, 400*ms })
	add(Flaky, 0, "2ms and 400ms mixed", func(s *Scenario) { s.Median, s.Slow = 2*ms, 400*ms })
	for _, base := range []Scenario{Blip, Flaky} {
		add(base, 0, "only a 400ms route fails", func(s *Scenario) { s.Slow, s.OnlySlow = 400*ms, true })
	}
	add(Flaky, 3, "rises to 200ms as it begins", func(s *Scenario) { s.Risen, s.RisesAt = 200*ms, s.Before })
	for _, risen := range []time.Duration{200 * ms, 500 * ms} {
		add(Blip, 0, fmt.Sprintf("rose to %v 7s before", risen), func(s *Scenario) { s.Before, s.Risen, s.RisesAt = 10*sec, risen, warmUp })
		add(Blip, 0, fmt.Sprintf("rises to %v during it", risen), func(s *Scenario) { s.Risen, s.RisesAt = risen, s.Before+sec })
	}
	for _, base := range []Scenario{Restart, Blip, Flaky} {
		for _, hang := range []time.Duration{2 * sec, 8 * sec} {
			add(base, 4, fmt.Sprintf("failures hang for %v", hang), func(s *Scenario) { s.FailsAfter = hang })
		}
	}
	add(Batch, 0, "5,000 calls", func(s *Scenario) { s.Batch = 5000 })
	add(Batch, 0, "200ms", func(s *Scenario) { s.Median = 200 * ms })
	add(Batch, 0, "500ms", func(s *Scenario) { s.Median = 500 * ms })
	for _, fails := range []float64{0.1, 0.4, 0.6, 0.7, 0.9} {
		add(Flaky, 0, fmt.Sprintf("%.0f%% fail", 100*fails), func(s *Scenario) { s.Fails = fails })
	}
	for _, fails := range []float64{0.6, 0.7, 0.9} {
		add(Flaky, 35, fmt.Sprintf("100/s, %.0f%% fail for 60s", 100*fails), func(s *Scenario) { s.Rate, s.Fails, s.Fault = 100, fails, time.Minute })
	}
	for _, rate := range []float64{1, 20} {
		add(Flaky, 7, fmt.Sprintf("%v/s for 60s, rises to 200ms as it begins", rate), func(s *Scenario) {
			s.Rate, s.Before, s.Fault, s.Risen, s.RisesAt = rate, 40*sec, time.Minute, 200*ms, 40*sec
		})
		add(Flaky, 0, fmt.Sprintf("%v/s", rate), func(s *Scenario) { s.Rate = rate })
	}
	add(Shedding, 0, "by the average rate", func(s *Scenario) { s.Shedder, s.Fault = ByAverage, Shedding.Fault })
	add(Shedding, 0, "by the second", func(s *Scenario) { s.Shedder, s.Fault = BySecond, Shedding.Fault })
	add(Quota, 0, "100ms", func(s *Scenario) { s.Median = 100 * ms })
	add(Queue, 0, "serves 520/s", func(s *Scenario) { s.Capacity = 520 })
	add(Queue, 0, "serves 1000/s", func(s *Scenario) { s.Capacity = 1000 })
	add(Queue, 0, "100ms", func(s *Scenario) { s.Median = 100 * ms })
	add(Fleet, 0, "1ms", func(s *Scenario) { s.Median = ms })
	add(Fleet, 0, "100ms", func(s *Scenario) { s.Median = 100 * ms })
	add(Fleet, 0, "started during the fault", func(s *Scenario) { s.Before = 0 })

	for _, base := range []Scenario{Lone, Restart, Blip, Flaky, Fragile, Batch, Queue} {
		add(base, 0, "Retry-After: 1", func(s *Scenario) { s.Hint = true })
	}
	for _, deadline := range []time.Duration{250 * ms, sec, 3 * sec} {
		shortfall := map[time.Duration]float64{250 * ms: 6}[deadline]
		for _, base := range []Scenario{downFor(sec), Blip, Flaky, Flaky.With("Flaky, 1/s", func(s *Scenario) { s.Rate = 1 })} {
			add(base, shortfall, fmt.Sprintf("%v deadline", deadline), func(s *Scenario) { s.Deadline = deadline })
		}
	}
	add(BadRoute, 0, "IDs in paths", func(s *Scenario) { s.IDs = true })
	add(BadRoute, 0, "IDs in paths, 1s deadline", func(s *Scenario) { s.IDs, s.Deadline = true, sec })

	client, plain = persistent, persistentPlain
	for _, base := range []Scenario{Restart, Blip, Half, Shedding, Fragile, BadRoute, Queue} {
		add(base, 0, "8 attempts", func(*Scenario) {})
	}
	return all
}

func TestSweep(t *testing.T) {
	for _, v := range sweep() {
		t.Run(v.Name, func(t *testing.T) {
			if !*full && v.Rate > 500 || testing.Short() && v.Rate > 100 {
				t.Skip("too many calls for this run")
			}
			got, plain := worst(t, v.Scenario, v.client, 10), worst(t, v.Scenario, v.plain, 10)
			t.Logf("%+v; with no budget %+v", got, plain)
			if got.Saved < plain.Saved-max(v.shortfall, 1) || got.After < plain.After-1 || got.Load > plain.Load+0.05 || got.Crashes > 0 {
				t.Error("the budget does worse")
			}
		})
	}
}
