package httpx

import (
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// A config is a list of options, resolved. It does not change once it is in use.
type config struct {
	retry       retry.Option
	hosts       *hostTable // has the policies
	ownHosts    bool       // those are not the default
	quantiles   *hostTable // has a policy.Quantile for each host, which overrides hedge
	services    []*service // the latest first
	classifiers []Classifier
	hook        attemptHook
	resendOn    []int
	stall       time.Duration
	stallSet    bool // so silence is not raced
	idle        time.Duration
	hedge       time.Duration
	keys        bool
	idempotent  bool
	maxHeld     int
	maxJSON     int64
	invalid     error // from the first bad option

	rules    []rule                   // that have yet to be tried
	resolved []atomic.Pointer[config] // for each, this config under it
	kept     *atomic.Int32            // counts those, for all of a transport's configs; nil under [Override]
}

// A rule is the arguments of [When].
type rule struct {
	match func(*http.Request) bool
	opts  []Option
}

// maxResolved is how many combinations of rules a transport keeps resolved.
// Any further ones are resolved for each request.
const maxResolved = 1024

func defaultConfig() config {
	return config{
		retry:   retry.Options(),
		hosts:   &hostTable{build: func(string) []policy.Policy { return []policy.Policy{policy.NewBudget()} }},
		maxHeld: 64 << 10,
		maxJSON: 16 << 20,
		kept:    new(atomic.Int32),
	}
}

// with returns a copy of c, changed by opts. Their rules come before those of c.
func (c config) with(opts []Option) *config {
	later := c.rules
	c.rules = nil
	c.apply(opts)
	c.rules = slices.Concat(c.rules, later)
	c.resolved = make([]atomic.Pointer[config], len(c.rules))
	return &c
}

func (c *config) apply(opts []Option) {
	for _, opt := range opts {
		if opt == nil {
			opt = invalid("nil httpx.Option")
		}
		opt(c)
	}
}

// When applies opts, over the transport's other options, to the requests that
// match accepts. Every rule that matches applies, in order. Each hop of a
// redirect is matched anew. A When among opts applies to the requests that match both.
//
// match must be safe for concurrent use, and must not read the request's body.
func When(match func(*http.Request) bool, opts ...Option) Option {
	if match == nil {
		return invalid("When(nil)")
	}
	if err := defaultConfig().with(opts).invalid; err != nil {
		return failing(err)
	}
	r := rule{match, slices.Clone(opts)}
	return func(c *config) { c.rules = append(c.rules, r) }
}

// forRequest returns c under the rules that req matches, and then under overrides.
func (c *config) forRequest(req *http.Request, overrides []Option) *config {
	if c = c.matched(req); len(overrides) == 0 {
		return c
	}
	base := *c
	base.rules, base.kept = nil, nil
	return base.with(overrides).matched(req)
}

// matched returns c under the rules that req matches.
func (c *config) matched(req *http.Request) *config {
	for i := range c.rules {
		if c.rules[i].match(req) {
			return c.under(i).matched(req)
		}
	}
	return c
}

// under returns c under its ith rule, with only the later ones left to try.
func (c *config) under(i int) *config {
	if found := c.resolved[i].Load(); found != nil {
		return found
	}
	rest := *c
	rest.rules = c.rules[i+1:]
	found := rest.with(c.rules[i].opts)
	if c.kept == nil || c.kept.Load() >= maxResolved {
		return found
	}
	if c.resolved[i].CompareAndSwap(nil, found) {
		c.kept.Add(1)
	}
	return c.resolved[i].Load()
}
