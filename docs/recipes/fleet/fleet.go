// Package fleet shares a rate limit and a pause between processes, through Redis.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/retrykit/retrykit/policy"
	"github.com/retrykit/retrykit/retry"
)

// ErrNoTurn is the reason when a call cannot wait for its turn.
var ErrNoTurn = errors.New("the fleet's next turn is too far off")

// maxWait bounds a pause, and the queue for turns.
const maxWait = time.Minute

// The time left on each key is the state: until the next free turn, and until
// the pause ends. So the only clock is that of Redis, and nothing is left behind.
var (
	// takeTurn returns the wait for a turn, and books it if that is short
	// enough. A caller that has waited for its turn needs another only if a
	// pause has begun. ARGV: the interval, the longest wait, whether it waited.
	takeTurn = redis.NewScript(`
		local pause = math.max(redis.call('PTTL', KEYS[2]), 0)
		if ARGV[3] == '1' and pause == 0 then return 0 end
		local wait = math.max(redis.call('PTTL', KEYS[1]), pause)
		if wait <= tonumber(ARGV[2]) then redis.call('SET', KEYS[1], '', 'PX', wait + ARGV[1]) end
		return wait`)

	// extendPause never shortens a pause. ARGV: its length.
	extendPause = redis.NewScript(`
		if redis.call('PTTL', KEYS[2]) < tonumber(ARGV[1]) then redis.call('SET', KEYS[2], '', 'PX', ARGV[1]) end
		return 0`)
)

// A Config describes a [Limit].
type Config struct {
	Name     string        // limits with the same name and Redis are one limit
	Interval time.Duration // between attempts across the fleet, rounded up to a millisecond
	Timeout  time.Duration // for an answer from Redis; zero means 100 ms
}

// A Limit is a [policy.Policy] that spaces the attempts of all the processes
// that share it, and holds them all back when one gets a server hint.
//
// While Redis is down it admits everything. After one failed request it leaves
// Redis alone, but for a probe every 5 s, so that calls do not each time out.
type Limit struct {
	config Config
	keys   []string
	client *redis.Client
	guard  retry.Option
}

// New returns a Limit with its own connections to Redis. It does not dial yet.
func New(options redis.Options, config Config) *Limit {
	options.ContextTimeoutEnabled, options.MaxRetries, options.DialerRetries = true, -1, 1
	config.Timeout = cmp.Or(config.Timeout, 100*time.Millisecond)
	breaker := policy.NewBreaker(policy.WithFailures(1), policy.WithCooldown(5*time.Second))
	return &Limit{
		config: config,
		keys:   []string{"fleet:{" + config.Name + "}:turn", "fleet:{" + config.Name + "}:pause"},
		client: redis.NewClient(&options),
		guard:  retry.Options(retry.WithMaxAttempts(1), retry.WithPolicy(breaker)),
	}
}

// Close closes the connections to Redis.
func (l *Limit) Close() error { return l.client.Close() }

// Admit implements [policy.Policy].
func (l *Limit) Admit(ctx context.Context, a policy.Attempt) (policy.Ticket, error) {
	for waited := false; ; waited = true {
		longest := min(a.Clock.TimeLeft(ctx), maxWait).Truncate(time.Millisecond)
		wait := l.ask(ctx, a, takeTurn, millis(l.config.Interval), longest.Milliseconds(), waited)
		switch {
		case wait == 0:
			return 0, nil
		case wait > longest:
			return 0, fmt.Errorf("%w: %v", ErrNoTurn, wait)
		}
		if err := a.Clock.Sleep(ctx, wait); err != nil {
			return 0, err
		}
	}
}

// Report implements [policy.Policy].
func (l *Limit) Report(ctx context.Context, a policy.Attempt, _ policy.Ticket, r policy.Result) {
	if r.RetryAfter > 0 {
		l.ask(ctx, a, extendPause, millis(min(r.RetryAfter, maxWait)))
	}
}

// ask returns the wait that a script gives, or zero if Redis is down. It
// outlasts ctx: a request cut short by its caller would not open the breaker.
func (l *Limit) ask(ctx context.Context, a policy.Attempt, script *redis.Script, args ...any) time.Duration {
	ms, _ := retry.Run(context.WithoutCancel(ctx), func(ctx context.Context) (int64, error) {
		ctx, cancel := context.WithTimeout(ctx, l.config.Timeout)
		defer cancel()
		ms, err := script.Run(ctx, l.client, l.keys, args...).Int64()
		if err != nil {
			slog.WarnContext(ctx, "fleet limit is off until Redis answers", "name", l.config.Name, "error", err)
		}
		return ms, err
	}, l.guard, retry.WithClock(a.Clock))
	return time.Duration(ms) * time.Millisecond
}

// millis rounds up, to at least the 1 ms that Redis needs for an expiry.
func millis(d time.Duration) int64 { return max((d + time.Millisecond - 1).Milliseconds(), 1) }
