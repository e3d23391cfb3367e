package httpx

import (
	"hash/maphash"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxDoubts = 1024             // in each of two generations
	doubtsAge = 10 * time.Minute // longer than an enclosing loop is likely to go on
)

// doubts remembers the writes whose calls ended in doubt, so that if a loop
// around the client sends one again, its conflict is not taken for the answer.
// The zero value is ready to use.
type doubts struct {
	any atomic.Bool

	mu         sync.Mutex
	young, old map[uint64]time.Time
}

var writeSeed = maphash.MakeSeed()

// identify returns a hash of a write that can be told from others like it: by
// its key, by its conditions, or because it is a DELETE.
func identify(p *plan) (id uint64, ok bool) {
	h := p.req.Header
	key, _, _ := findKey(h)
	if !p.conditional && p.req.Method != http.MethodDelete && (key == "" || !p.vouched) {
		return 0, false
	}
	return maphash.Comparable(writeSeed, [...]string{
		p.req.Method, p.req.URL.String(), key, h.Get("If-Match"), h.Get("If-None-Match"), h.Get("If-Unmodified-Since"),
	}), true
}

func (d *doubts) add(p *plan, now time.Time) {
	if id, ok := identify(p); ok {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.young == nil || len(d.young) == maxDoubts {
			d.young, d.old = map[uint64]time.Time{}, d.young
		}
		d.young[id] = now
		d.any.Store(true)
	}
}

func (d *doubts) has(p *plan, now time.Time) bool {
	id, ok := identify(p)
	d.mu.Lock()
	defer d.mu.Unlock()
	at, found := d.young[id]
	if !found {
		at, found = d.old[id]
	}
	return ok && found && now.Sub(at).Abs() < doubtsAge
}

// remove forgets a write that has now succeeded.
func (d *doubts) remove(p *plan) {
	if !d.any.Load() {
		return
	}
	if id, ok := identify(p); ok {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.young, id)
		delete(d.old, id)
		d.any.Store(len(d.young)+len(d.old) > 0)
	}
}
