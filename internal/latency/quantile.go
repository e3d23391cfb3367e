package latency

import (
	"math"
	"slices"
	"time"
)

const (
	// firstSamples make the first estimate of a quantile.
	firstSamples = 20

	// stride is how far one sample can move the estimate, as a share of it. It
	// follows a fivefold rise in about 50 samples, and wanders by under a tenth.
	stride = 0.05
)

// A Quantile follows the latency that a given share of attempts stay within.
// Each slower sample raises it a step and each faster one lowers it, by steps
// that balance at that share. It is not safe for concurrent use.
type Quantile struct {
	share    float64
	up, down float64
	first    []time.Duration // at most firstSamples
	estimate float64         // in nanoseconds; 0 until known
}

// NewQuantile returns an estimate for a share between 0 and 1.
func NewQuantile(share float64) Quantile {
	return Quantile{share: share, up: math.Exp(stride * share), down: math.Exp(-stride * (1 - share))}
}

// Value returns the estimate, or 0 if there are too few samples.
func (q *Quantile) Value() time.Duration { return time.Duration(q.estimate) }

// Add records an attempt that was answered after d.
func (q *Quantile) Add(d time.Duration) {
	d = max(d, time.Microsecond) // steps are multiples, and would never leave 0
	switch {
	case q.estimate == 0:
		if q.first = append(q.first, d); len(q.first) == firstSamples {
			// The estimate falls slowly, so it must not start from a straggler.
			slices.Sort(q.first)
			q.estimate, q.first = float64(q.first[int(min(q.share, 0.85)*firstSamples)]), nil
		}
	case d > q.Value():
		q.estimate *= q.up
	default:
		q.estimate *= q.down
	}
}

// AddAtLeast records an attempt that had no answer after d. Only the side of
// the estimate on which a sample falls matters, so one that had already passed
// it counts in full. Any other shows nothing.
func (q *Quantile) AddAtLeast(d time.Duration) {
	if q.estimate > 0 && d > q.Value() {
		q.Add(d)
	}
}
