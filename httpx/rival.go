package httpx

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/httpx/internal/wire"
	"github.com/retrykit/retrykit/retry"
)

// rivalAgain is how often a silent body looks whether its rival has given up.
const rivalAgain = time.Minute

// A rival is a mend that races a silent piece.
type rival struct {
	mend
	cancel   context.CancelFunc
	done     chan struct{}
	panicked any
	spent    atomic.Bool // it ran out of attempts, so another may do better
}

// startRival runs m, and aborts the silent piece if that brings new bytes.
func startRival(ctx context.Context, cancel context.CancelFunc, m mend, silent *wire.Body) *rival {
	r := &rival{mend: m, cancel: cancel, done: make(chan struct{})}
	r.err = errNothingNew // stands if an observer or a policy does not return
	go func() {
		defer close(r.done)
		defer cancel()
		defer func() {
			if r.panicked = recover(); r.panicked != nil {
				silent.Abort()
			}
		}()
		if m.run(ctx); m.piece != nil && len(m.piece.ahead) > 0 {
			r.mend = m
			silent.Abort()
		} else if m.piece != nil {
			_ = m.piece.body.Close()
		}
		r.spent.Store(errors.Is(m.err, retry.ErrExhausted))
	}()
	return r
}

var errNothingNew = errors.New("the replacement brought no new bytes")

// wait waits for the rival to end, and repeats its panic.
func (r *rival) wait() {
	if <-r.done; r.panicked != nil {
		panic(r.panicked)
	}
}
