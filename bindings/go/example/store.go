package main

import (
	"context"
	"database/sql"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/url"
	"time"

	_ "github.com/mattn/go-sqlite3"

	"kandev-workflow/kandev"
)

var (
	//go:embed patch.sql
	patchSQL string
	//go:embed snapshot.sql
	snapshotSQL string
)

// store is a kandev.Store on the task_sessions table.
type store struct{ db *sql.DB }

func open(ctx context.Context, path string) (store, error) {
	db, err := sql.Open("sqlite3", "file:"+url.PathEscape(path)+"?_journal_mode=WAL&_busy_timeout=10000")
	if err != nil {
		return store{}, err
	}
	_, err = db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS task_sessions (
		id TEXT PRIMARY KEY, task_id TEXT NOT NULL, metadata TEXT, agent_profile_snapshot TEXT,
		is_passthrough INTEGER DEFAULT 0, started_at TIMESTAMP NOT NULL, updated_at TIMESTAMP NOT NULL)`)
	return store{db}, err
}

func (s store) createSession(ctx context.Context, taskID, sessionID, agentName string) error {
	_, err := s.db.ExecContext(ctx, `INSERT INTO task_sessions (id, task_id, metadata, agent_profile_snapshot, started_at, updated_at)
		VALUES (?1, ?2, '{"origin": "task_initial"}', json_object('agent_name', ?3), ?4, ?4) ON CONFLICT DO NOTHING`,
		sessionID, taskID, agentName, time.Now().UTC())
	return err
}

func (s store) Sessions(ctx context.Context, taskID string) ([]kandev.SessionRow, error) {
	rows, err := s.db.QueryContext(ctx, `SELECT id, coalesce(metadata, ''), coalesce(agent_profile_snapshot, ''), started_at, is_passthrough
		FROM task_sessions WHERE task_id = ?`, taskID)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var sessions []kandev.SessionRow
	for rows.Next() {
		var row kandev.SessionRow
		if err := rows.Scan(&row.ID, &row.Metadata, &row.AgentProfileSnapshot, &row.StartedAt, &row.IsPassthrough); err != nil {
			return nil, err
		}
		sessions = append(sessions, row)
	}
	return sessions, rows.Err()
}

func (s store) Patch(ctx context.Context, sessionID string, patch json.RawMessage) error {
	hasChanged, err := s.update(ctx, patchSQL, sessionID, patch)
	if err == nil && !hasChanged {
		return fmt.Errorf("session %q is gone, or its metadata is unreadable", sessionID)
	}
	return err
}

func (s store) WriteSnapshot(ctx context.Context, sessionID string, snapshot kandev.Configuration) (bool, error) {
	return s.update(ctx, snapshotSQL, sessionID, snapshot)
}

func (s store) update(ctx context.Context, query, sessionID string, value any) (bool, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return false, err
	}
	result, err := s.db.ExecContext(ctx, query, sql.Named("id", sessionID), sql.Named("value", string(text)), sql.Named("now", time.Now().UTC()))
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}
