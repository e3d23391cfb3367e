package latency

import (
	"math"
	"time"
)

// noise is added to each latency before its logarithm is taken, so that a
// server that goes from 1 ms to 3 ms does not seem to have tripled.
const noise = 20 * time.Millisecond

// Log returns d on the scale on which latencies are compared. A mix of fast and
// slow endpoints upsets a mean of logarithms far less than a plain mean.
func Log(d time.Duration) float64 { return math.Log((max(d, 0) + noise).Seconds()) }

// Exp is the inverse of [Log].
func Exp(x float64) time.Duration { return time.Duration(math.Exp(x)*float64(time.Second)) - noise }

// A Cohort measures attempts that started one after another. Taken in the order
// in which they end, the slowest of a batch would come together and look like a
// queue. It is not safe for concurrent use.
type Cohort struct {
	first, size int64
	ended       int64

	n, sum, squares float64
}

// NewCohort returns the cohort of size attempts, numbered from first.
func NewCohort(first, size int64) Cohort { return Cohort{first: first, size: size} }

// Has reports whether the attempt with the given number belongs to c.
func (c *Cohort) Has(number int64) bool { return number >= c.first && number < c.first+c.size }

// Add records that one of c's attempts has ended, with the given [Log].
func (c *Cohort) Add(x float64) {
	c.ended++
	c.n, c.sum, c.squares = c.n+1, c.sum+x, c.squares+x*x
}

// Skip records that one of c's attempts has ended and shown nothing.
func (c *Cohort) Skip() { c.ended++ }

// Done reports whether nine tenths have ended. The rest may be long polls.
func (c *Cohort) Done() bool { return c.ended*10 >= c.size*9 }

// A Summary describes N samples.
type Summary struct{ N, Mean, Variance float64 }

// Summary sums up what was added. enough is false if that was under a quarter
// of the cohort.
func (c *Cohort) Summary() (s Summary, enough bool) {
	if c.n == 0 {
		return Summary{}, false
	}
	mean := c.sum / c.n
	return Summary{c.n, mean, max(c.squares/c.n-mean*mean, 0)}, c.n*4 >= float64(c.size)
}
