package policy

import (
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

type health struct {
	warm          atomic.Bool
	samples       int
	recent, usual float64
	streak        int
	throttled     bool
}

func (h *health) wantsSample() bool { return !h.warm.Load() || rand.Uint32()%64 == 0 }

func (h *health) record(r Result, now time.Time, backlog bool) {
	if r.Outcome == Failure || r.Outcome == Throttled {
		h.streak, h.throttled = 0, r.Outcome == Throttled
	}
	if !r.Outcome.Healthy() {
		return
	}
	h.streak = min(h.streak+1, 1000)
	took := now.UnixNano() - int64(r.Ticket)
	if r.Ticket == 0 || took < 0 {
		return
	}
	x := math.Log(float64(took) + 10e6)
	h.samples = min(h.samples+1, 1000)
	h.warm.Store(h.samples >= 32)
	h.recent += (x - h.recent) / float64(min(h.samples, 16))
	if !backlog || h.samples < 32 {
		h.usual += (x - h.usual) / float64(min(h.samples, 64))
	}
}

func (h *health) congested() bool { return h.recent-h.usual > math.Log(2.5) }

func (h *health) recovered() bool { return h.streak >= 4 && !h.throttled }
