// Package pgxretry retries PostgreSQL transactions that lose a conflict.
package pgxretry

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retrykit/retrykit/retry"
)

// ErrCommitUnknown matches the error of a commit that got no definite answer.
// No retry loop repeats it, however far out.
var ErrCommitUnknown = errors.New("the transaction may or may not have committed")

// Serializable runs body in a serializable transaction and commits it. After a
// serialization failure (40001) or a deadlock (40P01) it starts again from
// BEGIN, so body must have no effect outside the transaction.
func Serializable(ctx context.Context, pool *pgxpool.Pool, body func(context.Context, pgx.Tx) error, opts ...retry.Option) error {
	return retry.Do(ctx, func(ctx context.Context) error {
		tx, err := pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.Serializable})
		if err != nil {
			return err
		}
		defer tx.Rollback(ctx) //nolint:errcheck // pgx closes a connection that it cannot roll back.
		if err := body(ctx, tx); err != nil {
			return err
		}
		if err = tx.Commit(ctx); err != nil && !rolledBack(err) {
			return fmt.Errorf("%w: %w", ErrCommitUnknown, retry.Permanent(err))
		}
		return err
	}, retry.WithRetryIf(conflict), retry.Options(opts...))
}

func conflict(err error) bool {
	reply, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (reply.Code == "40001" || reply.Code == "40P01")
}

// rolledBack reports whether the server refused a commit. A FATAL error is no
// refusal: it can end the connection after the commit is on disk.
func rolledBack(err error) bool {
	reply, ok := errors.AsType[*pgconn.PgError](err)
	return ok && reply.SeverityUnlocalized == "ERROR" || errors.Is(err, pgx.ErrTxCommitRollback)
}
