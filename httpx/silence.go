package httpx

import (
	"time"

	"github.com/retrykit/retrykit/httpx/internal/silence"
	"github.com/retrykit/retrykit/httpx/internal/wire"
)

// A slow server and a dead one look alike, so by default silence cancels nothing
// until it has lasted for longer than anyone is likely to be waiting.
const (
	raceAfter    = 10 * time.Second
	forsakeAfter = 10 * time.Minute

	// shareCheck is how long a copy has to find its connection. If that is the
	// original's, a second copy follows.
	shareCheck = time.Second
)

var errForsaken = silenceError{forsakeAfter, "WithStallTimeout to change this default"}

// firstSilence returns how long a silence lasts before anything is done, or 0.
func (c *config) firstSilence() time.Duration {
	if c.stallSet {
		return c.stall
	}
	return raceAfter
}

// A vigil is what an attempt keeps of its silences. Its watch guards it.
type vigil struct {
	slow    bool // there has been one of raceAfter
	raced   bool // the last call of silent started a copy
	reading bool // the headers have come
}

// silent acts on the silence of an attempt, as a silence.Listener.
func (c *call) silent(a *attempt, quiet time.Duration) (again time.Duration) {
	limit := c.silenceLimit(a.vigil.reading)
	if limit.limit > 0 && quiet >= limit.limit {
		if limit != errForsaken || c.body.Keep() {
			a.brake.pull(limit)
		}
		return 0
	}
	if c.cfg.stallSet || quiet < raceAfter {
		return limit.limit
	}
	a.vigil.slow = true
	if usual := a.to.host.slow.Usual(c.loop.Clock().Now()); quiet < usual && !a.vigil.reading {
		return silence.Sooner(usual, limit.limit)
	}
	a.trip.Suspect()
	if c.class != wire.Read || !c.body.Shareable() {
		return limit.limit
	}
	again = quiet + raceAfter
	if a.vigil.raced = c.field.wantsCopy(a, quiet, !a.vigil.raced) && c.loop.Race(); a.vigil.raced {
		again = quiet + shareCheck
	}
	return silence.Sooner(again, limit.limit)
}

// silenceLimit returns the error that ends an attempt's silence, with a limit of
// 0 if there is none. reading says that the silence is in the body.
func (c *call) silenceLimit(reading bool) silenceError {
	limit := stallError(c.cfg.stall)
	if _, timed := c.loop.Limits(); !c.cfg.stallSet && !timed && c.class != wire.Once {
		limit = errForsaken
	}
	if idle := c.cfg.idle; reading && idle > 0 && (!c.cfg.stallSet || silence.Sooner(idle, limit.limit) == idle) {
		limit = idleError(idle)
	}
	return limit
}

// noteAnswer tells the host of a read that it answered after a long silence.
func (c *call) noteAnswer(a *attempt) {
	if status := a.answer.resp.StatusCode; a.vigil.slow && c.class == wire.Read && !retryableStatus(status) {
		a.to.host.slow.Add(a.watch.Longest(), c.loop.Clock().Now())
	}
}
