package httpx

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

const (
	hostsPerGeneration = 10_000
	maxHostLen         = 260 // the longest DNS name, and a port
)

// A hostTable keeps the policies of each host in two generations. A host that
// is used moves to the young one; when that is full, the old one is dropped.
type hostTable struct {
	build func(host string) []policy.Policy

	mu         sync.RWMutex
	young, old map[origin]*host
}

type origin struct{ scheme, host string }

type host struct {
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
	key := originOf(u)
	t.mu.RLock()
	h := t.young[key]
	t.mu.RUnlock()
	if h == nil {
		h = t.promote(key)
	}
	h.once.Do(func() {
		policies := t.build(strings.Clone(key.host))
		h.option = retry.WithPolicy(policies...)
		t.mu.Lock()
		defer t.mu.Unlock()
		h.policies = policies
	})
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
		h = &host{}
	}
	delete(t.old, key)
	if t.young == nil || len(t.young) >= hostsPerGeneration {
		t.young, t.old = map[origin]*host{}, t.young
	}
	// Clone, or the key would keep the whole of a long URL alive.
	t.young[origin{strings.Clone(key.scheme), strings.Clone(key.host)}] = h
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
