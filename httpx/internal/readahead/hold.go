package readahead

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/alarm"
)

const (
	slots = 32 // so that an outage with a large error page holds few connections open

	// slowBody is how long a held body has to end before it needs a slot.
	slowBody = time.Second
)

var errNotKept = fmt.Errorf("%w: too many failed responses were waiting to keep the rest of this one", io.ErrUnexpectedEOF)

// Slots counts the held bodies that keep their connections. The zero value is
// ready to use.
type Slots struct{ taken atomic.Int32 }

// A hold is the state of a Body that is kept in case it is wanted.
type hold struct {
	slots *Slots // nil unless it is held
	timer alarm.Timer[Body]
	slot  bool
}

// Hold reads the body, so that its connection comes free while it waits to be
// wanted. One that is too long or too slow for that keeps its connection only
// if there is a slot; otherwise it ends, in an error, after what was read.
func (b *Body) Hold(slots *Slots) {
	b.buffer.Lock()
	defer b.buffer.Unlock()
	if b.hold.slots != nil || b.buffer.Err != nil {
		return
	}
	b.hold = hold{slots: slots, timer: alarm.After(clock.Real(), slowBody, b, (*Body).overdue)}
	b.buffer.filled = b.settle
	b.buffer.Fill(Max+1, Max+1)
}

func (b *Body) overdue() {
	b.buffer.Lock()
	defer b.buffer.Unlock()
	b.settle()
}

// settle takes a slot for a held body that has not ended, or cuts it.
func (b *Body) settle() {
	switch h := &b.hold; {
	case h.slots == nil:
	case b.buffer.Err != nil:
		b.takeOver()
	case h.slot:
	case h.slots.taken.Add(1) <= slots:
		h.slot = true
	default:
		h.slots.taken.Add(-1)
		b.buffer.Err = errNotKept
		b.abort()
	}
}

// takeOver stops the reading ahead, and ends any hold.
func (b *Body) takeOver() {
	if b.buffer.want = 0; b.hold.slots == nil {
		return
	}
	if b.hold.timer.Stop(); b.hold.slot {
		b.hold.slots.taken.Add(-1)
	}
	b.hold = hold{}
}
