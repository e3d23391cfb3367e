package backoff_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/internal/testutil"
)

// contend plays the model of AWS's "Exponential Backoff And Jitter": 100
// clients each want one update of a versioned row. A client reads the version
// and then writes; a stale write fails, and it backs off and starts over.
// It returns the number of writes.
func contend(s backoff.Strategy, source *rand.Rand) (writes int) {
	leg := func() time.Duration {
		return time.Duration(math.Abs(10+2*source.NormFloat64()) * float64(time.Millisecond))
	}
	type client struct {
		arrives time.Duration // at the server, with its next message
		writing bool
		version int
		step    backoff.Step
	}
	var queue []*client // latest first
	send := func(c *client, after time.Duration) {
		c.arrives += after
		i, _ := slices.BinarySearchFunc(queue, c, func(a, b *client) int { return cmp.Compare(b.arrives, a.arrives) })
		queue = slices.Insert(queue, i, c)
	}
	for range 100 {
		send(&client{}, leg())
	}
	for version := 0; len(queue) > 0; {
		c := queue[len(queue)-1]
		queue = queue[:len(queue)-1]
		if c.writing = !c.writing; c.writing {
			c.version = version
			send(c, leg()+leg())
		} else if writes++; c.version == version {
			version++
		} else {
			c.step.Retry++
			c.step.Rand = source.Float64()
			c.step.Prev = s.Delay(c.step)
			send(c, leg()+c.step.Prev+leg())
		}
	}
	return writes
}

func TestReproducesAWSJitterExperiment(t *testing.T) {
	const base, limit, runs = 5 * time.Millisecond, 2 * time.Second, 40
	exponential := backoff.Exponential(2*base, limit) // AWS doubles once before the first retry
	for name, tt := range map[string]struct {
		strategy backoff.Strategy
		writes   float64 // by AWS's simulator
	}{
		"none":         {backoff.Constant(0), 2425},
		"exponential":  {exponential, 1851},
		"equal":        {backoff.EqualJitter(exponential), 812},
		"full":         {backoff.FullJitter(exponential), 796},
		"decorrelated": {backoff.DecorrelatedJitter(base, limit), 1002},
	} {
		source := rand.New(rand.NewPCG(1, 1))
		mean := 0.0
		for range runs {
			mean += float64(contend(tt.strategy, source)) / runs
		}
		t.Logf("%s: %.0f writes, against %.0f", name, mean, tt.writes)
		testutil.Between(t, name, mean, 0.97*tt.writes, 1.03*tt.writes)
	}
}
