package sqlstore

import (
	"database/sql"
	_ "embed"
	"strings"
	"time"
)

// The files are the Rust stores' own; scripts/go-generate copies them.
var (
	//go:embed sql/table.sql
	createTable string
	//go:embed sql/sqlite/patch.sql
	sqlitePatch string
	//go:embed sql/sqlite/snapshot.sql
	sqliteSnapshot string
	//go:embed sql/sqlite/history.sql
	sqliteHistory string
	//go:embed sql/postgres/patch.sql
	postgresPatch string
	//go:embed sql/postgres/merge.sql
	postgresMerge string
	//go:embed sql/postgres/history.sql
	postgresHistory string
)

// These statements work in both databases. The casts are needed because Go's drivers store bytes in SQLite as a
// blob.
const (
	selectSessions = `SELECT id, coalesce(CAST(metadata AS TEXT), ''), coalesce(CAST(agent_profile_snapshot AS TEXT), ''),
		started_at, coalesce(is_passthrough, 0) <> 0 FROM task_sessions WHERE task_id = $1`
	selectMetadata = `SELECT coalesce(CAST(metadata AS TEXT), '') FROM task_sessions WHERE id = $1`
	selectHistory  = `SELECT session_id, at, CAST(event AS TEXT) FROM kandev_workflow_history
		WHERE session_id IN (SELECT id FROM task_sessions WHERE task_id = $1) ORDER BY id`
	insertEvent = `INSERT INTO kandev_workflow_history (session_id, at, event) VALUES ($1, $2, $3)`
)

type dialect struct {
	patch, snapshot, createHistory string
	// reserve takes the write lock before a transaction's first read. After a read, SQLite no longer waits for
	// that lock.
	reserve string
	// arguments builds the parameters of the patch and snapshot statements.
	arguments func(sessionID, value string) []any
	// abortsOnError says that a failed statement makes its whole transaction fail.
	abortsOnError bool
}

func sqliteDialect() dialect {
	return dialect{patch: sqlitePatch, snapshot: sqliteSnapshot, createHistory: sqliteHistory,
		reserve: `UPDATE task_sessions SET id = id WHERE 0`,
		arguments: func(sessionID, value string) []any {
			return []any{sql.Named("id", sessionID), sql.Named("value", value), sql.Named("now", now())}
		}}
}

func postgresDialect() dialect {
	const asKey = `jsonb_build_object('original_effective_config', $2::text::jsonb)`
	return dialect{patch: postgresPatch, createHistory: postgresHistory, abortsOnError: true,
		snapshot: strings.Replace(postgresMerge, "$2::text::jsonb", asKey, 1) +
			` AND nullif(metadata, '')::jsonb -> 'original_effective_config' IS NULL`,
		arguments: func(sessionID, value string) []any { return []any{sessionID, value} }}
}

// now formats the time as Kandev's driver does, because drivers differ in how they store a time.Time.
func now() string { return time.Now().UTC().Format("2006-01-02 15:04:05.999999999-07:00") }
