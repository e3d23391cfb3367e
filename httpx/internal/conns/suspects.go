package conns

import (
	"hash/maphash"
	"net"
	"reflect"
	"sync"
	"time"
)

const (
	maxSuspects = 256             // more than a pool keeps idle; when full, all are forgotten
	forgetAfter = 5 * time.Minute // longer than a pool keeps an idle connection
	lingerFor   = 3 * time.Minute // is allowed for the requests on a connection that was left
	maxCredit   = 16              // so that retries which left nothing save up for no storm of handshakes
)

// suspects is the connections that have failed. Leaving one costs a credit.
// Each retry brings one, and so does each second, so that an outage causes no
// more handshakes than that.
type suspects struct {
	mu      sync.Mutex
	seed    maphash.Seed
	known   map[uint64]suspect // by a hash, which keeps no dead connection alive
	shared  int                // how many HTTP/2 connections wait to be left
	credit  float64
	counted time.Time // when time last brought credit
	latest  time.Time // of the failures
	swept   time.Time // when the last sweep is paid for

	lingering int       // connections that were left, and may still be open
	lingered  time.Time // when the latest was
}

type suspect struct{ shared, left bool }

// Troubled reports whether there has lately been any suspect. If not, the other
// methods have nothing to do.
func (h *Host) Troubled() bool { return h.suspects.Load() != nil }

// Suspect notes that conn has failed. shared says that it is HTTP/2.
func (h *Host) Suspect(conn net.Conn, shared bool, now time.Time) {
	h.beware(now)
	h.with(now, func(s *suspects) {
		id, ok := s.identify(conn)
		if _, known := s.known[id]; !ok || known {
			return
		}
		if len(s.known) == maxSuspects {
			clear(s.known)
			s.shared = 0
		}
		if s.known[id], s.latest = (suspect{shared: shared}), now; shared {
			s.shared++
		}
	})
}

// Clear notes that conn has served a request well.
func (h *Host) Clear(conn net.Conn, now time.Time) {
	h.with(now, func(s *suspects) {
		if id, ok := s.identify(conn); ok {
			s.forget(id)
		}
	})
}

// Retrying notes a retry, which pays for leaving one connection.
func (h *Host) Retrying(now time.Time) {
	h.with(now, func(s *suspects) { s.credit = min(s.credit+1, maxCredit) })
}

// An Offer is a connection that the pool has handed to a request.
type Offer struct {
	Conn net.Conn
	Able bool // the request has a way to leave it
	Idle bool // no other request is on it yet

	// Limit, if positive, is the host's MaxConnsPerHost. An HTTP/2 connection that
	// is left stays open for its requests, but net/http stops counting it.
	Limit int
}

// Offered reports whether the request should leave the connection.
func (h *Host) Offered(o Offer, now time.Time) (leave bool) {
	h.with(now, func(s *suspects) {
		id, _ := s.identify(o.Conn)
		if now.Sub(s.lingered).Abs() > lingerFor {
			s.lingering = 0
		}
		lingers := false
		switch found, ok := s.known[id]; {
		case found.left: // this request got in first, and may keep it open
			s.forget(id)
			lingers = true
		case ok && o.Able && (o.Limit <= 0 || s.lingering < o.Limit-1 || o.Limit == 1 && o.Idle):
			leave = s.leave(id)
			lingers = leave && !o.Idle
		}
		if lingers {
			s.lingering, s.lingered = s.lingering+1, now
		}
	})
	return leave
}

func (h *Host) beware(now time.Time) {
	if !h.Troubled() {
		h.suspects.CompareAndSwap(nil, &suspects{seed: maphash.MakeSeed(), known: map[uint64]suspect{}, credit: 1, counted: now, latest: now})
	}
}

// Sweep reports whether a retry may close conn, an idle connection that has not
// itself failed, on its way to a new one. That can empty the pool, so for each one
// closed, a second must pass before the next sweep. begun says that this one has.
func (h *Host) Sweep(conn net.Conn, begun bool, now time.Time) (ok bool) {
	h.beware(now)
	h.with(now, func(s *suspects) {
		id, _ := s.identify(conn)
		if _, failed := s.known[id]; failed || !begun && now.Before(s.swept) {
			return
		}
		if !begun {
			s.swept = now
		}
		ok, s.swept, s.latest = true, s.swept.Add(time.Second), now
	})
	return ok
}

// AnyShared reports whether an HTTP/2 connection waits to be left.
func (h *Host) AnyShared(now time.Time) (found bool) {
	h.with(now, func(s *suspects) { found = s.shared > 0 })
	return found
}

// LeaveAny is for a request that must decide before it knows its connection. It
// reports whether that request should close the one that it gets, because one is
// suspect: any, or if sharedOnly is true, one that is HTTP/2.
func (h *Host) LeaveAny(sharedOnly bool, now time.Time) (leave bool) {
	h.with(now, func(s *suspects) {
		if sharedOnly && s.shared == 0 {
			return
		}
		for id, found := range s.known {
			if !found.left && (found.shared || !sharedOnly) {
				leave = s.leave(id)
				return
			}
		}
	})
	return leave
}

// with calls f on the suspects, locked and up to date, if there are any.
func (h *Host) with(now time.Time, f func(*suspects)) {
	s := h.suspects.Load()
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.credit < 1 {
		s.credit = min(s.credit+now.Sub(s.counted).Abs().Seconds(), 1)
	}
	s.counted = now
	if f(s); now.Sub(s.latest).Abs() > forgetAfter {
		h.suspects.CompareAndSwap(s, nil)
	}
}

func (s *suspects) identify(conn net.Conn) (id uint64, ok bool) {
	if !identifiable(conn) {
		return 0, false
	}
	return maphash.Comparable(s.seed, conn), true
}

func (s *suspects) leave(id uint64) bool {
	if s.credit < 1 {
		return false
	}
	s.credit--
	shared := s.known[id].shared
	if s.forget(id); shared { // requests still on it will fail too, and need not leave it again
		s.known[id] = suspect{shared: true, left: true}
	}
	return true
}

func (s *suspects) forget(id uint64) {
	if found := s.known[id]; found.shared && !found.left {
		s.shared--
	}
	delete(s.known, id)
}

// Same reports whether a and b are known to be one connection.
func Same(a, b net.Conn) bool { return identifiable(a) && a == b }

// identifiable is false of a dialer's own type that would make == panic.
func identifiable(conn net.Conn) bool {
	v := reflect.ValueOf(conn)
	return v.Kind() == reflect.Pointer || v.IsValid() && v.Comparable()
}
