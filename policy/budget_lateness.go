package policy

import (
	"time"

	"github.com/retrykit/retrykit/internal/latency"
)

const (
	// An answer is late if it takes more than lateTimes the usual latency plus
	// lateSlack. The slack keeps noise on a 1 ms server from counting.
	lateTimes = 1.5
	lateSlack = 10 * time.Millisecond

	// The share of late answers must show a queue before it reaches a gateway's
	// 500 ms timeout, yet one slow answer to a quiet client must not tip it.
	shareMemory = 200 * time.Millisecond
	shareWeight = 1.0 / 3

	// The usual latency moves slowly while retries are being sent. If it learned
	// a queue of their making as usual, it would allow a longer one, and so on
	// until the server collapsed.
	usualMemory = time.Minute
	usualWeight = 1.0 / 8
	usualWarmUp = 32 // samples

	// After quietAfter with no retry, a rise in latency is not of our making, as
	// when a host moves farther away, and is learned within a few hundred samples.
	quietAfter  = 3 * time.Second
	quietWeight = 1.0 / 250

	// At a few calls a second that would take a minute, with every retry braked
	// meanwhile. So after settledAfter with no retry, it is learned in seconds.
	// Any sooner, and 100 transports learn the queue of each other's retries.
	settledAfter  = 6 * time.Second
	settledMemory = 3 * time.Second

	// Before quietAfter, an answer from a queue counts as at most queuedTimes the
	// usual, or a few seconds of 500 ms answers blind such a fleet for a minute.
	queuedTimes = 4
)

// lateness tells whether requests are queueing at the server, from the latency
// of a sample of first attempts: the calls that such a queue would harm.
type lateness struct {
	usual   latency.Mean    // of healthy answers, in nanoseconds
	share   latency.Mean    // of answers that are late
	retried latency.Instant // when the latest retry was sent
}

// late reports whether an answer was slower than usual. None is, until the
// usual latency is known.
func (l *lateness) late(took time.Duration) bool {
	return l.usual.Samples() > 0 && float64(took-lateSlack) > lateTimes*l.usual.Value()
}

// record adds a sample, and reports whether most recent answers were late.
func (l *lateness) record(now latency.Instant, took time.Duration, healthy bool) (queueing bool) {
	late := 0.0
	if l.late(took) {
		late = 1
	}
	l.share.Add(now, late, l.share.ByTime(now, shareMemory, shareWeight))
	queueing = l.share.Value() > 0.5
	if healthy {
		l.learn(now, float64(took), queueing)
	}
	return queueing
}

// learn moves the usual latency toward that of a healthy answer.
func (l *lateness) learn(now latency.Instant, took float64, queueing bool) {
	weight := max(l.usual.ByTime(now, usualMemory, usualWeight), l.usual.Warming(usualWarmUp))
	switch {
	case queueing && now.Within(quietAfter, l.retried):
		took = min(took, queuedTimes*l.usual.Value()+float64(lateSlack))
	case queueing && !now.Within(settledAfter, l.retried):
		weight = max(weight, quietWeight, l.usual.ByTime(now, settledMemory, usualWeight))
	case !now.Within(quietAfter, l.retried):
		weight = max(weight, quietWeight)
	}
	l.usual.Add(now, took, weight)
}
