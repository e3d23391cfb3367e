package policy

import (
	"context"
	"time"
)

// holds are the longest waits of a call's first, second and later retries. With
// the default backoff they put a call's fourth attempt about 10 s after its
// first, which outlasts a restart, and they end a doomed call within 16 s.
var holds = [...]time.Duration{2 * time.Second, 3 * time.Second, 8 * time.Second}

// holdJitter is the most by which a hold is shortened, so that calls do not
// return together. At a half, a fleet behind a server with little to spare runs
// out of time for over a third of its backlog.
const holdJitter = 0.25

// patience decides how long a retry may wait in a [Budget].
type patience struct {
	wait    time.Duration // for a retry that is not stretched
	stretch bool          // the caller chose no wait
}

// stretches reports whether a may be held while the host is failing.
func (p patience) stretches(a Attempt) bool { return p.stretch && a.Flexible }

// limit returns the longest that a may wait, if the host's answers usually
// take the given time. spare says that the bucket has a token.
func (p patience) limit(ctx context.Context, a Attempt, usual time.Duration, spare bool) time.Duration {
	// Stop short of the deadline, so that the call ends with its last failure
	// and not with the context's error.
	left := a.Clock.TimeLeft(ctx)
	if !p.stretches(a) {
		return min(p.wait, left/10*9)
	}
	hold := holds[min(max(a.Number-2, 0), len(holds)-1)]
	hold -= time.Duration(min(max(1-a.Rand(), 0), 1) * holdJitter * float64(hold))
	// Under a deadline, an early retry leaves time for those after it, and so does
	// any retry of a new client, which cannot know how long a success takes. With no
	// token to go on, though, its place in the queue is its best chance.
	if spare && (a.Number-2 < len(holds)-1 || usual == 0) {
		hold = min(hold, left/2)
	}
	// A refused connection is quick, and says nothing of the room a success needs.
	return min(hold, left/10*9, left-3*max(a.Previous, usual))
}
