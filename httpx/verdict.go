package httpx

import (
	"errors"
	"net/http"
	"slices"

	"github.com/retrykit/retrykit/httpx/internal/nethttp"
	"github.com/retrykit/retrykit/httpx/internal/wire"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// facts is how one attempt ended: with a response, or else an error.
type facts struct {
	wire.Facts
	resp     *http.Response
	err      error
	said     Verdict // by the classifiers
	canceled bool    // through Request.Cancel
	inDoubt  bool    // an earlier attempt may have been applied
	racing   bool    // another attempt is in flight
	copy     copyKind
}

// A copyKind says whether an attempt began while another was in flight, and why.
type copyKind uint8

const (
	original copyKind = iota
	hedgeCopy
	silenceCopy
)

// A verdict is what the facts of an attempt mean.
type verdict struct {
	outcome policy.Outcome
	effect  effect
	again   bool      // another attempt is worth making, if that is safe
	why     retry.Why // if not
	yields  bool      // see retry.Reply
}

// judge is a pure function.
func judge(p *plan, f *facts) verdict {
	if f.err != nil {
		return judgeError(f)
	}
	status := f.resp.StatusCode
	v := verdict{outcome: policy.Success, effect: answered}
	// A one-time link refuses the copy, and a long poll may refuse either.
	v.yields = f.copy == silenceCopy && status/100 != 2 && status != http.StatusNotModified ||
		f.racing && status == http.StatusConflict ||
		f.racing && p.class != wire.Read && conflict(status)
	if status < 400 && f.said.Decision != Retry {
		return v
	}

	notApplied, told := slices.Contains(p.cfg.resendOn, status), toldNotTo(f.resp.Header)
	switch {
	case f.Resent, status >= 500 && !notApplied:
		v.effect = uncertain
	case notApplied:
		v.effect = untouched
	}
	keyInUse := status == http.StatusConflict && p.class != wire.Read && (f.inDoubt || f.Resent)
	v.outcome = statusOutcome(status, f.said)
	v.again = f.said.allows(!told && (retryableStatus(status) || notApplied || keyInUse))
	if v.why = whyNot(f.said); told {
		v.why = retry.WhyToldNotTo
	}
	return v
}

func judgeError(f *facts) verdict {
	v := verdict{outcome: policy.Failure, effect: uncertain, why: whyNot(f.said), yields: f.copy == silenceCopy}
	// The ErrOutcomeUnknown of an inner Transport outweighs one attempt's ErrNotSent.
	if !f.Resent && (f.Unsent || errors.Is(f.err, ErrNotSent) && !errors.Is(f.err, ErrOutcomeUnknown)) {
		v.effect = untouched
	}
	switch {
	case f.Faulty || f.canceled:
		v.outcome, v.yields = policy.Abandoned, f.copy != original // a healthy attempt carries on
	case f.err == errForsaken:
	case errors.Is(f.err, ErrTooLarge) || errors.Is(f.err, ErrChanged):
		v.outcome, v.again = policy.Answered, f.said.allows(false)
	default:
		if v.again = f.said.allows(transient(f.err, f.Connected)); f.Unprocessed {
			v.outcome = policy.Abandoned
		}
	}
	return v
}

func transient(err error, connected bool) bool {
	if own, ok := errors.AsType[interface {
		error
		Retryable() bool
	}](err); ok {
		return own.Retryable()
	}
	return !errors.Is(err, wire.ErrInterim) && nethttp.Transient(err, connected, retryableStatus)
}

func whyNot(said Verdict) retry.Why {
	if said.Decision == Stop {
		return retry.WhyFiltered
	}
	return retry.WhyNotRetryable
}

// conflict reports whether a write could get the status because it has been
// applied already: its key is in use, or the resource has changed or gone.
func conflict(status int) bool {
	return refusedAsConflict(status) || status == http.StatusNotFound || status == http.StatusGone
}

func refusedAsConflict(status int) bool {
	return status == http.StatusConflict || status == http.StatusPreconditionFailed
}
