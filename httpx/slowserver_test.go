package httpx_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	ht "github.com/retrykit/retrykit/httpx/httpxtest"
	tu "github.com/retrykit/retrykit/internal/testutil"
)

func TestASlowPutDoesNotOverwriteALaterOne(t *testing.T) {
	eachWiring(t, func(t *testing.T, w wiring) {
		var stored atomic.Pointer[string]
		storeAfter := func(d time.Duration) http.HandlerFunc {
			return func(_ http.ResponseWriter, r *http.Request) {
				data, _ := io.ReadAll(r.Body)
				time.Sleep(d) // whether or not the client waits
				stored.Store(new(string(data)))
			}
		}
		s := ht.Piped(t, w.protocol, storeAfter(15*sec), storeAfter(0))
		c := w.client(s)
		for _, version := range []string{"v1", "v2"} {
			want(t, c, request(unhurried(t), "PUT", s.URL, strings.NewReader(version)), answer{200, 1, ""})
		}
		time.Sleep(time.Minute)
		tu.Equal(t, "stored", *stored.Load(), "v2")
		tu.Equal(t, "requests", s.Count(), 2)
	})
}

func TestLongPollsAreNotDoubled(t *testing.T) {
	eachWiring(t, func(t *testing.T, w wiring) {
		var polling atomic.Bool
		s := ht.Piped(t, w.protocol, func(w http.ResponseWriter, r *http.Request) {
			if polling.Swap(true) {
				w.WriteHeader(http.StatusConflict)
				return
			}
			time.Sleep(50 * sec)
			polling.Store(false)
			ht.OK(w, r)
		})
		c := w.client(s)
		for i := 0; i < 30 && !t.Failed(); i++ {
			wantOKWithin(unhurried(t), t, c, s.URL, 50*sec)
		}
		tu.Between(t, "requests", s.Count(), 1, 33)
	})
}

func TestASlowAnswerPutsOffTheRaceForAnHour(t *testing.T) {
	for name, tt := range map[string]struct {
		method, host string // of the slow request
		idle, raced  time.Duration
	}{
		"at once":           {"GET", "a.test", 0, 50 * sec},
		"within the hour":   {"GET", "a.test", 55 * time.Minute, 50 * sec},
		"after the hour":    {"GET", "a.test", 61 * time.Minute, 10 * sec},
		"not at other host": {"GET", "b.test", 0, 10 * sec},
		"not after a write": {"PUT", "a.test", 0, 10 * sec},
	} {
		t.Run(name, func(t *testing.T) {
			eachWiring(t, func(t *testing.T, w wiring) {
				c := w.client(ht.Piped(t, w.protocol, byPath(map[string]http.HandlerFunc{
					"/slow": ht.Late(40*sec, ht.OK), "/stuck": firstThen(1, ht.Hang, ht.OK),
				})))
				tu.Equal(t, "the slow request succeeded", callOK(unhurried(t), c, tt.method, "http://"+tt.host+"/slow"), true)
				time.Sleep(tt.idle)
				want(t, c, get(t, "http://a.test/quick"), answer{200, 1, "ok"}) // it does not erase the memory
				start := time.Now()
				want(t, c, request(unhurried(t), "GET", "http://a.test/stuck", nil), answer{200, 2, "ok"})
				tu.Between(t, "elapsed", time.Since(start), tt.raced, tt.raced+sec)
			})
		})
	}
}

func TestTheLoserOfARaceIsCancelled(t *testing.T) {
	for _, name := range []string{"the original", "the copy", "a silent body", "its replacement"} {
		t.Run(name, func(t *testing.T) {
			eachWiring(t, func(t *testing.T, w wiring) {
				var hanging atomic.Int32
				hang := func(w http.ResponseWriter, r *http.Request) {
					hanging.Add(1)
					defer hanging.Add(-1)
					ht.Hang(w, r)
				}
				s := ht.Piped(t, w.protocol, map[string]script{
					"the original":    {hang, ht.OK},
					"the copy":        {ht.Late(15*sec, ht.OK), hang},
					"a silent body":   {ht.CutAfter(5000, v1, hang), v1},
					"its replacement": {pausing(original, 2, 15*sec, "ETag", `"1"`), hang},
				}[name]...)
				wantOKWithin(unhurried(t), t, w.client(s), s.URL, 15*sec)
				synctest.Wait()
				tu.Between(t, "requests", s.Count(), 2, 3)
				tu.Equal(t, "requests still open", hanging.Load(), 0)
			})
		})
	}
}

func TestCopiesDrawOnTheBudget(t *testing.T) {
	const calls, patience = 200, time.Minute
	race := func(t *testing.T, w wiring, then http.HandlerFunc) (succeeded, extra int) {
		s := ht.Piped(t, w.protocol, ht.OK, firstThen(calls, ht.Hang, then))
		c := w.client(s)
		wantOKWithin(t.Context(), t, c, s.URL, 0)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		return getAtOnce(ctx, c, s.URL, calls), s.Count() - 1 - calls
	}
	t.Run("they queue for it, and earn", func(t *testing.T) {
		eachWiring(t, func(t *testing.T, w wiring) {
			succeeded, _ := race(t, w, ht.OK)
			tu.Equal(t, "calls that succeeded", succeeded, calls)
		})
	})
	t.Run("a hung host gets few", func(t *testing.T) {
		eachWiring(t, func(t *testing.T, w wiring) {
			_, extra := race(t, w, ht.Hang)
			tu.Between(t, "extra requests", extra, 1, 15+int(patience/sec))
		})
	})
}
