package testutil

import (
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/retrykit/retrykit/clock"
)

// hoarder is the real clock, but keeps every timer's function, as the runtime
// may until a stopped timer would have been due.
type hoarder struct {
	clock.Clock
	mu   sync.Mutex
	kept []func()
}

func (h *hoarder) AfterFunc(d time.Duration, f func()) clock.Timer {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kept = append(h.kept, f)
	return h.Clock.AfterFunc(d, f)
}

// CheckFreed fails if a timer that use sets on the clock keeps data alive afterwards.
func CheckFreed(t T, use func(c clock.Clock, data []byte)) {
	t.Helper()
	h, data := &hoarder{Clock: clock.Real()}, make([]byte, 1<<20)
	watched := weak.Make(&data[0])
	use(h, data)
	runtime.GC()
	Equal(t, "a timer was set", len(h.kept) > 0, true)
	Equal(t, "the data was freed", watched.Value() == nil, true)
	runtime.KeepAlive(h)
}
