package httpx

import (
	"net/http"
	"time"

	"github.com/retrykit/retrykit/clock"
)

const (
	peekBytes = 4 << 10
	peekTime  = time.Second
)

// A Classifier overrules the default on what is retried. It is asked about
// every attempt, successes included, and must be safe for concurrent use. It
// cannot make the transport resend a request that is not safe to resend.
type Classifier func(Exchange) Verdict

// An Exchange is what a [Classifier] sees of an attempt: the request, and
// either a response or an error. Use [Exchange.Peek] to see the response's body.
type Exchange struct {
	Request  *http.Request
	Response *http.Response
	Err      error

	attempt *attempt
}

// A Verdict is a classifier's answer. The zero Verdict defers to the default.
type Verdict struct {
	Decision Decision

	// After, if positive, is the wait before a retry, in place of Retry-After
	// and the backoff.
	After time.Duration
}

// A Decision says whether to retry.
type Decision uint8

// The decisions of a classifier.
const (
	Default Decision = iota // as the transport would by itself
	Retry                   // retry, if the request is safe to resend
	Stop                    // do not retry
)

// Peek returns the first 4 KiB of the response's body, or what of it arrives
// within a second. The caller of the transport still gets the whole body.
func (e Exchange) Peek() []byte {
	if e.attempt == nil || e.Response == nil {
		return nil
	}
	body := e.attempt.readAhead(peekBytes)
	if body == nil {
		return nil
	}
	return body.peek(peekBytes, peekTime)
}

func (e Exchange) clock() clock.Clock {
	if e.attempt == nil {
		return clock.Real()
	}
	return e.attempt.call.clock
}

func (a *attempt) classify(err error) (v Verdict) {
	if len(a.call.cfg.classifiers) == 0 {
		return v
	}
	panicked := true
	defer func() {
		if panicked {
			a.discard()
		}
	}()
	e := Exchange{Request: a.call.req.WithContext(a), Response: a.resp, Err: err, attempt: a}
	for _, classify := range a.call.cfg.classifiers {
		if v = classify(e); v != (Verdict{}) {
			break
		}
	}
	panicked = false
	return v
}

// allows reports whether to retry, given what the default is.
func (v Verdict) allows(byDefault bool) bool {
	return v.Decision == Retry || v.Decision == Default && byDefault
}
