package policy

// income decides what each attempt earns a [Budget].
type income struct {
	perSuccess float64

	failures  uint8 // unhealthy answers since the last healthy one, up to 255
	throttled bool  // the latest of them was a rate limit
	hinted    bool  // and said when to come back
}

// failing reports whether the host's latest answer was unhealthy. A rate limit
// with a hint does not count: the host is up, and a batch that was held would
// leave the next seconds of its quota unused.
func (in *income) failing() bool { return in.failures > 0 && !in.hinted }

// fail notes an unhealthy answer, which earns nothing.
func (in *income) fail(r *Result) {
	in.failures = min(in.failures, 254) + 1
	in.throttled = r.Outcome == Throttled
	in.hinted = in.throttled && r.RetryAfter > 0
}

// succeed notes a healthy answer, and returns the tokens that it earns.
//
// A retry earns its own token and one more. That sustains retries while about
// half of them succeed, and doubles the release of a backlog with each round
// trip. The extra token is withheld if there is a sign that the server has no
// room for more: a late answer, or a rate limit.
func (in *income) succeed(kind Kind, late bool) float64 {
	in.failures = 0
	switch {
	case kind != Retry:
		return in.perSuccess
	case late || in.throttled:
		return in.perSuccess + 1
	}
	return in.perSuccess + 2
}
