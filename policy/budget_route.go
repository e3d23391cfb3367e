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

	// After downAfter failures in a row the whole host is taken to be down, and
	// no route is blamed. Otherwise an outage would break them all, and a fleet's
	// backlog would return out of order and lose half of its calls.
	downAfter = 4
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
type routes struct {
	slots *[routeSlots]routeSlot // nil until a retry fails
}

type routeSlot struct {
	route    route
	failures uint8 // in a row, up to brokenAfter
}

func (t *routes) broken(r route) bool {
	return t.slots != nil && t.slots[r%routeSlots] == routeSlot{r, brokenAfter}
}

// note takes in how a retry fared, after the given number of unhealthy answers
// in a row from the host.
func (t *routes) note(r route, o Outcome, hostFailures uint8) {
	switch {
	case o.Healthy():
		if t.slots != nil && t.slots[r%routeSlots].route == r {
			t.slots[r%routeSlots].failures = 0
		}
	case hostFailures < downAfter:
		t.fail(r)
	}
}

// fail counts a failure. A route wears down the one that has its slot before it
// replaces it, so that stray failures do not evict a broken route.
func (t *routes) fail(r route) {
	if t.slots == nil {
		t.slots = new([routeSlots]routeSlot)
	}
	if slot := &t.slots[r%routeSlots]; slot.route == r || slot.failures == 0 {
		*slot = routeSlot{r, min(slot.failures+1, brokenAfter)}
	} else {
		slot.failures--
	}
}
