package replicas

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"
)

var (
	full      = flag.Bool("full", false, "run the sweeps and the peers, and every scenario with several seeds")
	fullSeeds = flag.Uint64("seeds", 10, "how many seeds -full runs")
)

// sweep skips a test that is too long for the default run.
func sweep(t *testing.T) {
	if !*full {
		t.Skip("needs -full")
	}
}

// seeds returns how many seeds to play.
func seeds(t *testing.T) uint64 {
	if testing.Short() {
		t.Skip("simulations are slow")
	}
	if *full {
		return *fullSeeds
	}
	return 1
}

// worst plays a scenario with each seed, and returns the worst of each figure
// for the calls since from. Goodput is measured from then to the last arrival.
func worst(t *testing.T, s Scenario, c Client, from time.Duration) (w Figures, goodput float64) {
	t.Helper()
	var to time.Duration
	for _, stretch := range s.Traffic {
		to += stretch.For
	}
	for seed := range seeds(t) {
		run := Simulate(t, s, c, seed)
		f, g := run.Since(from), run.Goodput(from, to)
		if seed == 0 {
			w, goodput = f, g
		}
		w = Figures{
			Calls: f.Calls, Failed: max(w.Failed, f.Failed), Success: min(w.Success, f.Success), Load: max(w.Load, f.Load),
			Wasted: max(w.Wasted, f.Wasted), Mean: max(w.Mean, f.Mean), P99: max(w.P99, f.P99), Longest: max(w.Longest, f.Longest),
		}
		goodput = min(goodput, g)
	}
	return w, goodput
}

// row logs one row of a table in README.md.
func row(t *testing.T, cells ...string) {
	t.Helper()
	t.Log("| " + strings.Join(cells, " | ") + " |")
}

func percent(x float64) string { return fmt.Sprintf("%.1f%%", x) }
func times(x float64) string   { return fmt.Sprintf("%.3f×", x) }

func span(d time.Duration) string {
	if d < 10*sec {
		return fmt.Sprintf("%d ms", d.Round(ms).Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func atLeast(t *testing.T, what string, got, want float64) {
	t.Helper()
	if got < want {
		t.Errorf("%s = %v, want at least %v", what, got, want)
	}
}

func atMost[V int | float64 | time.Duration](t *testing.T, what string, got, want V) {
	t.Helper()
	if got > want {
		t.Errorf("%s = %v, want at most %v", what, got, want)
	}
}
