package capacity

import (
	"math"
	"time"

	"github.com/retrykit/retrykit/internal/latency"
)

// A baseline is the latency of the server with no queue.
type baseline struct {
	level, variance latency.Mean
	samples         float64 // behind level, up to settled

	former  float64 // the level before the latest adoption
	adopted latency.Instant
	doubted latency.Instant // when an adoption was last retracted, or failures cut the limit
}

// settled samples make a baseline that only drifts.
const settled = 300

// adopt takes level for the baseline, and remembers the one before.
func (b *baseline) adopt(now latency.Instant, level float64) {
	if !now.Within(b.probation(), b.adopted) {
		b.former = b.level.Value()
	}
	b.adopted = now
	b.level.Add(now, level, 1)
}

// retract undoes a recent adoption, and reports whether there was one. When many
// clients share a queue, the cut of each seems to change nothing, and the
// mistake shows only when the queue grows again.
func (b *baseline) retract(now latency.Instant) bool {
	if !now.Within(b.probation(), b.adopted) {
		return false
	}
	b.adopted, b.doubted = 0, now
	b.level.Add(now, b.former, 1)
	return true
}

func (b *baseline) probation() time.Duration { return max(memory, 30*latency.Exp(b.level.Value())) }

// noise returns the factor by which a round's latency may differ by chance from
// that of n other attempts: two standard errors.
func (b *baseline) noise(r latency.Summary, n float64) float64 {
	variance := max(b.variance.Value(), r.Variance)
	return math.Exp(2 * math.Sqrt(variance/r.N+variance/n))
}

func (b *baseline) known() bool { return b.level.Samples() > 0 }

// begin makes the first answers the baseline, however few, and reports whether
// these were they. Under overload, any later ones would already have queued.
func (b *baseline) begin(now latency.Instant, first latency.Summary) bool {
	if b.known() || first.N == 0 {
		return false
	}
	b.level.Add(now, first.Mean, 1)
	b.variance.Add(now, first.Variance, 1)
	b.samples = first.N
	return true
}

// times returns a latency, given as a [latency.Log], as a multiple of b.
func (b *baseline) times(x float64) float64 { return math.Exp(x - b.level.Value()) }

// cohortSize is enough attempts to measure latency within a tenth. A mix of
// fast and slow endpoints needs many.
func (b *baseline) cohortSize() int64 { return int64(min(max(100*b.variance.Value(), 16), 250)) }
