package latency

import "time"

// A Mean is a moving average. The zero value has no samples. It is not safe
// for concurrent use.
type Mean struct {
	value   float64
	samples int64
	updated Instant
}

// Value returns the average, or 0 if there are no samples.
func (m *Mean) Value() float64 { return m.value }

// Samples returns how many samples have been added.
func (m *Mean) Samples() int64 { return m.samples }

// Add moves the average toward x by the given weight, from 0 to 1.
func (m *Mean) Add(now Instant, x, weight float64) {
	m.value += (x - m.value) * weight
	m.samples++
	m.updated = now
}

// ByTime returns the weight for a sample at now that makes the average forget
// over memory, however often samples come. The weight is no more than most, so
// that one sample after a silence does not replace all the others.
func (m *Mean) ByTime(now Instant, memory time.Duration, most float64) float64 {
	if m.samples == 0 {
		return most
	}
	return min(float64(now.Sub(m.updated).Abs())/float64(memory), most)
}

// Warming returns the weight for the next sample that makes the average a plain
// mean of the first n samples. After those it returns 0.
func (m *Mean) Warming(n int64) float64 {
	if m.samples >= n {
		return 0
	}
	return 1 / float64(m.samples+1)
}
