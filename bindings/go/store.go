package kandev

import (
	"context"
	"encoding/json"
	"time"
)

// SessionRow is one row of task_sessions. The two JSON columns are their text, empty for NULL.
// The agent_name in AgentProfileSnapshot, an agent id such as codex-acp, is the session's family.
type SessionRow struct {
	ID                   string    `json:"id"`
	Metadata             string    `json:"metadata"`
	AgentProfileSnapshot string    `json:"agent_profile_snapshot"`
	StartedAt            time.Time `json:"started_at"`
	IsPassthrough        bool      `json:"is_passthrough"`
}

// Store reads a task's sessions and writes their metadata. Each write is one atomic statement, and leaves alone
// every key that it doesn't name. Package sqlstore has a ready store, and SQL to copy in its folder sql.
//
// The host's own changes to runtime_config and runtime_config_overrides must go through Patch too, such as
// {"runtime_config_overrides": {"mode": "plan"}}. Code that reads such a key, merges, and writes it back whole can
// lose a field that another writer has just stored.
//
// Cancelling an operation never cancels a write, so that what the agent has applied is stored. The store needs a
// timeout of its own.
type Store interface {
	// Sessions gives every session of a task, in any order.
	Sessions(ctx context.Context, taskID string) ([]SessionRow, error)

	// Patch applies a JSON merge patch (RFC 7396) to a session's metadata.
	Patch(ctx context.Context, sessionID string, patch json.RawMessage) error

	// WriteSnapshot stores the snapshot under original_effective_config unless that key exists, even
	// as null, and reports whether it did.
	WriteSnapshot(ctx context.Context, sessionID string, snapshot Configuration) (bool, error)
}

// Original is a task's original session, and how that is known.
type Original struct {
	// SessionID is empty if the task has no original session.
	SessionID string `json:"session_id"`
	// Basis is marked or earliest if a session was found. Otherwise it is several_marked, tied or no_candidate.
	Basis  string `json:"basis"`
	Reason string `json:"reason"`
}

// FindOriginal finds the session that rules configure. Give it all the sessions of one task.
func FindOriginal(sessions []SessionRow) (Original, error) {
	return call[Original]("find_original", object{"sessions": append([]SessionRow{}, sessions...)})
}

// EffectiveConfiguration merges a session's profile, the provider's report and the overrides.
func EffectiveConfiguration(session SessionRow) (Configuration, error) {
	return call[Configuration]("effective_configuration", object{"session": session})
}
