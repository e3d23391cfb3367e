package pgxretry_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/retrykit/retrykit/backoff"
	"github.com/retrykit/retrykit/docs/recipes/internal/rig"
	"github.com/retrykit/retrykit/docs/recipes/pgxretry"
	"github.com/retrykit/retrykit/retry"
)

// add reads a balance and then writes it, which loses updates below repeatable read.
func add(ctx context.Context, tx pgx.Tx, id, amount int) error {
	var balance int
	if err := tx.QueryRow(ctx, "select balance from accounts where id = $1", id).Scan(&balance); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, "update accounts set balance = $2 where id = $1", id, balance+amount)
	return err
}

// transfer returns the body of a transaction, which calls midway between its halves.
func transfer(from, to, amount int, midway func()) func(context.Context, pgx.Tx) error {
	return func(ctx context.Context, tx pgx.Tx) error {
		if err := add(ctx, tx, from, -amount); err != nil {
			return err
		}
		midway()
		return add(ctx, tx, to, amount)
	}
}

func sqlState(err error) string {
	if reply, ok := errors.AsType[*pgconn.PgError](err); ok {
		return reply.Code
	}
	return ""
}

// A retryLog notes the SQLSTATE of each failure that is retried.
type retryLog struct {
	mu     sync.Mutex
	states []string
}

// options waits on real time, since what it waits for is another connection.
func (l *retryLog) options() retry.Option {
	return retry.Options(
		retry.WithMaxAttempts(200),
		retry.WithBackoff(backoff.FullJitter(backoff.Exponential(5*time.Millisecond, 100*time.Millisecond))),
		retry.WithObserver(func(_ context.Context, e retry.Event) {
			l.mu.Lock()
			defer l.mu.Unlock()
			if e.Stop == retry.Retrying {
				l.states = append(l.states, sqlState(e.Err))
			}
		}))
}

func TestSerializable(t *testing.T) {
	url := startPostgres(t)
	for name, test := range map[string]func(context.Context, *testing.T, bank, *retryLog){
		"concurrent transfers":  concurrentTransfers,
		"serialization failure": serializationFailure,
		"failure at commit":     failureAtCommit,
		"deadlock":              deadlock,
		"overdraft":             overdraft,
		"swallowed error":       swallowedError,
		"lost reply to commit":  lostReplyToCommit,
		"fatal reply to commit": fatalReplyToCommit,
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			test(ctx, t, openBank(t, url), &retryLog{})
		})
	}
}

func concurrentTransfers(ctx context.Context, t *testing.T, b bank, log *retryLog) {
	want := []int{100, 100, 100}
	var group errgroup.Group
	group.SetLimit(6)
	for i := range 30 {
		from, to, amount := i%3, (i+1+i%2)%3, 1+i%7
		want[from] -= amount
		want[to] += amount
		group.Go(func() error {
			return pgxretry.Serializable(ctx, b.Pool, transfer(from, to, amount, func() {}), log.options())
		})
	}
	rig.Must(t, group.Wait())
	b.expect(t, want...)
}

func serializationFailure(ctx context.Context, t *testing.T, b bank, log *retryLog) {
	overtake := sync.OnceFunc(func() { rig.Must(t, pgxretry.Serializable(ctx, b.Pool, transfer(2, 1, 5, func() {}))) })

	rig.Must(t, pgxretry.Serializable(ctx, b.Pool, transfer(0, 1, 10, overtake), log.options()))

	rig.Equal(t, "retried", []string{"40001"}, log.states)
	b.expect(t, 90, 115, 95)
}

// Both transactions read every account and write a different one. Only the
// serializable level objects, and only when the second commits.
func failureAtCommit(ctx context.Context, t *testing.T, b bank, log *retryLog) {
	const takeTotal = "update accounts set balance = (select sum(balance) from accounts) where id = $1"
	overtake := sync.OnceFunc(func() {
		rig.Must(t, pgxretry.Serializable(ctx, b.Pool, func(ctx context.Context, tx pgx.Tx) error {
			_, err := tx.Exec(ctx, takeTotal, 1)
			return err
		}))
	})

	rig.Must(t, pgxretry.Serializable(ctx, b.Pool, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, takeTotal, 0)
		rig.Must(t, err)
		overtake()
		return nil
	}, log.options()))

	rig.Equal(t, "retried", []string{"40001"}, log.states)
	b.expect(t, 500, 300, 100)
}

func deadlock(ctx context.Context, t *testing.T, b bank, log *retryLog) {
	locked := []chan struct{}{make(chan struct{}), make(chan struct{})}
	group, ctx := errgroup.WithContext(ctx)
	for from, amount := range []int{10, 3} {
		meet := sync.OnceFunc(func() {
			close(locked[from])
			select {
			case <-locked[1-from]:
			case <-ctx.Done():
			}
		})
		group.Go(func() error {
			return pgxretry.Serializable(ctx, b.Pool, transfer(from, 1-from, amount, meet), log.options())
		})
	}
	rig.Must(t, group.Wait())

	if !slices.Contains(log.states, "40P01") {
		t.Errorf("retried %v, want a 40P01 among them", log.states)
	}
	b.expect(t, 93, 107, 100)
}

func overdraft(ctx context.Context, t *testing.T, b bank, log *retryLog) {
	err := pgxretry.Serializable(ctx, b.Pool, transfer(0, 1, -101, func() {}), log.options())

	rig.Equal(t, "SQLSTATE", "23514", sqlState(err))
	rig.Equal(t, "retried", nil, log.states)
	rig.Equal(t, "connections in use", 0, b.Stat().AcquiredConns())
	b.expect(t, 100, 100, 100)
}

func swallowedError(ctx context.Context, t *testing.T, b bank, log *retryLog) {
	err := pgxretry.Serializable(ctx, b.Pool, func(ctx context.Context, tx pgx.Tx) error {
		_ = add(ctx, tx, 0, -101)
		return nil
	}, log.options())

	rig.ErrorIs(t, err, pgx.ErrTxCommitRollback)
	rig.Equal(t, "unknown", false, errors.Is(err, pgxretry.ErrCommitUnknown))
}

func lostReplyToCommit(ctx context.Context, t *testing.T, b bank, log *retryLog) {
	lossy := connect(t, b.url, func(conn net.Conn) net.Conn { return &commitDropper{Conn: conn} })
	anything := retry.Options(log.options(), retry.WithMaxAttempts(2), retry.WithRetryIf(func(error) bool { return true }))

	err := retry.Do(ctx, func(ctx context.Context) error {
		return pgxretry.Serializable(ctx, lossy, transfer(0, 1, 10, func() {}), anything)
	}, anything)

	rig.ErrorIs(t, err, pgxretry.ErrCommitUnknown)
	rig.Equal(t, "retried", nil, log.states)
	b.expect(t, 90, 110, 100) // it did commit, once
}

// A deferred trigger ends its own connection while COMMIT runs.
func fatalReplyToCommit(ctx context.Context, t *testing.T, b bank, log *retryLog) {
	_, err := b.Exec(ctx, `
		create function quit() returns trigger language plpgsql as
			'begin perform pg_terminate_backend(pg_backend_pid()), pg_sleep(30); return null; end';
		create constraint trigger quit after update on accounts initially deferred
			for each row execute function quit()`)
	rig.Must(t, err)

	err = pgxretry.Serializable(ctx, b.Pool, transfer(0, 1, 10, func() {}), log.options())

	rig.ErrorIs(t, err, pgxretry.ErrCommitUnknown)
	rig.Equal(t, "SQLSTATE", "57P01", sqlState(err))
	rig.Equal(t, "retried", nil, log.states)
}
