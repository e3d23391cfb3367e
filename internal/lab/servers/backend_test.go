package servers

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// A backend is the application behind a proxy. It notes each upload that
// arrives complete, and replies with its digest.
type backend struct {
	*httptest.Server

	gate    sync.RWMutex // while locked, requests are noted but not answered
	waiting atomic.Int32 // at the gate

	mu      sync.Mutex
	uploads map[string][]string // digests, by path
}

func newBackend(t *testing.T) *backend {
	b := &backend{uploads: map[string][]string{}}
	b.Server = httptest.NewServer(b)
	t.Cleanup(b.Close)
	return b
}

func (b *backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	b.mu.Lock()
	b.uploads[r.URL.Path] = append(b.uploads[r.URL.Path], digest(body))
	b.mu.Unlock()

	b.waiting.Add(1)
	b.gate.RLock()
	defer b.gate.RUnlock()
	b.waiting.Add(-1)
	_, _ = io.WriteString(w, digest(body)) // the proxy may be gone
}

// received returns the digests of the uploads to path.
func (b *backend) received(path string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.uploads[path])
}

// holding keeps back every answer while f runs.
func (b *backend) holding(f func()) {
	b.gate.Lock()
	defer b.gate.Unlock()
	f()
}
