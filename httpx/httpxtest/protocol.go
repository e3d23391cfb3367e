package httpxtest

import (
	"testing"
	"testing/synctest"
)

// A Protocol is a version of HTTP, spoken without TLS.
type Protocol string

// The protocols that a [Server] speaks.
const (
	HTTP1 Protocol = "HTTP1"
	HTTP2 Protocol = "HTTP2"
)

// EachProtocol runs f as a subtest for each protocol.
func EachProtocol(t *testing.T, f func(*testing.T, Protocol)) {
	for _, p := range []Protocol{HTTP1, HTTP2} {
		t.Run(string(p), func(t *testing.T) { f(t, p) })
	}
}

// InBubbles is [EachProtocol] with each subtest in a synctest bubble.
func InBubbles(t *testing.T, f func(*testing.T, Protocol)) {
	EachProtocol(t, func(t *testing.T, p Protocol) {
		synctest.Test(t, func(t *testing.T) { f(t, p) })
	})
}
