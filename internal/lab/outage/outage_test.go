package outage

import (
	"flag"
	"fmt"
	"math"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
)

const seed = 1

var full = flag.Bool("full", false, "take the worst of 10 or 20 seeds, which takes minutes")

// seeds returns n in a full run, and otherwise 1.
func seeds(n uint64) uint64 {
	if *full {
		return n
	}
	return 1
}

// pooled is how many calls a run of a quiet client is repeated to reach.
const pooled = 500

type trial struct {
	Scenario
	client string
	seed   uint64
}

// played saves the report from repeating the runs of the tests.
var played = map[trial]Figures{}

// worst returns the worst of each figure over n seeds in a full run.
func worst(t *testing.T, s Scenario, c Client, n uint64) Figures {
	t.Helper()
	all := Figures{Saved: 100, After: 100}
	for seed := range seeds(n) {
		key := trial{s, c.Name, seed}
		if _, ok := played[key]; !ok {
			played[key] = Pool(t, s, c, seed+1, pooled).Figures()
		}
		all = all.Worst(played[key])
	}
	return all
}

// A goal is what the default transport must reach in a scenario.
type goal struct {
	Scenario
	saved, load, after float64
}

func downFor(d time.Duration) Scenario {
	return Lone.With(fmt.Sprintf("One call, down for %v s", d.Seconds()), func(s *Scenario) { s.Fault = d })
}

var (
	quietGoals = []goal{
		{downFor(sec), 99, 4, 100},
		{downFor(2 * sec), 99, 4, 100},
		{Lone, 99, 4, 100},
		{Restart, 85, 3, 99.5},
	}
	busyGoals = []goal{
		{Blip, 99, 1.10, 99.5},
		{SlowBlip, 97, 1.10, 99.5},
		{Outage, 0, 1.03, 99.5},
		{Flaky, 99, 1.5, 99.5},
		{Half, 92, 1.95, 99.5},
		{Shedding, 0, 1.2, 99.5},
		{Fragile, 98, 1.03, 99.5},
		{BadRoute, 98, 1.25, 99.5},
		{BadRoute.With("Bad route, 1 s deadline", func(s *Scenario) { s.Deadline = sec }), 98, 1.25, 99.5},
		{Batch, 98, 1.25, 100},
		{Quota, 98, 2.2, 100},
		{Queue, 65, 1.10, 99.5},
		{Fleet, 65, 1.5, 99.5},
		{BigFleet, 0, 2, 98},
	}
)

func TestTable(t *testing.T) {
	for _, g := range append(quietGoals, busyGoals...) {
		t.Run(g.Name, func(t *testing.T) {
			if testing.Short() && g.Rate*(g.Fault+g.After).Seconds() > 12_000 {
				t.Skip("too many calls for a short run")
			}
			got := worst(t, g.Scenario, Default, 20)
			t.Logf("%+v", got)
			if got.Saved < g.saved || got.Load > g.load || got.After < g.after {
				t.Errorf("want saved ≥ %v, load ≤ %v, after ≥ %v", g.saved, g.load, g.after)
			}
			if g.CrashesAt > 0 && (got.Crashes > 0 || got.Peak > 130) {
				t.Error("want no crash, and at most 130 in flight")
			}
			if !*full {
				return
			}
			if plain := worst(t, g.Scenario, NoBudget, 10); got.Saved < plain.Saved-1 {
				t.Errorf("with no budget, %.1f%% are saved", plain.Saved)
			}
		})
	}
}

func TestALoneCallIsNotKeptLong(t *testing.T) {
	for seed := range seeds(20) {
		took := Pool(t, Stray, Default, seed+1, pooled).Durations(true)
		testutil.Equal(t, "calls that get past a stray failure", len(took), pooled)
		testutil.Between(t, "their median time", took[pooled/2], 0, 250*ms)

		doomed := Pool(t, Doomed, Default, seed+1, pooled)
		testutil.Equal(t, "requests for each doomed call", doomed.Figures().Load, 4)
		testutil.Between(t, "the longest of those", doomed.Durations(false)[pooled-1], 0, 16*sec)
	}
}

func TestAHugeFleetRecoversOnSmallBudgets(t *testing.T) {
	got := worst(t, HugeFleet, Frugal, 10)
	t.Logf("%+v", got)
	testutil.Between(t, "later calls that succeed", got.After, 80, 100)
}

// The scenarios would prove nothing if they hurt no one.
func TestOtherClientsSuffer(t *testing.T) {
	if f := worst(t, Outage, Retryablehttp, 1); f.Load < 3.5 {
		t.Errorf("go-retryablehttp in an outage: load %.2f, want nearly 4", f.Load)
	}
	for _, client := range []Client{Retryablehttp, NoBudget} {
		if f := worst(t, Queue, client, 1); f.After > 10 {
			t.Errorf("%s: %.1f%% succeed after the fault, want the queue to stay overloaded", client.Name, f.After)
		}
	}
	for _, client := range []Client{FailFast, Failsafe} {
		if f := worst(t, Batch, client, 1); f.Saved > 50 {
			t.Errorf("%s: saved %.1f%% of a batch, want it to drop most", client.Name, f.Saved)
		}
	}
	if f := worst(t, Fragile.With("", func(s *Scenario) { s.Median = 100 * ms }), RetryablehttpDefault, 1); f.Crashes == 0 {
		t.Errorf("go-retryablehttp did not crash a slow and fragile server: %d in flight", f.Peak)
	}
}

func TestExtraRequestsDoNotGrowWithTheRate(t *testing.T) {
	for _, client := range []Client{Default, FailFast, persistent} {
		for _, rate := range []float64{20, 1000} {
			for _, hint := range []bool{false, true} {
				s := Outage.With("", func(s *Scenario) { s.Rate, s.Hint, s.Before, s.Fault, s.After = rate, hint, sec, 5*sec, 0 })
				run := Simulate(t, s, client, seed)
				calls := 0.0
				for _, c := range run.Calls {
					if s.during(c.Began) {
						calls++
					}
				}
				what := fmt.Sprintf("%s, %v calls/s, hint %v: extra requests in 5 s", client.Name, rate, hint)
				testutil.Between(t, what, math.Round((run.Figures().Load-1)*calls), 10, 16)
			}
		}
	}
}

func TestALongOutageTakesBoundedMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("too many goroutines for a short run")
	}
	s := Outage.With("", func(s *Scenario) { s.Rate, s.Before, s.Fault, s.After = 5000, 0, 12*sec, 0 })
	if *full {
		s.Fault = time.Minute
	}
	inUse := func() int64 {
		heap := testutil.Heap()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return heap + int64(m.StackInuse)
	}
	var peak int64
	before := inUse()
	synctest.Test(t, func(*testing.T) {
		for at := 6 * sec; at <= s.Fault; at += 6 * sec {
			time.AfterFunc(at, func() { peak = max(peak, inUse()-before) })
		}
		Play(s, seed, "http://host.test", Default.New(NewServer(s, seed), sharedRand(seed)))
	})
	t.Logf("%d MB of live heap and stacks, with the simulation's own records", peak/1e6)
	testutil.Between(t, "bytes", peak, 1e6, 300e6)
}
