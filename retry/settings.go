package retry

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/policy"
)

const (
	defaultAttempts = 4
	defaultBase     = 300 * time.Millisecond
	defaultMax      = 10 * time.Second
	unlimited       = math.MaxInt
)

var defaults = settings{
	maxHint:   time.Minute,
	maxCopies: 2,
	backoff:   backoff.FullJitter(backoff.Exponential(defaultBase, defaultMax)),
	clock:     clock.Real(),
	rand:      rand.Float64,
}

// settings is a list of options, resolved.
type settings struct {
	attempts   int // 0 if the caller set none
	maxCopies  int
	elapsed    time.Duration
	timeout    time.Duration
	resetAfter time.Duration
	maxHint    time.Duration
	backoff    backoff.Strategy
	ownBackoff bool
	retryIf    func(error) bool
	policies   []policy.Policy
	clock      clock.Clock
	ownClock   bool // so a timeout need not show as the context's deadline
	rand       func() float64
	observe    func(context.Context, Event)
	tracer     Tracer
	name       string
	release    any   // a func(T), for Hedge's T
	invalid    error // from the first bad option
}

// A bundle keeps its options both resolved, for when it comes first in a
// list, and as given, to be applied over earlier ones.
type bundle struct {
	settings *settings
	opts     []Option
}

// A tag says which option an [Option] is.
type tag uint8

const (
	tagBundle tag = iota + 1
	tagInvalid
	tagElapsed
	tagTimeout
	tagResetAfter
	tagPolicies
	tagClock
	tagObserver
	tagTracer

	// The rest are plain: they have no bearing on an attempt that succeeds.
	tagPlainBundle
	tagAttempts
	tagCopies
	tagMaxHint
	tagBackoff
	tagRetryIf
	tagRand
	tagName
	tagRelease
)

// spare holds settings that calls have finished with, so that a list of
// options that is no bundle costs no allocation.
var spare = sync.Pool{New: func() any { return new(settings) }}

// resolve returns the defaults, changed by opts. If they are borrowed, the
// caller may recycle them when it is done; otherwise they are shared.
func resolve(opts []Option) (s *settings, borrowed bool) {
	base := &defaults
	if len(opts) > 0 {
		if b, ok := opts[0].ref.(*bundle); ok {
			base, opts = b.settings, opts[1:]
		}
	}
	if len(opts) == 0 {
		return base, false
	}
	s = spare.Get().(*settings)
	*s = *base
	s.apply(opts)
	return s, true
}

func (s *settings) recycle() {
	*s = settings{}
	spare.Put(s)
}

func (s *settings) apply(opts []Option) {
	for _, opt := range opts {
		switch num, ref := opt.num, opt.ref; opt.tag {
		case tagBundle, tagPlainBundle:
			s.apply(ref.(*bundle).opts)
		case tagInvalid:
			if s.invalid == nil {
				s.invalid = ref.(error)
			}
		case tagAttempts:
			s.attempts = int(num)
		case tagCopies:
			s.maxCopies = int(num)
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
			s.addPolicies(ref.([]policy.Policy))
		case tagClock:
			s.clock, s.ownClock = ref.(clock.Clock), true
		case tagRand:
			s.rand = ref.(func() float64)
		case tagObserver:
			s.addObserver(ref.(func(context.Context, Event)))
		case tagTracer:
			s.tracer = ref.(Tracer)
		case tagName:
			s.name = ref.(string)
		case tagRelease:
			s.release = ref
		}
	}
}

func (s *settings) addPolicies(more []policy.Policy) {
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
		if opts[i].tag < tagPlainBundle {
			return false
		}
	}
	return true
}
