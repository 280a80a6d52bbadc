// Package sqlstore is a [kandev.Store] on Kandev's task_sessions table, in SQLite or PostgreSQL. It writes the
// same rows as the Rust stores, so the kandev-workflow command can read them.
//
// The package imports no driver. It is tested with mattn's and modernc's SQLite drivers, and with pgx.
package sqlstore

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"kandev-workflow/kandev"
)

// patience is the timeout of a write, which cancelling the operation doesn't stop.
const patience = 10 * time.Second

// The reasons for which a write changes nothing.
var (
	ErrUnknownSession = errors.New("there is no such session")
	ErrUnreadable     = errors.New("its metadata is not a JSON object")
)

// DB is a [*sql.DB], a [*sql.Tx], a wrapper such as sqlx's, or a [*sql.Conn] with no transaction open. Outside a
// transaction, a write times out after ten seconds.
//
// A DB without a BeginTx method is treated as the caller's transaction:
//
//   - Writes last only if the caller commits. After a rollback the agent has settings that aren't stored, so enter
//     the step again.
//   - A write that fails leaves the transaction usable.
//   - Statements are never interrupted, since that would end the transaction. On PostgreSQL, set lock_timeout
//     yourself.
type DB interface {
	ExecContext(ctx context.Context, query string, arguments ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, arguments ...any) (*sql.Rows, error)
}

// Store holds no state, so make one for each transaction.
type Store struct {
	db      DB
	dialect dialect
}

// SQLite makes a store for SQLite 3.38 or later. Open the database with a busy timeout, which limits the wait for
// a lock. Also give _txlock=immediate: without it, a transaction that has already read fails instead of waiting
// for another writer.
func SQLite(db DB) Store { return Store{db, sqliteDialect()} }

// Postgres makes a store for PostgreSQL, with any driver that takes $1 parameters.
func Postgres(db DB) Store { return Store{db, postgresDialect()} }

// CreateTable makes a small task_sessions where there is none. Kandev has its own.
func (s Store) CreateTable(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, createTable)
	return err
}

// Sessions gives every session of a task.
func (s Store) Sessions(ctx context.Context, taskID string) ([]kandev.SessionRow, error) {
	if _, isPool := s.db.(beginner); !isPool && s.dialect.reserve != "" {
		// If this fails, so will the write, which reports it.
		_, _ = s.db.ExecContext(context.WithoutCancel(ctx), s.dialect.reserve)
	}
	return query(ctx, s.db, selectSessions, taskID, func(rows *sql.Rows, row *kandev.SessionRow) error {
		var startedAt sql.NullTime
		err := rows.Scan(&row.ID, &row.Metadata, &row.AgentProfileSnapshot, &startedAt, &row.IsPassthrough)
		row.StartedAt = startedAt.Time
		return err
	})
}

// Patch applies a merge patch in one statement. On PostgreSQL it merges the members of each top-level
// key and of its config_options, and replaces what lies deeper; a top-level null is stored, not removed.
func (s Store) Patch(ctx context.Context, sessionID string, patch json.RawMessage) error {
	return s.write(ctx, sessionID, false, func(ctx context.Context, writer Store) error {
		return writer.patch(ctx, sessionID, patch)
	})
}

// WriteSnapshot stores the snapshot unless the session has one.
func (s Store) WriteSnapshot(ctx context.Context, sessionID string, snapshot kandev.Configuration) (isWritten bool, err error) {
	value, err := json.Marshal(snapshot)
	if err != nil {
		return false, err
	}
	err = s.write(ctx, sessionID, false, func(ctx context.Context, writer Store) (err error) {
		isWritten, err = writer.update(ctx, s.dialect.snapshot, sessionID, value)
		return err
	})
	return isWritten && err == nil, err
}

func (s Store) patch(ctx context.Context, sessionID string, patch json.RawMessage) error {
	// Any other JSON would take the place of the whole metadata.
	var members map[string]json.RawMessage
	if json.Unmarshal(patch, &members) != nil || members == nil {
		return errors.New("the patch is not a JSON object")
	}
	hasChanged, err := s.update(ctx, s.dialect.patch, sessionID, patch)
	if err == nil && !hasChanged {
		return errors.New("its row changed during the write")
	}
	return err
}

// update runs a statement, and reports whether it changed a row. A missing session or unreadable metadata is an
// error.
func (s Store) update(ctx context.Context, statement, sessionID string, value []byte) (bool, error) {
	result, err := s.db.ExecContext(ctx, statement, s.dialect.arguments(sessionID, string(value))...)
	if err != nil {
		return false, err
	}
	if changed, err := result.RowsAffected(); changed > 0 || err != nil {
		return changed > 0, err
	}
	stored, err := query(ctx, s.db, selectMetadata, sessionID, func(rows *sql.Rows, text *string) error { return rows.Scan(text) })
	switch {
	case err != nil:
		return false, err
	case len(stored) == 0:
		return false, ErrUnknownSession
	case stored[0] != "" && json.Unmarshal([]byte(stored[0]), new(map[string]json.RawMessage)) != nil:
		return false, ErrUnreadable
	}
	return false, nil
}

// write does all of work or none of it.
func (s Store) write(ctx context.Context, sessionID string, hasSeveralWrites bool, work func(context.Context, Store) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ctx = sparing(ctx, s.db)
	on := func(db DB) error { return work(ctx, Store{db, s.dialect}) }
	var err error
	switch pool, isPool := s.db.(beginner); {
	case isPool && hasSeveralWrites:
		err = inTransaction(ctx, pool, on)
	case !isPool && (hasSeveralWrites || s.dialect.abortsOnError):
		err = inSavepoint(ctx, s.db, on)
	default:
		err = on(s.db)
	}
	if err != nil {
		return fmt.Errorf("cannot write session %q: %w", sessionID, err)
	}
	return nil
}
