package servers

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// workers has the kind of request that each goroutine of a load makes.
var workers = slices.Repeat([]kind{get, put, oneShotPut, keyedPost, post, oneShotPost}, 3)

// A load is a steady stream of calls through a proxy to a backend.
type load struct {
	t        *testing.T
	backend  *backend
	finished atomic.Int64
	stop     func()
	calls    [][]loadCall // by worker
}

type loadCall struct {
	kind   kind
	path   string
	upload string // its digest
	status int
	reply  string
	err    error
}

func startLoad(t *testing.T, c *client, url string, b *backend) *load {
	l := &load{t: t, backend: b, calls: make([][]loadCall, len(workers))}
	stopped := make(chan struct{})
	var wg sync.WaitGroup
	l.stop = sync.OnceFunc(func() {
		close(stopped)
		wg.Wait()
	})
	t.Cleanup(l.stop)
	for w, k := range workers {
		wg.Go(func() {
			for n := 0; ; n++ {
				l.calls[w] = append(l.calls[w], makeCall(t, c, k, url, fmt.Sprintf("/%d/%d", w, n), noise(byte(n), 2000+w)))
				l.finished.Add(1)
				select {
				case <-stopped:
					return
				case <-time.After(time.Millisecond):
				}
			}
		})
	}
	return l
}

func makeCall(t *testing.T, c *client, k kind, url, path string, payload []byte) loadCall {
	if k == get {
		payload = nil
	}
	status, reply, err := c.fetch(k.request(t, url+path, payload))
	return loadCall{k, path, digest(payload), status, string(reply), err}
}

// progressed returns a function that reports whether n more calls have finished.
func (l *load) progressed(n int64) func() bool {
	goal := l.finished.Load() + n
	return func() bool { return l.finished.Load() >= goal }
}

// audit ends the load and checks every call against what the backend received.
// It returns how many calls of each kind ended with an unknown outcome.
func (l *load) audit() map[kind]int {
	l.t.Helper()
	l.stop()
	unknown := map[kind]int{}
	for _, c := range slices.Concat(l.calls...) {
		uploads := l.backend.received(c.path)
		var problem string
		switch {
		case slices.ContainsFunc(uploads, func(got string) bool { return got != c.upload }):
			problem = "was damaged"
		case !c.kind.safe() && len(uploads) > 1:
			problem = "was delivered twice"
		case !c.kind.safe() && endingOf(c.err) == outcomeUnknown:
			unknown[c.kind]++
		case c.err != nil || c.status != http.StatusOK || c.reply != c.upload:
			problem = "failed"
		}
		if problem != "" {
			l.t.Fatalf("%v %s %s: status %d, error %v, reply %q; sent %q, received %q",
				c.kind, c.path, problem, c.status, c.err, c.reply, c.upload, uploads)
		}
	}
	l.t.Logf("%d calls; unknown outcomes: %v", l.finished.Load(), unknown)
	return unknown
}
