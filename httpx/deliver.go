package httpx

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/retrykit/retrykit/httpx/internal/silence"
	"github.com/retrykit/retrykit/httpx/internal/wire"
)

// deliver returns the attempt's response, for the caller to keep.
func (c *call) deliver(a *attempt) *http.Response {
	resp := a.answer.resp
	c.cookies.passOn(resp)
	// The caller may use this request's context again, so it cannot be the attempt's.
	ctx := c.req.Context()
	if s := (stamp{a.ctx.stamp.number, c.ledger.inDoubt() && isRedirect(resp), c.vouched && isRedirect(resp)}); resp.Request != c.req || s.needed(ctx) {
		resp.Request = resp.Request.WithContext(s.onto(ctx))
	}

	if a.whole != nil {
		resp.Body = wholeBody{bytes.NewBuffer(a.whole)}
	} else if a.answer.wire.Absent() {
		a.answer.wire.Release()
	} else if d := c.newDownload(a); d != nil {
		resp.Body = d
	} else if resp.Body = a.answer.body(); c.cfg.idle > 0 || c.ledger.fragile(&c.plan) || c.conditional || c.req.Method == http.MethodDelete {
		resp.Body = c.newGuardedBody(&a.answer, &a.watch)
	}
	return resp
}

// A guardedBody is a body that cannot be fetched again. It keeps the idle timeout,
// and a write whose reply is cut has an unknown outcome, like one with no reply.
type guardedBody struct {
	call    *call
	closer  io.Closer
	wire    *wire.Body
	watch   *silence.Watch
	reader  silence.Reader
	applied bool // the response says that a write was
	idled   bool // guarded by watch
}

func (c *call) newGuardedBody(a *answer, watch *silence.Watch) *guardedBody {
	b := &guardedBody{call: c, watch: watch, closer: a.body(), wire: a.wire, applied: c.class != wire.Read && a.resp.StatusCode/100 == 2}
	b.watch.Init(&c.transport.timers, c.loop.Clock(), b, c.cfg.idle)
	b.reader = silence.Reader{Watch: b.watch, Body: a.body(), Chunked: a.wire.Chunked()}
	return b
}

func (b *guardedBody) Silent(time.Duration) time.Duration {
	b.idled = true
	b.wire.Suspect()
	b.wire.Abort()
	return 0
}

func (b *guardedBody) Read(p []byte) (int, error) {
	n, err := b.reader.Read(p)
	if err == nil {
		return n, nil
	}
	if b.watch.Stop(); b.idled {
		err = idleError(b.call.cfg.idle)
	}
	if err == io.EOF {
		return n, err
	}
	if b.applied { // but a caller who sees only this error does not know
		b.call.ledger.record(uncertain)
		b.call.noteDoubt(nil)
	}
	return n, b.call.ledger.guard(&b.call.plan, err)
}

func (b *guardedBody) Close() error {
	b.watch.Stop()
	return b.closer.Close()
}
