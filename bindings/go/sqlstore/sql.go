package sqlstore

import (
	"context"
	"database/sql"
	"errors"
)

type beginner interface {
	BeginTx(ctx context.Context, options *sql.TxOptions) (*sql.Tx, error)
}

// sparing removes cancellation from the context if db is the caller's transaction, which an interrupted statement
// would end.
func sparing(ctx context.Context, db DB) context.Context {
	if _, isPool := db.(beginner); isPool {
		return ctx
	}
	return context.WithoutCancel(ctx)
}

func inTransaction(ctx context.Context, pool beginner, work func(DB) error) error {
	transaction, err := pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer transaction.Rollback()
	if err := work(transaction); err != nil {
		return err
	}
	return transaction.Commit()
}

func inSavepoint(ctx context.Context, transaction DB, work func(DB) error) error {
	say := func(verb string) error {
		_, err := transaction.ExecContext(ctx, verb+" kandev_workflow")
		return err
	}
	if err := say("SAVEPOINT"); err != nil {
		return err
	}
	if err := work(transaction); err != nil {
		return errors.Join(err, say("ROLLBACK TO"), say("RELEASE"))
	}
	return say("RELEASE")
}

func query[T any](ctx context.Context, db DB, statement, id string, scan func(*sql.Rows, *T) error) ([]T, error) {
	rows, err := db.QueryContext(sparing(ctx, db), statement, id)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var row T
		if err := scan(rows, &row); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
