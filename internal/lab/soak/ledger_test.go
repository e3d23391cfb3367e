package soak

import (
	"hash/crc32"
	"sync"
)

// An entry is what became of one call, out of its caller's sight.
type entry struct {
	deliveries int    // times its headers arrived
	redirects  int    // of those, how many were told to go elsewhere
	applied    int    // times it took effect
	version    int    // of its reply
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

// apply makes a write take effect as an honest server would: a repeated PUT
// changes nothing, and nor does a POST that repeats its idempotency key.
func (l *ledger) apply(c call, key string) {
	sum := crc32.ChecksumIEEE([]byte(key))
	l.update(c.id, func(e *entry) {
		repeat := e.applied > 0 && (c.kind == put || key != "" && sum == e.key)
		if c.kind != get && !repeat {
			e.applied++
			e.key = sum
		}
	})
}

func (l *ledger) sighted(p protocol, f fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults[sighting{p, f}]++
}
