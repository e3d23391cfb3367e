package policy

import (
	"hash/fnv"
	"strings"
)

const (
	routeSlots = 64

	// brokenAfter is how many retries in a row must fail on a route. Where half
	// of all requests fail at random, that happens to one run in 256.
	brokenAfter = 8
)

// A route is a hash of the part of a host that an attempt uses.
type route uint32

// routeOf hashes the call's name and its path, less the segments that hold
// digits, which are taken for IDs.
func routeOf(a Attempt) route {
	h := fnv.New32a()
	h.Write([]byte(a.Name))
	for segment := range strings.SplitSeq(a.Path, "/") {
		if !strings.ContainsAny(segment, "0123456789") {
			h.Write([]byte{'/'})
			h.Write([]byte(segment))
		}
	}
	return route(h.Sum32())
}

// routes remembers which routes keep failing their retries.
type routes [routeSlots]struct {
	route    route
	failures uint8 // in a row, up to brokenAfter
}

func (t *routes) broken(r route) bool {
	slot := &t[r%routeSlots]
	return slot.route == r && slot.failures == brokenAfter
}

// fail notes a failed retry. A route wears down the one that has its slot
// before it replaces it, so that stray failures do not evict a broken route.
func (t *routes) fail(r route) {
	switch slot := &t[r%routeSlots]; {
	case slot.route == r || slot.failures == 0:
		slot.route, slot.failures = r, min(slot.failures+1, brokenAfter)
	default:
		slot.failures--
	}
}

// succeed notes a healthy retry.
func (t *routes) succeed(r route) {
	if slot := &t[r%routeSlots]; slot.route == r {
		slot.failures = 0
	}
}
