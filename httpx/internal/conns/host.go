// Package conns remembers which of a host's connections are suspect, and
// rations the leaving of them. A connection is suspect after a 5xx, a silence
// or a timeout: behind a TCP balancer, it may lead to the one sick replica.
package conns

import (
	"crypto/tls"
	"net"
	"sync/atomic"
)

// A Host is what is known of the connections to one host. The zero value is
// ready to use, and it is safe for concurrent use.
type Host struct {
	major    atomic.Int32
	traced   atomic.Bool
	answers  atomic.Uint32
	opening  atomic.Pointer[opening]  // nil once it is over
	suspects atomic.Pointer[suspects] // nil while there has been no trouble
}

// Major returns the version of HTTP in the host's latest answer, or 0.
func (h *Host) Major() int { return int(h.major.Load()) }

// Answers returns a number that changes whenever the host answers.
func (h *Host) Answers() uint32 { return h.answers.Load() }

// MayShare reports whether the host speaks HTTP/2, or has yet to answer.
func (h *Host) MayShare() bool { return h.Major() == 2 || h.Answers() == 0 }

// Exclusive reports whether conn is known to carry one request at a time.
func (h *Host) Exclusive(conn net.Conn) bool { return h.majorOf(conn) == 1 }

// Shared reports whether conn is known to carry many.
func (h *Host) Shared(conn net.Conn) bool { return h.majorOf(conn) == 2 }

func (h *Host) majorOf(conn net.Conn) int {
	if secure, ok := conn.(*tls.Conn); ok {
		switch secure.ConnectionState().NegotiatedProtocol {
		case "h2":
			return 2
		case "http/1.1":
			return 1
		case "":
			return max(h.Major(), 1) // a transport may speak HTTP/2 without having agreed on it
		}
	}
	return h.Major()
}

// Connected notes that the transport has reported a connection to the host.
func (h *Host) Connected() {
	if !h.traced.Load() {
		h.traced.Store(true)
	}
}

// Traced reports whether it ever has, and so can be expected to.
func (h *Host) Traced() bool { return h.traced.Load() }

// Answered notes a response in the given version of HTTP.
func (h *Host) Answered(major int) {
	if h.answers.Add(1); h.Major() != major {
		h.major.Store(int32(major))
	}
}
