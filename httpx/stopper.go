package httpx

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/retrykit/retrykit/httpx/internal/wire"
)

// A stopper lets another goroutine end a download's Read, whether that is
// waiting on a piece or on the fetching of the next.
type stopper struct {
	mu     sync.Mutex
	why    error
	body   io.Closer
	wire   *wire.Body
	cancel context.CancelFunc // of the latest mend
}

// watch records the current piece.
func (s *stopper) watch(body io.Closer, w *wire.Body) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.body, s.wire = body, w; s.why != nil {
		w.Abort()
	}
}

// context returns the context for a mend.
func (s *stopper) context(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cancel = cancel; s.why != nil {
		cancel()
	}
	return ctx, cancel
}

func (s *stopper) reason() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.why
}

// note records why the download ends, ends any mend, and returns the piece.
func (s *stopper) note(why error) (io.Closer, *wire.Body) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.why = cmp.Or(s.why, why); s.cancel != nil {
		s.cancel()
	}
	return s.body, s.wire
}

func (s *stopper) stop(why error) {
	_, w := s.note(why)
	w.Abort()
}

func (s *stopper) close() error {
	body, _ := s.note(http.ErrBodyReadAfterClose)
	return body.Close()
}
