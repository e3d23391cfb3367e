package retry

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/bridge"
	"github.com/retrykit/retrykit/policy"
)

const (
	defaultAttempts = 4
	defaultBase     = 300 * time.Millisecond
	defaultMax      = 10 * time.Second
	unlimited       = math.MaxInt
)

var defaults = settings{
	maxHint: time.Minute,
	copies:  2,
	backoff: backoff.FullJitter(backoff.Exponential(defaultBase, defaultMax)),
	clock:   clock.Real(),
	rand:    rand.Float64,
}

// settings is a list of options, resolved.
type settings struct {
	attempts   int // 0 if the caller set none
	copies     int
	elapsed    time.Duration
	timeout    time.Duration
	resetAfter time.Duration
	maxHint    time.Duration
	backoff    backoff.Strategy
	ownBackoff bool
	retryIf    func(error) bool
	policies   []listedPolicy
	clock      clock.Clock
	ownClock   bool // so a timeout need not show as the context's deadline
	rand       func() float64
	observe    func(context.Context, Event)
	name       string
	release    any // a func(T, error), for Hedge's T
	adapter    bridge.Adapter
	invalid    error // from the first bad option
}

// A listedPolicy saves each attempt a type assertion.
type listedPolicy struct {
	policy.Policy
	revoker policy.Revoker // the same, if it is one
}

// A bundle keeps its options both resolved, for when it comes first in a
// list, and as given, to be applied over earlier ones.
type bundle struct {
	settings settings
	opts     []Option
}

const (
	tagBundle = bridge.FirstFree + iota
	tagInvalid
	tagElapsed
	tagTimeout
	tagResetAfter
	tagPolicies
	tagClock
	tagObserver

	// The rest are plain: they have no bearing on an attempt that succeeds.
	tagPlainBundle
	tagAttempts
	tagCopies
	tagMaxHint
	tagBackoff
	tagRetryIf
	tagRand
	tagName
)

// resolve sets s to the defaults, changed by opts.
func (s *settings) resolve(opts []Option) {
	base := &defaults
	if len(opts) > 0 {
		_, _, ref := bridge.Option(opts[0]).Unpack()
		if b, ok := ref.(*bundle); ok {
			base, opts = &b.settings, opts[1:]
		}
	}
	*s = *base
	s.apply(opts)
}

func (s *settings) apply(opts []Option) {
	for _, opt := range opts {
		switch tag, num, ref := bridge.Option(opt).Unpack(); tag {
		case tagBundle, tagPlainBundle:
			s.apply(ref.(*bundle).opts)
		case tagInvalid:
			if s.invalid == nil {
				s.invalid = ref.(error)
			}
		case tagAttempts:
			s.attempts = int(num)
		case tagCopies:
			s.copies = int(num)
		case tagElapsed:
			s.elapsed = time.Duration(num)
		case tagTimeout:
			s.timeout = time.Duration(num)
		case tagResetAfter:
			s.resetAfter = time.Duration(num)
		case tagMaxHint:
			s.maxHint = time.Duration(num)
		case tagBackoff:
			s.backoff, s.ownBackoff = ref.(backoff.Strategy), true
		case tagRetryIf:
			s.retryIf = ref.(func(error) bool)
		case tagPolicies:
			s.addPolicies(ref.([]listedPolicy))
		case tagClock:
			s.clock, s.ownClock = ref.(clock.Clock), true
		case tagRand:
			s.rand = ref.(func() float64)
		case tagObserver:
			s.addObserver(ref.(func(context.Context, Event)))
		case tagName:
			s.name = ref.(string)
		case bridge.TagRelease:
			s.release = ref
		case bridge.TagAdapter:
			s.adapter = ref.(bridge.Adapter)
		}
	}
}

func (s *settings) addPolicies(more []listedPolicy) {
	if len(s.policies) > 0 {
		more = slices.Concat(s.policies, more) // never append: a bundle owns the array
	}
	s.policies = more
}

func (s *settings) addObserver(next func(context.Context, Event)) {
	first := s.observe
	if first == nil {
		s.observe = next
		return
	}
	s.observe = func(ctx context.Context, e Event) {
		first(ctx, e)
		next(ctx, e)
	}
}

// limit returns how many attempts a call may spend.
func (s *settings) limit() int {
	switch {
	case s.attempts > 0:
		return s.attempts
	case s.elapsed > 0:
		return unlimited
	}
	return defaultAttempts
}

// limitsAttempts reports whether an option bounds the time of an attempt.
func (s *settings) limitsAttempts() bool { return s.elapsed > 0 || s.timeout > 0 }

// plain reports, without resolving them, whether all of opts are plain.
func plain(opts []Option) bool {
	for i := range opts {
		if tag, _, _ := bridge.Option(opts[i]).Unpack(); tag < tagPlainBundle {
			return false
		}
	}
	return true
}
