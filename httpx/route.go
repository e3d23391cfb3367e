package httpx

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// A destination is where one attempt goes.
type destination struct {
	req  *http.Request
	host *host
	stop *stop // nil unless the host is a member of a pool
}

// Route implements retry.Adapter. An attempt goes to the request's own host,
// unless that names a pool.
func (c *call) Route(next policy.Attempt, refusal error) (retry.Try, []policy.Policy, error) {
	to, policies := destination{req: c.req, host: c.host}, c.learner
	if c.tour != nil {
		stop, own, err := c.tour.next(c.req, next, refusal)
		if err != nil {
			return nil, nil, err
		}
		to = destination{&stop.req, c.transport.hosts.find(&stop.url), stop}
		if c.cfg.ownHosts {
			own = slices.Concat(own, c.hostPolicies(to.host, &stop.url))
		}
		if policies = own; c.learner != nil {
			policies = slices.Concat(own, c.learner)
		}
	}
	a := &c.first
	if c.firstTaken.Swap(true) {
		a = new(attempt)
	}
	a.call, a.kind, a.to = c, next.Kind, to
	return a, policies, nil
}

// policies returns those that every attempt of the call passes, wherever it goes.
func (c *call) policies() []policy.Policy {
	if c.tour == nil {
		return c.hostPolicies(c.host, c.req.URL)
	}
	shared, isDefault := c.tour.pool.Policies()
	if isDefault && c.cfg.ownHosts {
		return nil
	}
	return shared
}

// hostPolicies returns the policies for u, whose entry in the transport's table is h.
func (c *call) hostPolicies(h *host, u *url.URL) []policy.Policy {
	table := c.cfg.hosts
	if table != &c.transport.hosts {
		h = table.find(u)
	}
	return table.policiesOf(h)
}

// newTour returns the tour for a request whose host names a pool, or else nil.
func newTour(p *plan) *tour {
	s := p.cfg.serviceFor(p.req.URL)
	if s == nil {
		return nil
	}
	t := &tour{service: s, route: s.pool.Route()}
	if p.rest != nil && p.rest.member != "" {
		t.route.Prefer(p.rest.member) // another may have other validators for the same bytes
	}
	return t
}

// member returns the member of a pool that d is, or "".
func (d destination) member() string {
	if d.stop == nil {
		return ""
	}
	return d.stop.member
}
