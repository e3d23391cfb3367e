package httpx_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

func pathIs(path string) func(*http.Request) bool {
	return func(r *http.Request) bool { return r.URL.Path == path }
}

func pathHas(part string) func(*http.Request) bool {
	return func(r *http.Request) bool { return strings.Contains(r.URL.Path, part) }
}

func upTo(n int) httpx.Option { return httpx.WithRetry(retry.WithMaxAttempts(n)) }

// failingClient returns a client whose every attempt gets a 503, with no budget and no waits.
func failingClient(opts ...httpx.Option) *http.Client {
	return client(mock(503), append([]httpx.Option{instant(), httpx.WithHostPolicies(nil)}, opts...)...)
}

func TestWhen(t *testing.T) {
	type options = []httpx.Option
	a, b := pathHas("a"), pathHas("b")
	for name, tt := range map[string]struct {
		transport, override options
		attempts            [4]int // of /, /a, /b and /ab
	}{
		"one rule":                  {options{httpx.When(a, upTo(2))}, nil, [4]int{4, 2, 4, 2}},
		"it outweighs later ones":   {options{httpx.When(a, upTo(2)), upTo(3)}, nil, [4]int{3, 2, 3, 2}},
		"the last rule wins":        {options{httpx.When(a, upTo(2)), httpx.When(b, upTo(3))}, nil, [4]int{4, 2, 3, 3}},
		"nested":                    {options{httpx.When(a, httpx.When(b, upTo(2)), upTo(3))}, nil, [4]int{4, 3, 4, 2}},
		"nested, and then another":  {options{httpx.When(a, httpx.When(b, upTo(2))), httpx.When(b, upTo(3))}, nil, [4]int{4, 4, 3, 3}},
		"Override outweighs a rule": {options{httpx.When(a, upTo(2))}, options{upTo(3)}, [4]int{3, 3, 3, 3}},
		"a rule in Override":        {options{httpx.When(a, upTo(2))}, options{httpx.When(b, upTo(3))}, [4]int{4, 2, 3, 3}},
		"no options":                {options{httpx.When(a)}, nil, [4]int{4, 4, 4, 4}},
	} {
		t.Run(name, func(t *testing.T) {
			c, ctx := failingClient(tt.transport...), httpx.Override(t.Context(), tt.override...)
			for range 2 { // the second time, the rules have been resolved
				for i, path := range []string{"/", "/a", "/b", "/ab"} {
					want(t, c, request(ctx, "GET", "http://h.test"+path, nil), answer{503, tt.attempts[i], ""})
				}
			}
		})
	}
}

// 12 rules have more combinations than a transport keeps resolved.
func TestEveryRuleThatMatchesAppliesInOrder(t *testing.T) {
	type heardKey struct{}
	const rules = 12
	var opts []httpx.Option
	for i := range rules {
		opts = append(opts, httpx.When(func(r *http.Request) bool { return r.URL.Path[1+i] == '1' },
			httpx.WithRetry(retry.WithObserver(func(ctx context.Context, _ retry.Event) {
				ctx.Value(heardKey{}).(*strings.Builder).WriteString(strconv.Itoa(i) + " ")
			}))))
	}
	c := client(mock(200), opts...)
	check := func(t tu.T, set int) {
		var heard, wanted strings.Builder
		path := fmt.Sprintf("%0*b", rules, set)
		for i, bit := range path {
			if bit == '1' {
				wanted.WriteString(strconv.Itoa(i) + " ")
			}
		}
		want(t, c, request(context.WithValue(context.Background(), heardKey{}, &heard), "GET", "http://h.test/"+path, nil), answer{200, 1, ""})
		tu.Equal(t, "rules applied to "+path, heard.String(), wanted.String())
	}
	var running sync.WaitGroup
	for range 2 {
		running.Go(func() {
			for set := range 1 << (rules - 1) {
				check(t, set)
			}
		})
	}
	running.Wait()
	rapid.Check(t, func(t *rapid.T) { check(t, rapid.IntRange(0, 1<<rules-1).Draw(t, "set")) })
}

func TestWhenLeavesOtherPostsAlone(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		s := ht.Piped(t, p, byPath(map[string]http.HandlerFunc{
			"/search": ht.Unavailable, "/order": ht.Unavailable,
			"/to/search": ht.Reply(307, "", "Location", "/search"), "/search/moved": ht.Reply(307, "", "Location", "/order"),
		}))
		c := client(s.Transport, httpx.When(func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/search") }, httpx.WithIdempotent()))
		for path, attempts := range map[string]int{"/search": 4, "/order": 1, "/to/search": 4, "/search/moved": 1} {
			want(t, c, post(t.Context(), s.URL+path), answer{503, attempts, "down"})
		}
	})
}

func TestARuleSharesTheHostsPoliciesUnlessItHasItsOwn(t *testing.T) {
	c := failingClient(upTo(1), breakerAfter(2), httpx.When(pathHas("own"), breakerAfter(2)), httpx.When(pathHas("shared"), httpx.WithIdempotent()))
	var refused []bool
	for _, path := range []string{"/own", "/own/shared", "/own", "/", "/shared", "/"} {
		_, err := send(c, get(t, "http://h.test"+path))
		if refused = append(refused, err != nil); err != nil {
			tu.Is(t, err, policy.ErrOpen)
		}
	}
	tu.Equal(t, "refused", refused, []bool{false, false, true, false, false, true})
}

func TestBadOptionsOfLayers(t *testing.T) {
	for says, opt := range map[string]httpx.Option{
		"When(nil)":            httpx.When(nil),
		"nil httpx.Option":     httpx.When(pathIs("/other"), nil),
		"WithHedge":            httpx.When(pathIs("/other"), httpx.When(pathIs("/other"), httpx.WithHedge(-1))),
		"WithMaxAttempts":      httpx.When(pathIs("/"), upTo(-1)),
		"WithResendOn(200)":    httpx.WithResendOn(429, 200),
		"WithResendOn(600)":    httpx.WithResendOn(600),
		"WithIdleTimeout(-1s)": httpx.WithIdleTimeout(-sec),
	} {
		_, err := send(failingClient(opt), get(t, "http://h.test/"))
		if tu.Is(t, err, retry.ErrInvalidOption); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("got error %v, want one that names %s", err, says)
		}
	}
}
