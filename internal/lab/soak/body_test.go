package soak

import (
	"bytes"
	"io"
	"io/fs"
	"sync/atomic"
)

// intact reports whether a reader gave exactly want, or a beginning of want
// and then an error.
func intact(got []byte, err error, want []byte) bool {
	return bytes.HasPrefix(want, got) && (err != nil || len(got) == len(want))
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
