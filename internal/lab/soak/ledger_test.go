package soak

import (
	"hash/crc32"
	"net/http"
	"sync"
)

// An entry is what became of one call, out of its caller's sight.
type entry struct {
	deliveries int    // times its headers arrived
	redirects  int    // of those, how many were told to go elsewhere
	applied    int    // times it took effect
	version    int    // of its reply
	running    int    // deliveries that are slow to apply, and yet to
	returned   bool   // the caller has its answer, and may go on to a later write
	overtook   bool   // a PUT or DELETE took effect after that
	damaged    bool   // an upload differed from the caller's bytes
	key        uint32 // the checksum of the key it was applied under
	openBodies int    // the caller's request bodies that are yet to be closed
}

// A sighting is a fault on a protocol.
type sighting struct {
	protocol protocol
	fault    fault
}

// A ledger is the server's record. Its size is fixed at the start, so that it
// does not pass for a leak.
type ledger struct {
	mu      sync.Mutex
	entries []entry // by call
	faults  map[sighting]int
}

func newLedger(calls int) *ledger {
	return &ledger{entries: make([]entry, calls), faults: map[sighting]int{}}
}

// update edits a call's entry and returns the result.
func (l *ledger) update(id int, edit func(*entry)) entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit(&l.entries[id])
	return l.entries[id]
}

func (l *ledger) entry(id int) entry { return l.update(id, func(*entry) {}) }

// apply makes a write take effect as an honest server would, and returns the
// status. A repeated PUT changes nothing, and nor does a POST that repeats its
// idempotency key. Other repeats are refused.
func (l *ledger) apply(c call, key string) int {
	sum, status := crc32.ChecksumIEEE([]byte(key)), http.StatusOK
	l.update(c.id, func(e *entry) {
		e.overtook = e.overtook || e.returned && (c.kind == put || c.kind == deletion)
		switch repeat := e.applied > 0; {
		case key != "" && e.running > 0:
			status = http.StatusConflict
		case repeat && c.kind == conditionalPut:
			status = http.StatusPreconditionFailed
		case repeat && c.kind == deletion:
			status = http.StatusNotFound
		case c.kind == get, repeat && (c.kind == put || key != "" && sum == e.key):
		default:
			e.applied++
			e.key = sum
		}
	})
	return status
}

func (l *ledger) sighted(p protocol, f fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults[sighting{p, f}]++
}
