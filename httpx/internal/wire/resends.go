package wire

import (
	"errors"
	"net"
	"time"

	"github.com/retrykit/retrykit/httpx/internal/conns"
)

// An HTTP/2 server can make net/http dial and resend without end. That is
// stopped after maxResends in which the host answered no one. While it answers
// others, a request is only losing the scramble for a few streams, and gets
// maxScrambles.
const maxResends, maxScrambles = 10, 100

var errTooManyResends = errors.New("the server kept refusing the request")

// resends counts how often one attempt has been sent again.
type resends struct {
	all, unanswered int
	answers         uint32 // of the host, at the latest
	counted         bool   // the next connection is not to be counted

	refuser  net.Conn // the latest connection to turn the request away
	refusals int      // in a row
}

// add counts a resend, and reports whether it is one too many.
func (r *resends) add(answers uint32) (endless bool) {
	if answers != r.answers {
		r.answers, r.unanswered = answers, 0
	}
	r.all++
	r.unanswered++
	return r.unanswered >= maxResends || r.all >= maxScrambles
}

// pause returns the wait before a request that conn turned away is sent again.
// It is net/http's own: none at first, and then a second, doubling.
func (r *resends) pause(conn net.Conn) time.Duration {
	if !conns.Same(conn, r.refuser) {
		r.refuser, r.refusals = conn, 0
	}
	if r.refusals++; r.refusals == 1 {
		return 0
	}
	return time.Second << min(r.refusals-2, 5)
}
