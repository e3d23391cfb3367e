package pgxretry_test

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/retrykit/retrykit/docs/recipes/pgxretry"
	"github.com/retrykit/retrykit/retry"
)

func ExampleSerializable() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, "postgres://localhost/bank")
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	err = pgxretry.Serializable(ctx, pool, func(ctx context.Context, tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "update accounts set balance = balance - 10 where id = 1"); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "update accounts set balance = balance + 10 where id = 2")
		return err
	}, retry.WithMaxElapsed(5*time.Second))

	if errors.Is(err, pgxretry.ErrCommitUnknown) {
		log.Print("check the balances before trying again: ", err)
	} else if err != nil {
		log.Print("nothing was moved: ", err)
	}
}
