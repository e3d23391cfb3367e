package capacity

import (
	"time"

	"github.com/retrykit/retrykit/internal/latency"
)

// hung is the attempts that are no longer counted against the limit. If a few
// long polls could fill a small limit, nothing else would ever be sent.
type hung struct {
	count  int
	latest int64           // the number of the last of them
	quiet  latency.Instant // since when attempts have found no room and none has ended; or 0
}

// full notes that an attempt found no room, and reports whether nothing has
// ended for so long that all those in flight are now taken to hang.
func (h *hung) full(now latency.Instant, patience time.Duration, inFlight int, started int64) bool {
	if h.quiet == 0 {
		h.quiet = now
	}
	if now.Within(patience, h.quiet) {
		return false
	}
	*h = hung{count: inFlight, latest: started}
	return true
}

func (h *hung) end(number int64) {
	if h.quiet = 0; number <= h.latest {
		h.count--
	}
}
