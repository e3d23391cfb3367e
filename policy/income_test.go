package policy

import (
	"testing"
	"time"

	"github.com/retrykit/retrykit/internal/testutil"
)

// A feed gives an income one result every 5 ms.
type feed struct {
	income
	now time.Time
}

func newFeed() *feed {
	f := &feed{income: income{perSuccess: 0.125}, now: time.Unix(1e9, 0)}
	f.give(100, First, Success, 20, false)
	return f
}

// give reports n attempts that each took the given milliseconds, and returns
// what the last one earned.
func (f *feed) give(n int, kind Kind, o Outcome, millis time.Duration, backlog bool) (tokens float64) {
	for range n {
		f.now = f.now.Add(5 * time.Millisecond)
		began := Ticket(f.now.Add(-millis * time.Millisecond).UnixNano())
		tokens = f.earn(kind, o, began, f.now, backlog)
	}
	return tokens
}

func (f *feed) retry() float64 { return f.give(1, Retry, Success, 20, true) }

func TestABacklogSpeedsUpOnceTheServerIsBack(t *testing.T) {
	f := newFeed()
	f.give(1, Retry, Failure, 20, true)
	testutil.Equal(t, "after a failure", []float64{f.retry(), f.retry(), f.retry()}, []float64{1.125, 1.125, 1.375})
	testutil.Equal(t, "a slow round trip", f.give(1, Retry, Success, 5000, true), 9.125)
	testutil.Equal(t, "with no backlog", f.give(1, Retry, Success, 20, false), 1.125)
	f.give(1, Retry, Throttled, 20, true)
	testutil.Equal(t, "after a 429", f.give(50, Retry, Success, 20, true), 1.125)
}

func TestABacklogWaitsForAQueueToDrain(t *testing.T) {
	f := newFeed()
	for _, tt := range []struct {
		millis time.Duration
		want   float64
	}{{45, 1.125}, {200, 0}, {45, 0}, {20, 1.375}} {
		f.give(40, First, Success, tt.millis, true)
		testutil.Equal(t, "a retry's tokens", f.retry(), tt.want)
	}
}

func TestLatencyThatRisesForGoodBecomesUsual(t *testing.T) {
	f := newFeed()
	testutil.Equal(t, "after 1 s", f.give(200, First, Success, 200, true), 0)
	testutil.Equal(t, "after 1.5 s", f.give(100, First, Success, 200, true), 0.125)
}

func TestLatencyOfOurOwnMakingDoesNot(t *testing.T) {
	f := newFeed()
	f.give(100, Retry, Success, 20, true)
	testutil.Equal(t, "after 3 s", f.give(600, First, Success, 200, true), 0)
}

func TestNorDoesThatOfADrainingQueue(t *testing.T) {
	f := newFeed()
	for millis := time.Duration(500); millis > 200; millis -= 10 {
		testutil.Equal(t, "tokens", f.give(20, First, Success, millis, true), 0)
	}
}

func TestCongestionIsForgottenWithoutNewCalls(t *testing.T) {
	f := newFeed()
	f.give(40, First, Success, 200, true)
	f.now = f.now.Add(2 * time.Second)
	testutil.Equal(t, "a retry's tokens", f.retry(), 1.375)
}
