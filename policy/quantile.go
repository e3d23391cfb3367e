package policy

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retrykit/retrykit/clock"
	"github.com/retrykit/retrykit/internal/latency"
)

// A Quantile learns how long to wait before hedging. It refuses nothing, and
// follows the latency that a given share of attempts stay within:
//
//	retry.Hedge(ctx, q.Delay(), op, retry.WithPolicy(q))
//
// At 0.95, about one call in 20 gets a copy, however fast the server is today.
// An attempt that loses to its copy counts as slow, so hedging does not pull
// the delay down.
type Quantile struct {
	sampler latency.Sampler
	delay   atomic.Int64

	mu       sync.Mutex
	estimate latency.Quantile
}

// NewQuantile returns a Quantile for the share q, such as 0.95.
func NewQuantile(q float64) *Quantile {
	require(q > 0 && q < 1, "NewQuantile", "must be above 0 and below 1")
	return &Quantile{estimate: latency.NewQuantile(q)}
}

// Delay returns the latency at the quantile. It is [clock.Never] until 20
// answers have been timed; at most one attempt in 2 ms is.
func (q *Quantile) Delay() time.Duration {
	if d := q.delay.Load(); d > 0 {
		return time.Duration(d)
	}
	return clock.Never
}

// Admit implements [Policy]. The ticket is 0 unless the attempt is a sample. A
// copy never is: it is cancelled early whenever the original answers.
func (q *Quantile) Admit(_ context.Context, a Attempt) (Ticket, error) {
	if a.Kind == Hedge {
		return 0, nil
	}
	return Ticket(q.sampler.Pick(a.Clock)), nil
}

// Report implements [Policy].
func (q *Quantile) Report(_ context.Context, _ Attempt, t Ticket, r Result) {
	if t == 0 || r.Outcome == NotRun {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if r.Outcome.Healthy() {
		q.estimate.Add(r.Took)
	} else {
		q.estimate.AddAtLeast(r.Took)
	}
	q.delay.Store(int64(q.estimate.Value()))
}
