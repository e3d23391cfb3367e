package httpx

import (
	"errors"
	"sync/atomic"

	"github.com/retrykit/retrykit/httpx/internal/wire"
	"github.com/retrykit/retrykit/retry"
)

// ErrOutcomeUnknown matches the error of a write that may or may not have been
// applied: a POST, a PATCH or a conditional write that failed after it may have
// reached the server, and any write that ends on a conflict that an earlier
// attempt may have caused. [Do] and [JSON] mark other PUTs and DELETEs too.
//
// If repeating the write could apply it twice, the error also stops any enclosing
// retry loop. http.Client.Timeout can reduce the error to its text, which still
// stops a loop but matches nothing; Do and JSON restore it.
var ErrOutcomeUnknown = errors.New("the request may or may not have been applied")

// ErrNotSent is for an inner RoundTripper to wrap when it fails before it has
// sent the request, as when it cannot get a token. Any request may then be resent.
var ErrNotSent = errors.New("the request was not sent")

// An effect is what one attempt may have done at the server.
type effect uint8

const (
	untouched effect = iota // it was never sent, or its status means "not applied"
	answered                // it got an answer that tells what it did
	uncertain               // its reply was lost, or was a 5xx
)

// A ledger is what the attempts of one write may have done at the server. It is
// safe for concurrent use.
type ledger struct {
	reached atomic.Bool // some attempt was not untouched
	doubt   atomic.Bool // some attempt was uncertain
	before  atomic.Bool // so was one of an earlier call with the same request
}

func (l *ledger) record(e effect) {
	if e != untouched {
		l.reached.Store(true)
	}
	if e == uncertain {
		l.doubt.Store(true)
	}
}

// inDoubt reports whether the write may have been applied with no word of it.
func (l *ledger) inDoubt() bool { return l.doubt.Load() || l.before.Load() }

// inherit notes the doubt of an earlier call.
func (l *ledger) inherit() { l.before.Store(true) }

// leavesDoubt reports whether the call has added to any such doubt.
func (l *ledger) leavesDoubt() bool { return l.doubt.Load() }

// mayResend reports whether another attempt of p is safe.
func (l *ledger) mayResend(p *plan) bool { return p.class != wire.Once || !l.reached.Load() }

// fragile reports whether p may have been applied, and would not come out the
// same if it were made afresh.
func (l *ledger) fragile(p *plan) bool {
	return p.redirected || p.class >= wire.Vouched && l.reached.Load() || p.conditional && l.inDoubt()
}

// guard marks err, on which p ends, as an unknown outcome if p is fragile.
func (l *ledger) guard(p *plan, err error) error {
	if !l.fragile(p) || errors.Is(err, ErrOutcomeUnknown) && (p.vouched || errors.Is(err, retry.ErrUnsafe)) {
		return err
	}
	return &writeError{err: err, unknown: true, unsafe: !p.vouched}
}

// A writeError adds to the error of a write what is known of its effect.
type writeError struct {
	err     error
	unknown bool
	unsafe  bool // no enclosing loop may repeat it
}

func (e *writeError) Error() string {
	switch text := e.err.Error(); {
	case !e.unknown:
		return text
	case e.unsafe:
		return text + "; " + ErrOutcomeUnknown.Error() + ", and is " + retry.ErrUnsafe.Error()
	default:
		return text + "; " + ErrOutcomeUnknown.Error()
	}
}

func (e *writeError) Is(target error) bool {
	return e.unknown && target == ErrOutcomeUnknown || e.unsafe && target == retry.ErrUnsafe
}

func (e *writeError) Unwrap() error   { return e.err }
func (e *writeError) Timeout() bool   { return isTimeout(e.err) }
func (e *writeError) Temporary() bool { return e.Timeout() } // so that it is a net.Error
