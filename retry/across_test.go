package retry_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// visit makes one call in which the given members fail with err. It returns the
// members that were tried, in one string, and how long the call took.
func visit(pool *policy.Pool[string], failure error, down ...string) (tried string, took time.Duration, err error) {
	began := time.Now()
	_, err = retry.Across(context.Background(), pool, func(_ context.Context, member string) (int, error) {
		if tried += member; slices.Contains(down, member) {
			return 0, failure
		}
		return 1, nil
	}, retry.WithBackoff(backoff.Constant(time.Millisecond)))
	return tried, time.Since(began), err
}

func TestAcrossRetriesElsewhereAtOnce(t *testing.T) {
	boom := testutil.ErrBoom
	for name, c := range map[string]struct {
		members, down []string
		failure       error
		tried         string
		waits         time.Duration
		err           error
	}{
		"to the first that works":   {[]string{"a", "b", "c"}, []string{"a", "b"}, boom, "abc", 0, nil},
		"whatever the hint":         {[]string{"a", "b"}, []string{"a"}, retry.After(boom, time.Hour), "ab", 0, nil},
		"and backs off after all":   {[]string{"a", "b"}, []string{"a", "b"}, boom, "abab", 2, retry.ErrExhausted},
		"but not with one member":   {[]string{"a"}, []string{"a"}, boom, "aaaa", 3, retry.ErrExhausted},
		"and not a permanent error": {[]string{"a", "b"}, []string{"a"}, retry.Permanent(boom), "a", 0, boom},
		"and says that it is empty": {nil, nil, boom, "", 0, policy.ErrNoMembers},
	} {
		synctest.Test(t, func(t *testing.T) {
			tried, took, err := visit(policy.NewPool(c.members, policy.InOrder()), c.failure, c.down...)
			testutil.Equal(t, name, tried, c.tried)
			testutil.Equal(t, name, took, c.waits*time.Millisecond)
			testutil.Is(t, err, c.err)
		})
	}
}

func TestAcrossBacksOffBeforeAMemberThatIsSetAside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := policy.NewPool([]string{"a", "b"}, policy.InOrder())
		_, _, _ = visit(pool, testutil.ErrBoom, "a")
		tried, took, err := visit(pool, testutil.ErrBoom, "b")
		testutil.Is(t, err, nil)
		testutil.Equal(t, "tried", tried, "ba")
		testutil.Equal(t, "took", took, time.Millisecond)
	})
}

func TestAcrossLeavesProbesToFirstAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := policy.NewPool([]string{"b", "c", "d", "e"}, policy.InOrder())
		_, _, _ = visit(pool, testutil.ErrBoom, "b")
		pool.Set([]string{"a", "b", "c", "d", "e"})
		time.Sleep(time.Second)
		retried, _, _ := visit(pool, testutil.ErrBoom, "a", "b")
		probed, _, _ := visit(pool, testutil.ErrBoom, "a", "b")
		testutil.Equal(t, "tried", []string{retried, probed}, []string{"ac", "bc"})
	})
}

func TestAcrossPassesOverAMemberThatRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := policy.NewPool([]string{"a", "b"}, policy.InOrder(), policy.WithMemberPolicies(func() []policy.Policy {
			return []policy.Policy{policy.NewBreaker(policy.WithFailures(1), policy.WithCooldown(time.Minute))}
		}))
		var got []string
		for _, down := range []string{"a", "", "b", ""} {
			tried, _, err := visit(pool, testutil.ErrBoom, down)
			if got = append(got, tried); len(got) > 2 {
				testutil.Is(t, err, policy.ErrOpen)
			}
			time.Sleep(15 * time.Second)
		}
		tried, _, _ := visit(pool, nil)
		testutil.Equal(t, "tried", append(got, tried), []string{"ab", "b", "b", "", "a"})
	})
}

func TestAcrossSharesOneBudget(t *testing.T) {
	members := []string{"a", "b", "c", "d", "e"}
	for want, opt := range map[int]policy.PoolOption{
		22: policy.WithPoolPolicies(policy.NewBudget(policy.WithTokens(2), policy.WithTokenWait(0))),
		80: policy.WithPoolPolicies(),
	} {
		synctest.Test(t, func(t *testing.T) {
			pool, attempts := policy.NewPool(members, opt), 0
			for range 20 {
				tried, _, _ := visit(pool, testutil.ErrBoom, members...)
				attempts += len(tried)
			}
			testutil.Equal(t, "attempts", attempts, want)
		})
	}
}

func TestAcrossRejectsBadInput(t *testing.T) {
	_, _, err := visit(nil, nil)
	testutil.Is(t, err, retry.ErrInvalidOption)
	_, err = retry.Across(t.Context(), policy.NewPool([]int{1}), func(context.Context, int) (int, error) { return 0, nil }, retry.WithMaxAttempts(-1))
	testutil.Is(t, err, retry.ErrInvalidOption)
	_, _, err = visit(new(policy.Pool[string]), nil)
	testutil.Is(t, err, policy.ErrNoMembers)
}

func TestAcrossWhileMembersAreReplaced(t *testing.T) {
	pool := policy.NewPool([]string{"a"})
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for i := range 500 {
				pool.Set([]string{"a", "b", "c", "d", "e"}[i%4:])
				_, _, err := visit(pool, nil)
				testutil.Is(t, err, nil)
			}
		})
	}
	all.Wait()
	testutil.Panic(func() {
		_, _ = retry.Across(t.Context(), pool, func(context.Context, string) (int, error) { panic("in the operation") })
	})
	for _, m := range pool.Members() {
		testutil.Equal(t, "in flight", m.InFlight, 0)
	}
}

func TestAHintStandsIfTheOtherMemberRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		built := 0
		pool := policy.NewPool([]string{"a", "b"}, policy.InOrder(), policy.WithMemberPolicies(func() []policy.Policy {
			breaker := policy.NewBreaker()
			if built++; built == 2 {
				breaker.ForceOpen()
			}
			return []policy.Policy{breaker}
		}))
		tried, took, _ := visit(pool, retry.After(boom, 5*sec), "a")
		testutil.Equal(t, "tried", tried, "aaaa")
		testutil.Between(t, "three waits", took, 15*sec, 18*sec)
	})
}
