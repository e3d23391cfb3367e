package outage

import (
	"fmt"
	"math"
	"testing"
	"time"
)

const seed = 1

var table = []struct {
	Scenario
	saved, load, after float64 // what the default transport must reach
}{
	{Blip, 99, 1.10, 0},
	{SlowBlip, 95, 1.10, 0},
	{Outage, 0, 1.03, 0},
	{Flaky, 99, 1.5, 0},
	{Batch, 98, 1.25, 0},
	{Quota, 98, 2.2, 0},
	{Queue, 0, 1.10, 99.5},
	{Fleet, 0, 1.5, 99.5},
}

func TestTable(t *testing.T) {
	for _, row := range table {
		t.Run(row.Name, func(t *testing.T) {
			got := Simulate(t, row.Scenario, Default, seed).Figures()
			if got.Saved < row.saved || got.Load > row.load || got.After < row.after {
				t.Errorf("saved %.1f%%, load %.2f, after %.1f%%; want ≥ %v, ≤ %v, ≥ %v", got.Saved, got.Load, got.After, row.saved, row.load, row.after)
			}
			if plain := Simulate(t, row.Scenario, NoBudget, seed).Figures(); got.Saved < plain.Saved-1 {
				t.Errorf("saved %.1f%%, but %.1f%% with no budget", got.Saved, plain.Saved)
			}
		})
	}
}

// The scenarios would prove nothing if they hurt no one.
func TestOtherClientsSuffer(t *testing.T) {
	if f := Simulate(t, Outage, Retryablehttp, seed).Figures(); f.Load < 3.5 {
		t.Errorf("go-retryablehttp in an outage: load %.2f, want nearly 4", f.Load)
	}
	for _, client := range []Client{Retryablehttp, NoBudget} {
		if f := Simulate(t, Queue, client, seed).Figures(); f.After > 10 {
			t.Errorf("%s: %.1f%% succeed after the fault, want the queue to stay overloaded", client.Name, f.After)
		}
	}
	for _, client := range []Client{FailFast, Failsafe} {
		if f := Simulate(t, Batch, client, seed).Figures(); f.Saved > 50 {
			t.Errorf("%s: saved %.1f%% of a batch, want it to drop most", client.Name, f.Saved)
		}
	}
}

func TestExtraRequestsDoNotGrowWithTheRate(t *testing.T) {
	for _, rate := range []float64{20, 200, 2000} {
		s := Outage
		s.Rate, s.Fault = rate, 10*time.Second
		run := Simulate(t, s, Default, seed)
		calls := 0.0
		for _, c := range run.Calls {
			if s.during(c.Began) {
				calls++
			}
		}
		if extra := math.Round((run.Figures().Load - 1) * calls); extra < 10 || extra > 10+10+1 {
			t.Errorf("%v calls/s: %v extra requests in 10 s, want about 20", rate, extra)
		}
	}
}

// A variant is a scenario off the table. Where the budget is known to save
// fewer calls than plain retries, shortfall bounds by how many points.
type variant struct {
	Scenario
	shortfall float64
}

func sweep() []variant {
	var all []variant
	add := func(base Scenario, shortfall float64, name string, change func(*Scenario)) {
		base.Name += ", " + name
		base.After = min(base.After, 8*time.Second)
		change(&base)
		all = append(all, variant{base, shortfall})
	}
	for _, rate := range []float64{1, 10, 100, 1000, 5000} {
		for _, median := range []time.Duration{ms, 50 * ms, 500 * ms} {
			add(Blip, 0, fmt.Sprintf("%v/s, %v", rate, median), func(s *Scenario) { s.Rate, s.Median = rate, median })
		}
	}
	add(Blip, 0, "500ms, failures in 1ms", func(s *Scenario) { s.Median, s.FailsAfter = 500*ms, ms })
	add(Blip, 0, "2ms and 400ms mixed", func(s *Scenario) { s.Median, s.Slow = 2*ms, 400*ms })
	add(Flaky, 0, "2ms and 400ms mixed", func(s *Scenario) { s.Median, s.Slow = 2*ms, 400*ms })
	add(Flaky, 0, "rises to 200ms as it begins", func(s *Scenario) { s.Risen, s.RisesAt = 200*ms, s.Before })
	for _, risen := range []time.Duration{200 * ms, 500 * ms} {
		add(Blip, 0, fmt.Sprintf("rose to %v 7s before", risen), func(s *Scenario) { s.Before, s.Risen, s.RisesAt = 10*time.Second, risen, warmUp })
		add(Blip, 25, fmt.Sprintf("rises to %v during it", risen), func(s *Scenario) { s.Risen, s.RisesAt = risen, s.Before+time.Second })
	}
	add(Batch, 0, "5,000 calls", func(s *Scenario) { s.Batch = 5000 })
	add(Batch, 0, "200ms", func(s *Scenario) { s.Median = 200 * ms })
	add(Batch, 10, "500ms", func(s *Scenario) { s.Median = 500 * ms })
	add(Flaky, 0, "10% fail", func(s *Scenario) { s.Fails = 0.1 })
	add(Flaky, 8, "40% fail", func(s *Scenario) { s.Fails = 0.4 })
	add(Flaky, 25, "50% fail", func(s *Scenario) { s.Fails = 0.5 })
	add(Flaky, 25, "70% fail", func(s *Scenario) { s.Fails = 0.7 })
	add(Flaky, 0, "90% fail", func(s *Scenario) { s.Fails = 0.9 })
	add(Queue, 15, "serves 520/s", func(s *Scenario) { s.Capacity = 520 })
	add(Queue, 0, "serves 1000/s", func(s *Scenario) { s.Capacity = 1000 })
	add(Queue, 0, "100ms", func(s *Scenario) { s.Median = 100 * ms })
	add(Fleet, 3, "1ms", func(s *Scenario) { s.Median = ms })
	add(Fleet, 10, "100ms", func(s *Scenario) { s.Median = 100 * ms })
	add(Fleet, 3, "started during the fault", func(s *Scenario) { s.Before = 0 })
	return all
}

// figures pools several runs where one would have too few calls.
func figures(t *testing.T, s Scenario, c Client) Figures {
	pooled := Simulate(t, s, c, seed)
	for i := uint64(1); s.Rate > 0 && float64(i)*s.Rate < 500; i++ {
		run := Simulate(t, s, c, seed+i)
		pooled.Calls, pooled.Requests = append(pooled.Calls, run.Calls...), append(pooled.Requests, run.Requests...)
	}
	return pooled.Figures()
}

func TestSweep(t *testing.T) {
	for _, v := range sweep() {
		t.Run(v.Name, func(t *testing.T) {
			if testing.Short() && v.Rate > 1000 {
				t.Skip("too many goroutines for a short run")
			}
			got, plain := figures(t, v.Scenario, Default), figures(t, v.Scenario, NoBudget)
			if got.Saved < plain.Saved-max(v.shortfall, 1) || got.After < plain.After-1 || got.Load > plain.Load+0.05 {
				t.Errorf("saved %.1f%%, load %.2f, after %.1f%%; with no budget %.1f%%, %.2f, %.1f%%",
					got.Saved, got.Load, got.After, plain.Saved, plain.Load, plain.After)
			}
		})
	}
}
