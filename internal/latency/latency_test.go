package latency_test

import (
	"testing"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/latency"
	"github.com/retrykit/retrykit/internal/testutil"
)

// A dial is a clock that is set by hand, and counts its readings.
type dial struct {
	clock.Clock
	now   time.Time
	reads int
}

func (d *dial) Now() time.Time {
	d.reads++
	return d.now
}

func TestInstantsMeasureTimeInAnyEra(t *testing.T) {
	for _, start := range []time.Time{{}, time.Unix(0, 0), time.Now(), time.Now().AddDate(1000, 0, 0)} {
		then, now := latency.Now(&dial{now: start}), latency.Now(&dial{now: start.Add(time.Second)})
		testutil.Equal(t, "elapsed", now.Sub(then), time.Second)
		testutil.Equal(t, "within",
			[]bool{now.Within(2*time.Second, then), then.Within(time.Second, now), now.Within(clock.Never, 0)},
			[]bool{true, false, false})
	}
}

func TestAWarmingMeanIsPlain(t *testing.T) {
	var m latency.Mean
	for _, x := range []float64{2, 4, 12, 1000} {
		m.Add(1, x, m.Warming(3))
	}
	testutil.Between(t, "mean of the first three", m.Value(), 5.999, 6.001)
}

func TestAMeanForgetsByTimeAtAnyRate(t *testing.T) {
	for _, gap := range []time.Duration{time.Millisecond, 20 * time.Millisecond} {
		var m latency.Mean
		now := latency.Instant(1)
		m.Add(now, 1, 1)
		for range time.Second / gap {
			now = now.Add(gap)
			m.Add(now, 0, m.ByTime(now, time.Second, 0.5))
		}
		testutil.Between(t, "what is left after one memory", m.Value(), 0.36, 0.37)
		testutil.Equal(t, "weight after a silence", m.ByTime(now.Add(time.Hour), time.Second, 0.5), 0.5)
	}
}

// offer starts n attempts, gap apart. It returns how many were picked.
func offer(s *latency.Sampler, c *dial, n int, gap time.Duration) (picks int) {
	for range n {
		c.now = c.now.Add(gap)
		if s.Pick(c) != 0 {
			picks++
		}
	}
	return picks
}

func TestSamplerPicksOneIn2ms(t *testing.T) {
	for gap, want := range map[time.Duration]int{time.Second: 1000, time.Millisecond: 500, 100 * time.Microsecond: 50} {
		picks := offer(new(latency.Sampler), new(dial), 1000, gap)
		testutil.Equal(t, "picks", picks, want)
	}
}

func TestABusySamplerSeldomReadsTheClock(t *testing.T) {
	s, c := new(latency.Sampler), new(dial)
	picks := offer(s, c, 1_000_000, 100)
	testutil.Between(t, "picks in 100 ms", picks, 45, 50)
	testutil.Between(t, "clock readings", c.reads, 1, 10_000)

	offer(s, c, 5000, time.Second)
	picks = offer(s, c, 10, time.Second)
	testutil.Equal(t, "picks once the traffic has eased", picks, 10)

	offer(s, c, 500, 0)
	s.Attend()
	picks = offer(s, c, 10, time.Second)
	testutil.Equal(t, "picks after a burst and Attend", picks, 10)
}

func BenchmarkPick(b *testing.B) {
	var s latency.Sampler
	for b.Loop() {
		s.Pick(clock.Real())
	}
}
