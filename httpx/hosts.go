package httpx

import (
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

const (
	hostsPerGeneration = 10_000
	busyOneIn          = 16  // of the lookups that take the lock makes its host the busy one
	maxHostLen         = 260 // the longest DNS name, and a port
)

// A hostTable keeps the policies of each host in two generations. A host that
// is used moves to the young one; when that is full, the old one is dropped.
type hostTable struct {
	build func(host string) []policy.Policy

	busy atomic.Pointer[host] // a host in much use, found with no lock

	mu         sync.RWMutex
	young, old map[origin]*host
}

type origin struct{ scheme, host string }

type host struct {
	origin
	once   sync.Once
	option retry.Option

	policies []policy.Policy // guarded by the table's lock
}

func newHostTable(build func(string) []policy.Policy) *hostTable {
	if build == nil {
		return nil
	}
	return &hostTable{build: build}
}

func originOf(u *url.URL) origin {
	name := strings.ToLower(u.Host[:min(len(u.Host), maxHostLen)])
	switch u.Scheme {
	case "http":
		name = strings.TrimSuffix(name, ":80")
	case "https":
		name = strings.TrimSuffix(name, ":443")
	}
	return origin{u.Scheme, name}
}

// option returns the policies for u.
func (t *hostTable) option(u *url.URL) retry.Option {
	if t == nil {
		return retry.Option{}
	}
	if h := t.busy.Load(); h != nil && h.origin == (origin{u.Scheme, u.Host}) {
		return h.option
	}
	key := originOf(u)
	t.mu.RLock()
	h := t.young[key]
	t.mu.RUnlock()
	if h == nil {
		h = t.promote(key)
	}
	h.once.Do(func() {
		policies := t.build(h.host)
		h.option = retry.WithPolicy(policies...)
		t.mu.Lock()
		defer t.mu.Unlock()
		h.policies = policies
	})
	if rand.Uint32()%busyOneIn == 0 {
		t.busy.Store(h)
	}
	return h.option
}

// promote puts a host in the young generation.
func (t *hostTable) promote(key origin) *host {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.young[key]; h != nil {
		return h
	}
	h := t.old[key]
	if h == nil {
		// Clone, or it would keep the whole of a long URL alive.
		h = &host{origin: origin{strings.Clone(key.scheme), strings.Clone(key.host)}}
	}
	delete(t.old, key)
	if t.young == nil || len(t.young) >= hostsPerGeneration {
		t.young, t.old = map[origin]*host{}, t.young
		t.busy.Store(nil) // so that it too is promoted
	}
	t.young[h.origin] = h
	return h
}

func (t *hostTable) all(yield func(string, []policy.Policy) bool) {
	if t == nil {
		return
	}
	found := map[string][]policy.Policy{}
	t.mu.RLock()
	for _, generation := range []map[origin]*host{t.old, t.young} {
		for key, h := range generation {
			found[key.scheme+"://"+key.host] = slices.Clone(h.policies)
		}
	}
	t.mu.RUnlock()
	maps.All(found)(yield)
}
