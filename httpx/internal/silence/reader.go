package silence

import (
	"io"

	"github.com/retrykit/retrykit/internal/latency"
)

// The bounds of one read of a chunked body. The smaller serves a link of 500
// bytes a second.
const minRead, maxRead = 256, 32 << 10

// A Reader times each Read of a body on a Watch. The time between Reads is the
// caller's, and does not count.
type Reader struct {
	Watch *Watch
	Body  io.Reader

	// Chunked says that Body is HTTP/1's chunked coding. Its Read fills the
	// buffer from a long chunk before it returns, which hides progress, so
	// reads are kept as short as the body's pace requires.
	Chunked bool
	size    int
}

func (r *Reader) Read(p []byte) (int, error) {
	w := r.Watch
	if !w.On() {
		return r.Body.Read(p)
	}
	if r.Chunked {
		r.size = max(r.size, minRead)
		p = p[:min(len(p), r.size)]
	}
	w.Begin()
	n, err := r.Body.Read(p)
	w.Pause()
	if r.Chunked && n == r.size {
		switch took := latency.Now(w.clock).Sub(w.since); {
		case took > w.first/4:
			r.size /= 2
		case took < w.first/8:
			r.size = min(2*n, maxRead)
		}
	}
	return n, err
}
