package httpx

import (
	"io"
	"slices"
	"sync"
)

// A spool holds the first bytes of a stream. It reads them on a goroutine of
// its own, so that whoever waits for them can stop waiting. That goroutine
// ends when it has read what was asked, or when the stream is closed.
type spool struct {
	src  io.ReadCloser
	most int // the longest that buf will be asked to be

	mu      sync.Mutex
	changed sync.Cond
	buf     []byte
	err     error // from src, after buf
	want    int   // read until buf is this long
	limit   int   // but never make it longer than this
	filling bool
}

func (s *spool) init(src io.ReadCloser, most int) { s.src, s.most, s.changed.L = src, most, &s.mu }

// fill asks for buf to reach want bytes, and no more than limit. s.mu is held.
func (s *spool) fill(want, limit int) {
	s.want, s.limit = want, limit
	if !s.filling && s.short() {
		s.filling = true
		go s.run()
	}
}

func (s *spool) short() bool { return s.err == nil && len(s.buf) < s.want }

func (s *spool) run() {
	const minStep, maxStep = 1 << 10, 64 << 10 // beyond that, Grow's own steps are ample
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.short() {
		held := len(s.buf)
		if held == cap(s.buf) {
			s.buf = slices.Grow(s.buf, min(max(8*held, minStep), maxStep, s.most-held))
		}
		free := s.buf[held:min(cap(s.buf), s.limit)] // no one else touches it
		s.mu.Unlock()
		n, err := s.src.Read(free)
		s.mu.Lock()
		s.buf, s.err = s.buf[:held+n], err
		s.changed.Broadcast()
	}
	s.filling = false
	s.changed.Broadcast()
}
