package httpx_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/httpx"
	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
)

// A safeWrite is a write that may be resent.
type safeWrite struct {
	method  string
	headers []string
	opts    []httpx.Option
}

var safeWrites = map[string]safeWrite{
	"If-Match PUT":    {"PUT", []string{"If-Match", `"1"`}, nil},
	"If-Match DELETE": {"DELETE", []string{"If-Match", `"1"`}, nil},
	"keyed POST":      {"POST", []string{"Idempotency-Key", "k"}, nil},
	"generated key":   {"PATCH", nil, []httpx.Option{httpx.WithIdempotencyKeys()}},
	"declared POST":   {"POST", nil, []httpx.Option{httpx.WithIdempotent()}},
}

func (w safeWrite) to(t *testing.T, s *ht.Server) *http.Request {
	return request(httpx.Override(within(t, time.Hour), w.opts...), w.method, s.URL, replayableContent(), w.headers...)
}

// A doubt is how a call begins when its write may have been applied.
type doubt struct {
	reused bool        // the connection has served a request, so net/http may resend by itself
	only   ht.Protocol // if it needs one
	first  script
}

var doubts = map[string]doubt{
	"lost":                  {first: script{ht.Abort}},
	"lost on a reused conn": {first: script{ht.Reset}, reused: true},
	"503":                   {first: script{ht.Unavailable}},
	"504":                   {first: script{ht.Reply(504, "")}},
	"lost, then 429":        {first: script{ht.Abort, ht.Reply(429, "")}},
	"lost, then a 307":      {first: script{ht.Abort, ht.Reply(307, "", "Location", "/b")}},
	"PROTOCOL_ERROR":        {first: script{protocolError}, only: ht.HTTP2},
}

// afterEachDoubt gives f a server that plays a doubt, and then the rest.
func afterEachDoubt(t *testing.T, rest script, f func(*testing.T, *http.Client, *ht.Server)) {
	eachCase(t, doubts, func(t *testing.T, d doubt) {
		play := func(t *testing.T, p ht.Protocol) {
			handlers := slices.Concat(d.first, rest)
			if d.reused {
				handlers = slices.Insert(handlers, 0, ht.OK)
			}
			s := ht.Piped(t, p, handlers...)
			c := client(s.Transport)
			if d.reused {
				wantStatus(t, c, get(t, s.URL), 200)
				synctest.Wait()
			}
			f(t, c, s)
		}
		if d.only == "" {
			ht.InBubbles(t, play)
		} else {
			synctest.Test(t, func(t *testing.T) { play(t, d.only) })
		}
	})
}

func wantUnknownStatus(t *testing.T, err error, status int) {
	t.Helper()
	e, ok := errors.AsType[*httpx.StatusError](err)
	if !errors.Is(err, httpx.ErrOutcomeUnknown) || !ok || e.StatusCode != status {
		t.Errorf("got error %v, want an unknown outcome that wraps status %d", err, status)
	}
}

func TestAConflictThatWeMayHaveCausedIsAnUnknownOutcome(t *testing.T) {
	eachCase(t, map[string]int{"409": 409, "412": 412}, func(t *testing.T, status int) {
		eachCase(t, callers, func(t *testing.T, call func(*http.Client, *http.Request) error) {
			eachCase(t, safeWrites, func(t *testing.T, w safeWrite) {
				afterEachDoubt(t, script{ht.Reply(status, "conflict")}, func(t *testing.T, c *http.Client, s *ht.Server) {
					wantUnknownStatus(t, call(c, w.to(t, s)), status)
				})
			})
		})
	})
}

func TestAnIncrementWhoseReplyIsLostIsAppliedOnce(t *testing.T) {
	ht.InBubbles(t, func(t *testing.T, p ht.Protocol) {
		var version atomic.Int32
		s := ht.Piped(t, p, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Header.Get("If-Match") != fmt.Sprintf(`"%d"`, version.Load()):
				ht.Reply(412, "")(w, r)
			case version.Add(1) == 1:
				ht.Abort(w, r)
			}
		})
		c := client(s.Transport)
		err := retry.Do(within(t, time.Hour), func(ctx context.Context) error {
			got, err := send(c, request(ctx, "PUT", s.URL, replayableContent(), "If-Match", fmt.Sprintf(`"%d"`, version.Load())))
			if got.Status == 412 {
				return errors.New("someone else wrote first")
			}
			return err
		}, retry.WithMaxAttempts(5))
		tu.Is(t, err, httpx.ErrOutcomeUnknown)
		tu.Equal(t, "increments", version.Load(), 1)
	})
}

func TestAConflictThatWeCannotHaveCausedIsTheAnswer(t *testing.T) {
	type prelude struct {
		refusals int
		first    script
	}
	eachCase(t, map[string]int{"409": 409, "412": 412}, func(t *testing.T, status int) {
		eachInBubbles(t, map[string]prelude{
			"at once":              {},
			"after a refused dial": {refusals: 1},
			"after a 429":          {first: script{ht.Reply(429, "")}},
			"after a 307":          {first: script{ht.Reply(307, "", "Location", "/b")}},
		}, func(t *testing.T, p ht.Protocol, tt prelude) {
			for _, w := range safeWrites {
				s := ht.Piped(t, p, slices.Concat(tt.first, script{ht.Reply(status, "")})...)
				s.Refuse(tt.refusals)
				wantStatus(t, client(s.Transport), w.to(t, s), status)
				tu.Equal(t, "requests", s.Count(), len(tt.first)+1)
			}
		})
		t.Run("to a read", func(t *testing.T) {
			afterEachDoubt(t, script{ht.Reply(status, ""), ht.OK}, func(t *testing.T, c *http.Client, s *ht.Server) {
				wantStatus(t, c, request(within(t, time.Hour), "GET", s.URL, nil, "If-Match", `"1"`), status)
			})
		})
	})
}

func TestA409ThatWeMayHaveCausedIsWaitedOut(t *testing.T) {
	eachCase(t, safeWrites, func(t *testing.T, w safeWrite) {
		afterEachDoubt(t, script{ht.Reply(409, "in progress"), ht.OK}, func(t *testing.T, c *http.Client, s *ht.Server) {
			wantStatus(t, c, w.to(t, s), 200)
		})
	})
}

func TestADeleteThatFindsNothingLeft(t *testing.T) {
	remove := safeWrite{method: "DELETE"}
	eachCase(t, map[string]int{"404": 404, "410": 410}, func(t *testing.T, status int) {
		gone := script{ht.Reply(status, "")}
		t.Run("the client gets the status", func(t *testing.T) {
			afterEachDoubt(t, gone, func(t *testing.T, c *http.Client, s *ht.Server) { wantStatus(t, c, remove.to(t, s), status) })
		})
		t.Run("JSON marks it unknown", func(t *testing.T) {
			afterEachDoubt(t, gone, func(t *testing.T, c *http.Client, s *ht.Server) {
				wantUnknownStatus(t, callers["JSON"](c, remove.to(t, s)), status)
			})
		})
		eachInBubbles(t, map[string]int{"but not at once": 0, "nor after a refused dial": 1}, func(t *testing.T, p ht.Protocol, refusals int) {
			s := ht.Piped(t, p, gone...)
			s.Refuse(refusals)
			tu.IsNot(t, callers["JSON"](client(s.Transport), remove.to(t, s)), nil, httpx.ErrOutcomeUnknown)
		})
	})
}
