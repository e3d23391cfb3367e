package soak

import (
	"bytes"
	"io"
	"io/fs"
	"sync/atomic"
)

// verify reads r to its end. It is intact if it gave exactly want, or a
// beginning of want and then an error.
func verify(r io.Reader, want []byte) (intact bool, err error) {
	got, err := io.ReadAll(r)
	return bytes.HasPrefix(want, got) && (err != nil || len(got) == len(want)), err
}

// A stream is a request body that behaves like a socket: it gives a little at
// a time, cannot be rewound, and fails once it is closed.
type stream struct {
	rest   []byte
	closed atomic.Bool
	id     int
	ledger *ledger
}

func newStream(c call, l *ledger) *stream {
	l.update(c.id, func(e *entry) { e.openBodies++ })
	return &stream{rest: c.upload, id: c.id, ledger: l}
}

func (s *stream) Read(p []byte) (int, error) {
	const packet = 5000
	switch {
	case s.closed.Load():
		return 0, fs.ErrClosed
	case len(s.rest) == 0:
		return 0, io.EOF
	}
	n := copy(p, s.rest[:min(len(s.rest), packet)])
	s.rest = s.rest[n:]
	return n, nil
}

func (s *stream) Close() error {
	if !s.closed.Swap(true) {
		s.ledger.update(s.id, func(e *entry) { e.openBodies-- })
	}
	return nil
}
