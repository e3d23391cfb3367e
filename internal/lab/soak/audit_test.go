package soak

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/retrykit/retrykit/retry"
)

// A record is both sides' account of one call.
type record struct {
	call
	entry   entry
	outcome outcome
}

func (r record) String() string {
	return fmt.Sprintf("call %d (%s, %s, %s, %s, %d bytes from %q, validator %q, gzip %v, JSON %v, enclosed %v)\n\tserver: %+v\n\tcaller: %+v",
		r.id, r.kind, r.protocol, r.timing, r.manner, len(r.upload), r.source, r.validator, r.gzip, r.json, r.enclosed, r.entry, r.outcome)
}

func (r record) succeeded() bool { return r.outcome.status == http.StatusOK && !r.outcome.failed }

// guarded reports whether every error of the call must say so if it may have been applied.
func (r record) guarded() bool { return r.kind.method() == http.MethodPost || r.kind == conditionalPut }

func (r record) conflict() bool {
	return r.outcome.status == http.StatusConflict || r.outcome.status == http.StatusPreconditionFailed
}

// rerun reports whether an enclosing loop repeated a write, as it may some
// kinds. The last run then knows nothing of the others.
func (r record) rerun() bool {
	return r.outcome.runs > 1 && (r.kind == put || r.kind == deletion || r.kind == keyedPost)
}

// misreported reports whether a write was applied, and the caller had no warning.
func (r record) misreported() bool { return r.entry.applied > 0 && !r.outcome.unknown && !r.rerun() }

// A pattern picks out calls.
type pattern struct {
	name    string
	matches func(record) bool
}

// forbidden are the broken promises.
var forbidden = []pattern{
	{"write applied twice", func(r record) bool { return r.entry.applied > 1 }},
	{"unkeyed POST delivered twice", func(r record) bool {
		return r.kind.unrepeatable() && r.entry.deliveries-r.entry.redirects > 1
	}},
	{"damaged upload", func(r record) bool { return r.entry.damaged }},
	{"damaged reply", func(r record) bool { return r.outcome.damaged }},
	{"request body left open", func(r record) bool { return r.entry.openBodies > 0 }},
	{"POST delivered, but its error is not ErrOutcomeUnknown", func(r record) bool {
		// JSON's error for a lone 307 is a plain refusal.
		return r.kind.method() == http.MethodPost && r.entry.deliveries > 0 && r.outcome.failed && !r.outcome.unknown && !r.json && !r.rerun()
	}},
	{"write applied, but its error is not ErrOutcomeUnknown", func(r record) bool { return r.guarded() && r.outcome.failed && r.misreported() }},
	{"write applied, but reported as a conflict", func(r record) bool { return r.conflict() && r.misreported() }},
	{"write applied, but JSON reported a plain refusal", func(r record) bool {
		return r.json && r.outcome.status >= 300 && r.outcome.status < 500 && !r.outcome.cutOff && r.misreported()
	}},
	{"write overtaken by its own silent attempt", func(r record) bool {
		return r.timing == defaults && r.succeeded() && r.entry.overtook && !r.outcome.provoked && !r.rerun()
	}},
	{"ErrOutcomeUnknown for an idempotent method", func(r record) bool {
		return r.outcome.unknown && (r.kind == get || !r.guarded() && !r.json)
	}},
	{"write acknowledged but not applied", func(r record) bool {
		return r.kind != get && r.outcome.status == http.StatusOK && r.entry.applied == 0
	}},
	{"resendable call not retried", func(r record) bool {
		answered := r.conflict() || slices.Contains([]int{http.StatusOK, http.StatusTemporaryRedirect, http.StatusNotFound}, r.outcome.status)
		return r.resendable() && r.manner != hurried && r.manner != clientTimeout && !answered && r.outcome.stop == retry.NotRetried
	}},
}

// expected show that the faults bit: without them, the rules above are idle.
var expected = []pattern{
	{"succeeded", record.succeeded},
	{"succeeded after a retry", func(r record) bool { return r.succeeded() && r.outcome.retried }},
	{"one-shot body resent", func(r record) bool {
		return r.succeeded() && r.outcome.retried && r.source == oneShot && r.entry.deliveries > 1
	}},
	{"generated key resent", func(r record) bool {
		return r.succeeded() && r.kind == autoKeyPost && r.entry.deliveries > 1
	}},
	{"download resumed", func(r record) bool { return r.outcome.resumed }},
	{"succeeded through JSON", func(r record) bool { return r.succeeded() && r.json }},
	{"compressed reply read", func(r record) bool { return r.succeeded() && r.gzip }},
	{"ended by Client.Timeout", func(r record) bool { return r.manner == clientTimeout && r.outcome.cutOff }},
	{"enclosing loop stopped by an unknown outcome", func(r record) bool { return r.enclosed && r.outcome.unknown && r.outcome.runs == 1 }},
	{"ended with a failing status", func(r record) bool { return r.outcome.status >= 400 }},
	{"ended with an error", func(r record) bool { return r.outcome.failed }},
	{"unkeyed POST applied, then an error", func(r record) bool {
		return r.kind == unkeyedPost && r.entry.applied > 0 && r.outcome.failed
	}},
}

// rare are as expected, but only the full run is sure to see them.
var rare = []pattern{
	{"unkeyed POST retried before it was sent", func(r record) bool { return r.kind == unkeyedPost && r.outcome.retried }},
	{"download of a changed resource refused", func(r record) bool { return r.outcome.changed }},
	{"compressed download fetched again", func(r record) bool { return r.outcome.resumed && r.gzip }},
	{"download with no validator fetched again", func(r record) bool { return r.outcome.resumed && r.validator == noValidator }},
	{"conditional PUT met its own write", func(r record) bool { return r.kind == conditionalPut && r.conflict() && r.outcome.unknown }},
	{"keyed POST met its own write", func(r record) bool { return r.kind == keyedPost && r.conflict() && r.outcome.unknown }},
	{"DELETE met its own write", func(r record) bool { return r.outcome.status == http.StatusNotFound }},
	{"bodiless POST applied, then an error", func(r record) bool { return r.kind == bodilessPost && r.entry.applied > 0 && r.outcome.failed }},
	{"repeated by an enclosing loop", func(r record) bool { return r.outcome.runs > 1 }},
}

// forbid fails the test for each pattern that any call matches.
func forbid(t *testing.T, records []record, patterns []pattern) {
	t.Helper()
	for _, p := range patterns {
		var matches []record
		for _, r := range records {
			if p.matches(r) {
				matches = append(matches, r)
			}
		}
		if len(matches) > 0 {
			t.Errorf("%s: %d calls, first %v", p.name, len(matches), matches[0])
		}
	}
}

// expect fails the test for each pattern that is missing on either protocol.
func expect(t *testing.T, records []record, patterns []pattern) {
	t.Helper()
	for _, p := range patterns {
		counts := map[protocol]int{}
		for _, r := range records {
			if p.matches(r) {
				counts[r.protocol]++
			}
		}
		requireBoth(t, p.name, counts[http1], counts[http2])
	}
}

// expectFaults fails the test for each fault that is missing on either protocol.
func expectFaults(t *testing.T, l *ledger) {
	t.Helper()
	faults := []fault{refuseDial}
	for _, o := range odds {
		faults = append(faults, o.fault)
	}
	for _, f := range faults {
		requireBoth(t, "fault: "+string(f), l.faults[sighting{http1, f}], l.faults[sighting{http2, f}])
	}
}

func requireBoth(t *testing.T, what string, onHTTP1, onHTTP2 int) {
	t.Helper()
	report := t.Logf
	if onHTTP1 == 0 || onHTTP2 == 0 {
		report, what = t.Errorf, "missing: "+what
	}
	report("%-42s %6d on HTTP/1.1 %6d on HTTP/2", what, onHTTP1, onHTTP2)
}
