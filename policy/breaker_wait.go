package policy

import (
	"context"
	"time"

	"github.com/retrykit/retrykit/clock"
)

// await is Admit for an attempt that may wait while the breaker is not closed.
func (b *Breaker) await(ctx context.Context, a Attempt) (Ticket, error) {
	allowed := hold{a.Clock.Now(), b.patience}
	for {
		now := a.Clock.Now()
		ticket, refused := b.ask(now, true)
		if refused == nil {
			return ticket, nil
		}
		nap := allowed.left(now)
		if nap == 0 || refused.Left > nap || refused.Left >= a.Clock.TimeLeft(ctx) {
			return 0, &refused.OpenError
		}
		switch {
		case !refused.Forced:
			nap = min(nap, refused.lapses)
		case b.patience == clock.Never:
			nap = clock.Never
		}
		sleepUntil(ctx, refused.changed, a.Clock, nap)
		if b.State() == Closed {
			// Those that waited must not all reach the recovering server at one instant.
			spread := min(b.cooldown/10, allowed.left(a.Clock.Now()), a.Clock.TimeLeft(ctx)/2)
			_ = a.Clock.Sleep(ctx, time.Duration(a.Rand()*float64(spread)))
		}
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
	}
}

// sleepUntil waits for d, or until either context ends.
func sleepUntil(ctx, changed context.Context, c clock.Clock, d time.Duration) {
	ctx, wake := context.WithCancel(ctx)
	defer wake()
	defer context.AfterFunc(changed, wake)()
	if d == clock.Never { // a clock that skips sleeps would skip to the end of time
		<-ctx.Done()
		return
	}
	_ = c.Sleep(ctx, d)
}

// A signal wakes all who wait for it. It costs nothing while nobody does. Its
// owner's lock guards it.
type signal struct {
	ctx    context.Context
	cancel context.CancelFunc
}

// next returns a context that ends when the signal is next raised.
func (s *signal) next() context.Context {
	if s.ctx == nil {
		s.ctx, s.cancel = context.WithCancel(context.Background())
	}
	return s.ctx
}

func (s *signal) raise() {
	if s.ctx != nil {
		s.cancel()
		*s = signal{}
	}
}
