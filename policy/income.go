package policy

import "time"

const (
	recoveredAfter = 3                     // healthy answers in a row show that a server is back
	roundTrip      = 80 * time.Millisecond // a backlog's pace at least doubles in about this time
	maxBonus       = 8                     // tokens for one retry, however slow
)

// income decides what each attempt earns a [Budget]. With no backlog of
// waiting retries that is simple: a share for a healthy answer, and a retry's
// own token back. With one, income is the pace at which it is released, which
// must be quick enough for the waiting calls and too slow to swamp the server.
type income struct {
	perSuccess float64

	streak    int  // healthy answers since the last failure, up to recoveredAfter
	throttled bool // that failure was a rate limit, which no streak disproves

	// debt is how far the backlog's release has run ahead of perSuccess. While
	// there is some, high latency may be a queue of our own making.
	debt    float64
	latency latency // of first attempts: the calls that such a queue would harm
}

// earn returns the tokens for an attempt that ended at now.
func (in *income) earn(kind Kind, o Outcome, began Ticket, now time.Time, backlog bool) float64 {
	switch {
	case o == NotRun && kind != First:
		return 1
	case o == Failure || o == Throttled:
		in.streak, in.throttled = 0, o == Throttled
		return 0
	case !o.Healthy():
		return 0
	}
	in.streak = min(in.streak+1, recoveredAfter)
	in.debt = max(in.debt-in.perSuccess, 0)
	if !backlog {
		in.debt = 0
	} else if kind == Retry {
		in.debt++
	}
	took := time.Duration(now.UnixNano() - int64(began))
	if kind == First && began != 0 && took >= 0 {
		in.latency.record(took, now, in.debt > 0)
	}

	switch load := in.latency.load(now); {
	case backlog && load == congested: // let the server's queue drain
		return 0
	case kind != Retry:
		return in.perSuccess
	case backlog && in.streak == recoveredAfter && !in.throttled && load == calm:
		return in.perSuccess + 1 + min(float64(took)/float64(roundTrip), maxBonus)
	}
	return in.perSuccess + 1
}
