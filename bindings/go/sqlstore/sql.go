package sqlstore

import (
	"context"
	"database/sql"
	"errors"
)

type beginner interface {
	BeginTx(ctx context.Context, options *sql.TxOptions) (*sql.Tx, error)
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
		_, err := transaction.ExecContext(context.WithoutCancel(ctx), verb+" kandev_workflow")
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
	rows, err := db.QueryContext(ctx, statement, id)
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
