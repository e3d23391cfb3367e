package soak

import (
	"context"
	"time"

	"github.com/retrykit/retrykit/clock"
)

// haste makes httpx's default 10 s of silence last only timeLimit.
const haste = 10 * time.Second / timeLimit

// A briskClock runs haste times as fast as the real one.
type briskClock struct{ began time.Time }

func (c briskClock) Now() time.Time { return c.began.Add(time.Since(c.began) * haste) }

func (briskClock) Sleep(ctx context.Context, d time.Duration) error {
	return clock.Real().Sleep(ctx, d/haste)
}

func (briskClock) AfterFunc(d time.Duration, f func()) clock.Timer {
	return briskTimer{time.AfterFunc(d/haste, f)}
}

func (briskClock) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, d/haste)
}

func (briskClock) TimeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline) * haste
	}
	return clock.Never
}

type briskTimer struct{ *time.Timer }

func (t briskTimer) Reset(d time.Duration) bool { return t.Timer.Reset(d / haste) }
