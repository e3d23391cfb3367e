package daemon

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
	"time"
)

// Host is the address that servers are expected to listen on.
const Host = "127.0.0.1"

// A TCPPort is a port on [Host].
type TCPPort uint16

// Port returns a port that nothing listens on. It lies below the range that
// kernels hand to other sockets, so it stays free while its server restarts.
func Port(t testing.TB) TCPPort {
	t.Helper()
	const first, end, tries = 15000, 32768, 100
	var err error
	for range tries {
		port := first + rand.N[TCPPort](end-first)
		var l net.Listener
		if l, err = net.Listen("tcp", port.Addr()); err == nil {
			l.Close()
			return port
		}
	}
	t.Fatalf("no free port in %d tries: %v", tries, err)
	return 0
}

// String returns the port's number.
func (p TCPPort) String() string { return strconv.Itoa(int(p)) }

// Addr returns the port in the form "127.0.0.1:15432".
func (p TCPPort) Addr() string { return net.JoinHostPort(Host, p.String()) }

// answers reports whether the port accepts a connection.
func (p TCPPort) answers() bool {
	conn, err := net.DialTimeout("tcp", p.Addr(), time.Second)
	if err != nil {
		return false
	}
	conn.Close()
	return true
}
