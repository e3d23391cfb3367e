package httpx

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/retrykit/retrykit/httpx/internal/wire"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// WithPool sends the requests for host, such as "orders" or "example.com:8443",
// to the members of pool. A member is a base URL, such as "https://10.0.0.7:8443"
// or "http://blue.internal/v2". It gives each attempt its scheme, its host, and a
// prefix for its path. A Request.Host that differs from the URL's is kept.
//
// A retry or a copy goes to a member that its call has not tried, and does not
// back off if that member is in service. What may be resent does not change. A
// download that breaks is resumed from the same member if it can be.
//
// The members share the pool's budget. [WithHostPolicies] replaces that default
// with policies for each member, and when they refuse, another member is tried.
//
// Requests fail with retry.ErrInvalidOption while any of the first members is not
// a base URL. A bad one that is set later is passed over, unless all are bad.
func WithPool(host string, pool *policy.Pool[string]) Option {
	if u, err := url.Parse("//" + host); err != nil || host == "" || u.Host != host {
		return invalid("WithPool: the host must be a name and perhaps a port, as in %q", "example.com:8443")
	}
	if pool == nil {
		return invalid("WithPool(%q, nil)", host)
	}
	s := &service{host: strings.ToLower(host), pool: pool}
	return func(c *config) { c.services = slices.Concat([]*service{s}, c.services) }
}

// A service is a host name that stands for a pool.
type service struct {
	host    string
	pool    *policy.Pool[string]
	checked atomic.Bool // it has had members, all of them valid
}

// serviceFor returns the service that u names, or nil.
func (c *config) serviceFor(u *url.URL) *service {
	for _, s := range c.services {
		if strings.EqualFold(u.Host, s.host) || originOf(u).host == originOf(&url.URL{Scheme: u.Scheme, Host: s.host}).host {
			return s
		}
	}
	return nil
}

// check looks at every member until they have once all been valid, so that a
// mistake in a program's configuration cannot go unnoticed.
func (s *service) check() error {
	if s.checked.Load() {
		return nil
	}
	members := s.pool.Members()
	for _, m := range members {
		if _, err := s.parse(m.Member); err != nil {
			return err
		}
	}
	s.checked.Store(len(members) > 0)
	return nil
}

// parse returns a member's base URL. The error does not quote it, since it may hold a password.
func (s *service) parse(member string) (*url.URL, error) {
	base, err := url.Parse(member)
	switch {
	case err != nil:
		err = errors.New("cannot be parsed as a URL")
	case base.Scheme != "http" && base.Scheme != "https" || base.Host == "":
		err = errors.New(`does not start with "http://" or "https://" and a host`)
	case base.User != nil || base.RawQuery != "" || base.Fragment != "":
		err = errors.New("has a user name, a query or a fragment")
	default:
		return base, nil
	}
	i := slices.IndexFunc(s.pool.Members(), func(m policy.MemberState[string]) bool { return m.Member == member })
	return nil, fmt.Errorf("%w: WithPool(%q): the member at index %d %w", retry.ErrInvalidOption, s.host, i, err)
}

// A tour is one call's way among the members of a service.
type tour struct {
	*service
	route policy.Route[string]
}

// A stop is the member that one attempt goes to.
type stop struct {
	member string
	base   url.URL
	url    url.URL
	req    http.Request
}

// next chooses the member for an attempt at req, as retry.Adapter's Route does.
func (t *tour) next(req *http.Request, a policy.Attempt, refusal error) (*stop, []policy.Policy, error) {
	if err := t.check(); err != nil {
		return nil, nil, err
	}
	for {
		member, policies, err := t.route.Next(a, refusal)
		if err != nil {
			return nil, nil, fmt.Errorf("%s%w", label(req), err)
		}
		var base *url.URL
		if base, refusal = t.parse(member); refusal == nil {
			return newStop(member, base, req), policies, nil
		}
	}
}

func newStop(member string, base *url.URL, req *http.Request) *stop {
	s := &stop{member: member, base: *base, url: *req.URL, req: *req}
	s.url.Scheme, s.url.Host, s.req.URL = base.Scheme, base.Host, &s.url
	if prefix := s.prefix(); prefix != "" {
		// URL.JoinPath would clean the path, which changes what some servers are asked for.
		s.url.Path = strings.TrimSuffix(base.Path, "/") + rooted(req.URL.Path)
		s.url.RawPath = prefix + rooted(req.URL.EscapedPath())
	}
	if req.Host == "" || req.Host == req.URL.Host {
		s.req.Host = base.Host
	}
	return s
}

// prefix returns the member's path, escaped and with no final slash.
func (s *stop) prefix() string { return strings.TrimSuffix(s.base.EscapedPath(), "/") }

func rooted(path string) string {
	if strings.HasPrefix(path, "/") {
		return path
	}
	return "/" + path
}

// relocate makes the Location of a member's redirect right for a client that
// knows only the service's URL. One within the member's base URL leads back to
// the pool, and stays relative if it was. Any other leads to exactly where the member said.
func (s *stop) relocate(resp *http.Response, service *url.URL) {
	location := resp.Header.Get("Location")
	given, err := url.Parse(location)
	if err != nil || location == "" {
		return
	}
	target := s.url.ResolveReference(given)
	rest, within := strings.CutPrefix(target.EscapedPath(), s.prefix())
	if within && (rest == "" || rest[0] == '/') && originOf(target) == originOf(&s.base) {
		target.Scheme, target.Host, target.RawPath = service.Scheme, service.Host, rest
		target.Path = strings.TrimPrefix(target.Path, strings.TrimSuffix(s.base.Path, "/"))
		if !given.IsAbs() && !strings.HasPrefix(rest, "//") { // which would be read as a host
			target.Scheme, target.User, target.Host, target.Path = "", nil, "", rooted(target.Path)
		}
	}
	resp.Header = wire.CopyHeader(resp.Header)
	resp.Header.Set("Location", target.String())
}
