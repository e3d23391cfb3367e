package policy

import (
	"math"
	"sync/atomic"
	"time"
)

const (
	sampleOneIn   = 64                    // of first attempts is timed, while all is well
	warmSamples   = 32                    // set the first usual level
	recentSamples = 8                     // make the recent level
	recentMemory  = time.Second           // after which the recent level is no longer known
	usualMemory   = 10 * time.Second      // over which the usual level drifts
	latencyFloor  = 20 * time.Millisecond // is added to each sample, since less is noise
)

// A load is how recent latency compares with the usual.
type load uint8

const (
	calm      load = iota // under 1.25 times
	strained              // more: there may be a queue
	congested             // twice, and not calm since: there is one
)

// latency tells whether requests are queueing at the server, by comparing
// recent latency with its usual level. Both are means of logarithms, which a
// mix of fast and slow endpoints upsets far less than it does a plain mean.
type latency struct {
	settled atomic.Bool // warm and not congested, so a few samples will do

	samples       int // up to warmSamples
	recent, usual float64
	current       load
	sampled       time.Time

	// While not calm:
	period period // in progress
	anchor period // the first of those that were level
	level  int    // how many were
}

// wanted reports whether to time the next attempt. It needs no lock.
func (l *latency) wanted(rand func() float64) bool {
	return !l.settled.Load() || rand() < 1.0/sampleOneIn
}

// load returns the server's load; with no recent sample, calm.
func (l *latency) load(now time.Time) load {
	if now.Sub(l.sampled).Abs() > recentMemory {
		return calm
	}
	return l.current
}

// record adds a sample. If our own retries may have raised it, it is not
// allowed to raise the usual level.
func (l *latency) record(took time.Duration, now time.Time, ours bool) {
	x := math.Log(float64(took + latencyFloor))
	if l.samples == 0 {
		l.recent, l.usual = x, x
	}
	l.recent += (x - l.recent) / recentSamples
	switch {
	case ours && l.samples > 0:
	case l.samples < warmSamples:
		l.samples++
		l.usual += (x - l.usual) / float64(l.samples)
	default:
		l.usual += (x - l.usual) * min(float64(now.Sub(l.sampled).Abs())/float64(usualMemory), 1.0/warmSamples)
	}
	l.sampled = now

	if l.current != calm && l.plateau(x, now) && !ours {
		l.usual = l.anchor.mean()
	}
	switch times := math.Exp(l.recent - l.usual); {
	case times < 1.25:
		l.current, l.period, l.level = calm, period{began: now}, 0
	case times > 2:
		l.current = congested
	default:
		l.current = max(l.current, strained)
	}
	l.settled.Store(l.samples == warmSamples && l.current != congested)
}

// plateau reports whether latency has now stayed level for over a second. It
// has then risen for good: a queue, though it wanders, would have drained.
func (l *latency) plateau(x float64, now time.Time) bool {
	const (
		shortest  = 200 * time.Millisecond // period
		needed    = 6                      // periods
		tolerance = 0.01                   // between two periods, beyond their noise
	)
	p := &l.period
	p.n, p.sum, p.squares = p.n+1, p.sum+x, p.squares+x*x
	if p.n < recentSamples || now.Sub(p.began).Abs() < shortest {
		return false
	}
	if l.level == 0 || math.Abs(p.mean()-l.anchor.mean()) > tolerance+2.5*math.Sqrt(p.noise()+l.anchor.noise()) {
		l.anchor, l.level = *p, 0
	}
	l.level++
	*p = period{began: now}
	return l.level >= needed
}

// A period sums up consecutive samples.
type period struct {
	began           time.Time
	n, sum, squares float64
}

func (p *period) mean() float64 { return p.sum / p.n }

// noise returns the variance of the mean.
func (p *period) noise() float64 { return max(p.squares/p.n-p.mean()*p.mean(), 0) / p.n }
