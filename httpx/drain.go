package httpx

import (
	"io"
	"slices"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/alarm"
)

// A discarded body is read within these limits, so that its connection can be
// reused. The time runs alongside the backoff, and is real time on any clock.
const (
	drainBytes = 64 << 10
	drainTime  = 50 * time.Millisecond
)

// An earlyBody is a response body that is being read ahead of its reader, who
// still gets all of it.
type earlyBody struct {
	spool
	began time.Time
	pos   int
}

// readAhead starts to read the first n bytes of the response's body, if it has one.
func (a *attempt) readAhead(n int) *earlyBody {
	if a.bodiless() {
		return nil
	}
	b, ok := a.body.(*earlyBody)
	if !ok {
		b = newEarlyBody(a.body)
		a.body = b
	}
	return b.start(n)
}

func newEarlyBody(body io.ReadCloser) *earlyBody {
	b := &earlyBody{began: time.Now()}
	b.init(body, max(drainBytes, maxErrorBody, peekBytes))
	return b
}

func (b *earlyBody) start(n int) *earlyBody {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fill(n, n)
	return b
}

// discard releases an attempt, or nil, whose response no one will read. It
// gives any read-ahead the rest of its time to finish.
func (a *attempt) discard() {
	if a == nil {
		return
	}
	if b, ok := a.body.(*earlyBody); ok && a.Err() == nil {
		b.await(drainTime - time.Since(b.began))
	}
	a.release() // first: an HTTP/2 Close would wait for the upload
	_ = a.Close()
}

// await waits up to d for the read-ahead to finish.
func (b *earlyBody) await(d time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.filling || d <= 0 {
		return
	}
	w := &wait{body: b}
	defer alarm.After(clock.Real(), d, w, (*wait).expire).Stop()
	for b.filling && !w.expired {
		b.changed.Wait()
	}
}

// A wait is one call of await.
type wait struct {
	body    *earlyBody
	expired bool
}

func (w *wait) expire() {
	w.body.mu.Lock()
	defer w.body.mu.Unlock()
	w.expired = true
	w.body.changed.Broadcast()
}

// interrupt ends the read-ahead with cancel, and gives its Read a moment to
// return. net/http's bodies may be closed during a Read, but an inner layer's
// wrapper may not expect that.
func (b *earlyBody) interrupt(cancel func()) {
	const moment = 10 * time.Millisecond
	b.start(0)
	cancel()
	b.await(moment)
}

// peek returns a copy of the first n bytes, or of those that come within d.
func (b *earlyBody) peek(n int, d time.Duration) []byte {
	b.await(d)
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.buf[:min(len(b.buf), n)])
}

func (b *earlyBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	b.want = 0 // the reader takes over
	for b.pos == len(b.buf) && b.filling {
		b.changed.Wait()
	}
	n, err := copy(p, b.buf[b.pos:]), b.err
	b.pos += n
	pending := b.pos < len(b.buf)
	b.mu.Unlock()
	switch {
	case n > 0 || pending:
		return n, nil
	case err != nil:
		return 0, err
	}
	return b.src.Read(p)
}

func (b *earlyBody) Close() error { return b.src.Close() }
