package soak

import (
	"fmt"
	"net/http"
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
	return fmt.Sprintf("call %d (%s, %s, %s, %s, %d bytes from %q)\n\tserver: %+v\n\tcaller: %+v",
		r.id, r.kind, r.protocol, r.timing, r.manner, len(r.upload), r.source, r.entry, r.outcome)
}

func (r record) post() bool      { return r.kind.method() == http.MethodPost }
func (r record) succeeded() bool { return r.outcome.status == http.StatusOK && !r.outcome.failed }

// A pattern picks out calls.
type pattern struct {
	name    string
	matches func(record) bool
}

// forbidden are the broken promises.
var forbidden = []pattern{
	{"write applied twice", func(r record) bool { return r.entry.applied > 1 }},
	{"unkeyed POST delivered twice", func(r record) bool {
		return r.kind == unkeyedPost && r.entry.deliveries-r.entry.redirects > 1
	}},
	{"damaged upload", func(r record) bool { return r.entry.damaged }},
	{"damaged reply", func(r record) bool { return r.outcome.damaged }},
	{"request body left open", func(r record) bool { return r.entry.openBodies > 0 }},
	{"POST delivered, but its error is not ErrOutcomeUnknown", func(r record) bool {
		return r.post() && r.entry.deliveries > 0 && r.outcome.failed && !r.outcome.unknown
	}},
	{"ErrOutcomeUnknown for an idempotent method", func(r record) bool { return !r.post() && r.outcome.unknown }},
	{"write acknowledged but not applied", func(r record) bool {
		return r.kind != get && r.outcome.status == http.StatusOK && r.entry.applied == 0
	}},
	{"resendable call not retried", func(r record) bool {
		answered := r.outcome.status == http.StatusOK || r.outcome.status == http.StatusTemporaryRedirect
		return r.resendable() && r.manner != hurried && !answered && r.outcome.stop == retry.NotRetried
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
