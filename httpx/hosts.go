package httpx

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/retrykit/retrykit/httpx/internal/conns"
	"github.com/retrykit/retrykit/httpx/internal/silence"
	"github.com/retrykit/retrykit/internal/isnil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

const (
	hostsPerGeneration = 10_000
	busyOneIn          = 16  // of the lookups that take the lock makes its host the busy one
	maxHostLen         = 260 // the longest DNS name, and a port
)

// A hostTable keeps what is known of each host, in two generations. A host that
// is used moves to the young one; when that is full, the old one is dropped.
type hostTable struct {
	build func(host string) []policy.Policy // nil: no policies

	busy atomic.Pointer[host] // a host in much use, found with no lock

	mu         sync.RWMutex
	young, old map[origin]*host
}

type origin struct{ scheme, host string }

type host struct {
	origin
	conns conns.Host
	slow  silence.Record

	once     sync.Once
	policies []policy.Policy // set once, under the table's lock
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

// find returns the host of u.
func (t *hostTable) find(u *url.URL) *host {
	if h := t.busy.Load(); h != nil && h.origin == (origin{u.Scheme, u.Host}) {
		return h
	}
	key := originOf(u)
	t.mu.RLock()
	h := t.young[key]
	t.mu.RUnlock()
	if h == nil {
		h = t.promote(key)
	}
	if rand.Uint32()%busyOneIn == 0 {
		t.busy.Store(h)
	}
	return h
}

// policiesOf returns the policies of h, one of the table's hosts.
func (t *hostTable) policiesOf(h *host) []policy.Policy {
	h.once.Do(func() {
		if t.build == nil {
			return
		}
		policies := slices.Clone(t.build(h.host))
		if slices.ContainsFunc(policies, isnil.Value) {
			policies = []policy.Policy{nilPolicy}
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		h.policies = policies
	})
	return h.policies
}

var nilPolicy = policy.Gate(func(context.Context) error {
	return fmt.Errorf("%w: WithHostPolicies: its function returned a nil policy", retry.ErrInvalidOption)
})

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
	if t.build == nil {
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
