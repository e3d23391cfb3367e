// Bench compares retrykit's overhead with its peers'. It runs this package's
// benchmarks in rounds, so that the libraries are interleaved, and prints
// benchstat's medians and then each row as a ratio to the fastest peer.
//
// Run it in internal/lab:
//
//	go run ./bench [-rounds 10] [-time 100ms] [-bench regexp]
package main

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/perf/benchfmt"
)

// waitingCalls is how many calls make one operation of BenchmarkWaiting.
const waitingCalls = 100_000

func main() {
	rounds := flag.Int("rounds", 10, "how many times to run each benchmark")
	each := flag.String("time", "100ms", "how long to run each benchmark, as -benchtime")
	pattern := flag.String("bench", ".", "which benchmarks to run")
	flag.Parse()
	if err := compare(*rounds, *each, *pattern); err != nil {
		log.Fatal(err)
	}
}

func compare(rounds int, each, pattern string) error {
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "bench.test")
	if _, err := run(nil, "go", "test", "-c", "-o", binary, "./bench"); err != nil {
		return err
	}
	var results []byte
	for round := range rounds {
		log.Printf("round %d of %d", round+1, rounds)
		out, err := run(nil, binary, "-test.run=^$", "-test.benchmem", "-test.bench="+pattern, "-test.benchtime="+each)
		if err != nil {
			return err
		}
		results = append(results, out...)
	}
	medians, err := run(results, "go", "tool", "benchstat", "-col", "/lib", "-filter", "-.unit:B/op", "-")
	if err != nil {
		return err
	}
	fmt.Printf("%s\n", medians)
	fmt.Println("| Work | retrykit | Allocations | Fastest peer | Ratio |\n|---|---|---|---|---|")
	for _, r := range parse(results) {
		fmt.Println(r.summary())
	}
	return nil
}

func run(stdin []byte, name string, args ...string) ([]byte, error) {
	cmd := exec.Command(name, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return out, nil
}

// A row is one kind of work, with each library's samples.
type row struct {
	name, unit   string
	cost, allocs map[string][]float64
}

func parse(results []byte) (rows []*row) {
	for reader := benchfmt.NewReader(bytes.NewReader(results), ""); reader.Scan(); {
		result, ok := reader.Result().(*benchfmt.Result)
		if !ok {
			continue
		}
		name, lib, _ := strings.Cut(result.Name.String(), "/lib=")
		lib, _, _ = strings.Cut(lib, "-") // the number of processors
		i := slices.IndexFunc(rows, func(r *row) bool { return r.name == name })
		if i < 0 {
			i, rows = len(rows), append(rows, &row{name, "ns", map[string][]float64{}, map[string][]float64{}})
		}
		r := rows[i]
		seconds, _ := result.Value("sec/op")
		allocs, _ := result.Value("allocs/op")
		cost := seconds * 1e9
		if held, ok := result.Value("held/call"); ok {
			r.unit, cost, allocs = "B", held, allocs/waitingCalls
		}
		r.cost[lib], r.allocs[lib] = append(r.cost[lib], cost), append(r.allocs[lib], allocs)
	}
	return rows
}

// summary gives overheads above the library "bare" if the row has it, and
// otherwise totals.
func (r *row) summary() string {
	over := func(samples map[string][]float64, lib string) float64 {
		return median(samples[lib]) - median(samples["bare"])
	}
	ours := fmt.Sprintf("| %s | %.1f %s | %.0f |", r.name, over(r.cost, "retrykit"), r.unit, over(r.allocs, "retrykit"))
	peers := slices.DeleteFunc(slices.Collect(maps.Keys(r.cost)), func(lib string) bool { return lib == "retrykit" || lib == "bare" })
	if len(peers) == 0 {
		return ours + " | |"
	}
	best := slices.MinFunc(peers, func(a, b string) int { return cmp.Compare(median(r.cost[a]), median(r.cost[b])) })
	ratio := math.Inf(1) // if the peer's overhead is lost in the noise
	if theirs := over(r.cost, best); theirs > 0 {
		ratio = over(r.cost, "retrykit") / theirs
	}
	return ours + fmt.Sprintf(" %s, %.1f %s | %.3f |", best, over(r.cost, best), r.unit, ratio)
}

func median(samples []float64) float64 {
	if len(samples) == 0 {
		return 0
	}
	slices.Sort(samples)
	return (samples[(len(samples)-1)/2] + samples[len(samples)/2]) / 2
}
