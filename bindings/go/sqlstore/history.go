package sqlstore

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"kandev-workflow/kandev"
)

// HistoryStore is a [kandev.HistoryStore], whose events are in the table kandev_workflow_history.
type HistoryStore struct{ Store }

// WithHistory gives a store that also keeps events. Call [HistoryStore.CreateHistory] first: a write with events
// fails if their table is missing.
func (s Store) WithHistory() HistoryStore { return HistoryStore{s} }

// CreateHistory makes the history table unless it exists. Deleting a session deletes its events.
func (s HistoryStore) CreateHistory(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, s.dialect.createHistory)
	return err
}

// PatchWithEvents stores both the patch and the events, or neither.
func (s HistoryStore) PatchWithEvents(ctx context.Context, sessionID string, patch json.RawMessage, events []kandev.Event) error {
	return s.write(ctx, sessionID, true, func(ctx context.Context, writer Store) error {
		// Patch first: that locks the session's row, so events are stored in the same order as patches.
		if err := writer.patch(ctx, sessionID, patch); err != nil {
			return err
		}
		for _, event := range events {
			// Write an empty list rather than null, which the Rust stores can't read.
			event.Changes = append([]kandev.Change{}, event.Changes...)
			text, err := json.Marshal(event)
			if err != nil {
				return err
			}
			if _, err := writer.db.ExecContext(ctx, insertEvent, sessionID, now(), string(text)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Recorded is an event as it was kept.
type Recorded struct {
	SessionID string
	At        time.Time
	kandev.Event
}

// History gives the events of all of a task's sessions, oldest first.
func (s HistoryStore) History(ctx context.Context, taskID string) ([]Recorded, error) {
	return query(ctx, s.db, selectHistory, taskID, func(rows *sql.Rows, row *Recorded) error {
		var text []byte
		if err := rows.Scan(&row.SessionID, &row.At, &text); err != nil {
			return err
		}
		return json.Unmarshal(text, &row.Event)
	})
}
