package readahead

import (
	"io"
	"slices"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/alarm"
)

// Max is the most of a body that can be peeked at or kept.
const Max = 64 << 10

// These are real time on any clock.
const (
	drainTime = 50 * time.Millisecond // for a body to end, so that its connection can be reused
	abortTime = 10 * time.Millisecond // for an aborted Read to return
)

// A Body is a response body that is read ahead of its reader, who still gets
// all of it.
type Body struct {
	buffer Buffer
	src    io.ReadCloser
	abort  func()
	began  time.Time

	// Guarded by the buffer's lock.
	pos  int
	hold hold
}

// New returns a Body that has read nothing yet. abort, which may be nil, makes
// a Read of src return.
func New(src io.ReadCloser, abort func()) *Body {
	b := &Body{src: src, abort: abort, began: time.Now()}
	b.buffer.Init(src, Max+1) // one more finds the end of a body of exactly Max
	return b
}

// Peek returns a copy of the first n bytes, or of those that come within d.
func (b *Body) Peek(n int, d time.Duration) []byte {
	b.buffer.Lock()
	defer b.buffer.Unlock()
	b.buffer.Fill(n, n)
	b.await(d)
	return slices.Clone(b.buffer.Bytes[:min(len(b.buffer.Bytes), n)])
}

// await waits up to d for the reading to stop. The buffer is locked.
func (b *Body) await(d time.Duration) {
	if !b.buffer.filling || d <= 0 {
		return
	}
	w := &wait{buffer: &b.buffer}
	defer alarm.After(clock.Real(), d, w, (*wait).expire).Stop()
	for b.buffer.filling && !w.expired {
		b.buffer.Changed.Wait()
	}
}

// A wait is one call of await.
type wait struct {
	buffer  *Buffer
	expired bool
}

func (w *wait) expire() {
	w.buffer.Lock()
	defer w.buffer.Unlock()
	w.expired = true
	w.buffer.Changed.Broadcast()
}

func (b *Body) Read(p []byte) (int, error) {
	buffer := &b.buffer
	buffer.Lock()
	b.takeOver()
	for b.pos == len(buffer.Bytes) && buffer.filling {
		buffer.Changed.Wait()
	}
	n, err := copy(p, buffer.Bytes[b.pos:]), buffer.Err
	b.pos += n
	pending := b.pos < len(buffer.Bytes)
	buffer.Unlock()
	switch {
	case n > 0 || pending:
		return n, nil
	case err != nil:
		return 0, err
	}
	return b.src.Read(p)
}

// Finish gives the reading the rest of its time to reach the end of a body that
// no one wants.
func (b *Body) Finish() {
	b.buffer.Lock()
	defer b.buffer.Unlock()
	b.await(drainTime - time.Since(b.began))
}

// Close first ends a Read that is in progress. net/http's bodies may be closed
// during one, but an inner layer's wrapper may not expect that.
func (b *Body) Close() error {
	b.buffer.Lock()
	if b.takeOver(); b.buffer.filling && b.abort != nil {
		b.abort()
		b.await(abortTime)
	}
	b.buffer.Unlock()
	return b.src.Close()
}
