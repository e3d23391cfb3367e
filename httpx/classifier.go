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
	Request  *http.Request  // never nil
	Response *http.Response // nil if Err is set
	Err      error          // why there is no response

	answer *answer
	clk    clock.Clock
}

// A Verdict is a classifier's answer. The zero Verdict defers to the default.
type Verdict struct {
	Decision Decision // whether to retry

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
	Stop                    // do not retry; unrelated to the type retry.Stop
)

// Peek returns the first 4 KiB of the response's body, or what of it arrives
// within a second. The caller of the transport still gets the whole body.
func (e Exchange) Peek() []byte {
	if e.answer == nil || e.Response == nil {
		return nil
	}
	return e.answer.peek(peekBytes)
}

func (e Exchange) clock() clock.Clock {
	if e.clk == nil {
		return clock.Real()
	}
	return e.clk
}

// classify returns the first verdict on e that is not zero.
func classify(classifiers []Classifier, e Exchange) (v Verdict) {
	for _, c := range classifiers {
		if v = c(e); v != (Verdict{}) {
			break
		}
	}
	return v
}

// allows reports whether to retry, given what the default is.
func (v Verdict) allows(byDefault bool) bool {
	return v.Decision == Retry || v.Decision == Default && byDefault
}
