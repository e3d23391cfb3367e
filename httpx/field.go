package httpx

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/retrykit/retrykit/httpx/internal/conns"
	"github.com/retrykit/retrykit/policy"
)

// maxSilenceCopies is how many copies of a read its silence may send to a server
// that is only slow. Those that fail do not count.
const maxSilenceCopies = 2

// A field is the attempts of one call that are in flight, and what the earlier
// ones say about the connections that the next should use.
type field struct {
	mu      sync.Mutex
	running []*attempt // oldest first
	room    [1]*attempt
	sent    int
	spare   int // copies that silence may yet start

	// These are in real time, as the ages of connections are. See wire.Order.
	failed   time.Time // when an attempt first did
	distrust time.Time
}

// enter adds an attempt that is about to be sent.
func (f *field) enter(a *attempt) (number int, kind copyKind, distrust time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case a.kind == policy.Hedge:
		kind = hedgeCopy
	case a.kind == policy.Retry && len(f.running) > 0:
		kind = silenceCopy
		f.spare--
	case f.sent == 0:
		f.running = f.room[:0]
	}
	f.running = append(f.running, a)
	f.sent++
	return f.sent, kind, f.distrust
}

// leave removes an attempt that has ended, and reports whether others have not.
func (f *field) leave(a *attempt) (racing bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.running = slices.DeleteFunc(f.running, func(b *attempt) bool { return a == b })
	return len(f.running) > 0
}

// noteFailure notes an attempt that failed in a way that is worth retrying. One
// 5xx casts suspicion only on its own connection. A second, or a timeout, does so
// on the idle ones too, which may all lead to the same replica. A 500 does not, as
// it more likely comes of the request.
func (f *field) noteFailure(failed *facts) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if failed.copy == silenceCopy {
		f.spare++
	}
	timedOut := failed.err != nil && isTimeout(failed.err)
	if !timedOut && (failed.resp == nil || failed.resp.StatusCode <= http.StatusInternalServerError) {
		return
	}
	if f.distrust = f.failed; f.failed.IsZero() {
		f.failed = time.Now()
	}
	if timedOut {
		f.distrust = time.Now()
	}
}

// wantsCopy reports whether a, which has been silent for the given time, should
// be raced. Only the oldest attempt in flight is: when it is alone, if alone is
// true, or when the others have had to share its connection.
func (f *field) wantsCopy(a *attempt, quiet time.Duration, alone bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.spare <= 0 || f.running[0] != a || len(f.running) == 1 && !alone {
		return false
	}
	if conn := a.trip.Conn(); slices.ContainsFunc(f.running[1:], func(b *attempt) bool { return !conns.Same(conn, b.trip.Conn()) }) {
		return false
	}
	f.distrust = time.Now().Add(-quiet / 2) // only a connection that was used during the silence is known to be live
	return true
}

// spareCopies returns how many copies silence may yet start.
func (f *field) spareCopies() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.spare
}
