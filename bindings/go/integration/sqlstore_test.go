// Package integration tests the SQL store with real drivers. It is a module apart, so that the package requires none.
package integration

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/mattn/go-sqlite3"
	_ "modernc.org/sqlite"

	"kandev-workflow/kandev"
	"kandev-workflow/kandev/kandevtest"
	"kandev-workflow/kandev/sqlstore"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type database struct {
	*sql.DB
	on      func(sqlstore.DB) sqlstore.Store
	minutes atomic.Int64
}

func (d *database) insert(taskID, sessionID, metadata string) error {
	at := time.Unix(60*d.minutes.Add(1), 0).UTC()
	_, err := d.Exec(`INSERT INTO task_sessions (id, task_id, metadata, agent_profile_snapshot, started_at, updated_at)
		VALUES ($1, $2, $3, '{"agent_name": "codex-acp"}', $4, $4)`, sessionID, taskID, metadata, at)
	return err
}

func (d *database) metadata(sessionID string) (text string, err error) {
	err = d.QueryRow(`SELECT metadata FROM task_sessions WHERE id = $1`, sessionID).Scan(&text)
	return text, err
}

func onEachDatabase(t *testing.T, test func(*testing.T, *database)) {
	for _, driver := range []string{"sqlite3", "sqlite", "pgx"} {
		t.Run(driver, func(t *testing.T) {
			db := &database{on: sqlstore.SQLite}
			address := filepath.Join(t.TempDir(), "kandev.db") + "?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_journal_mode=WAL"
			schema := fmt.Sprint("test_", time.Now().UnixNano())
			if driver == "pgx" {
				server, isSet := os.LookupEnv("KANDEV_TEST_POSTGRES_URL")
				if !isSet {
					t.Fatal("this needs a server: run scripts/test go")
				}
				db.on, address = sqlstore.Postgres, server+"?search_path="+schema
			}
			db.DB = must(sql.Open(driver, address))
			defer db.Close()
			if driver == "pgx" {
				must(db.Exec("CREATE SCHEMA " + schema))
			}
			must(0, db.on(db).CreateTable(t.Context()))
			test(t, db)
		})
	}
}

func TestTheStoreConforms(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		if err := kandevtest.CheckStore(t.Context(), kandevtest.Fixture{Store: db.on(db), Insert: db.insert, Metadata: db.metadata}); err != nil {
			t.Error(err)
		}
	})
}

// rewriting reads, merges and writes back, as Kandev's own code does.
type rewriting struct {
	kandev.Store
	db *database
}

func (r rewriting) Patch(ctx context.Context, id string, patch json.RawMessage) error {
	before, _ := r.db.metadata(id)
	time.Sleep(time.Millisecond)
	must(r.db.Exec(`UPDATE task_sessions SET metadata = $1 WHERE id = $2`, before, id))
	return r.Store.Patch(ctx, id, patch)
}

func TestTheChecksFindALostUpdate(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		err := kandevtest.CheckStore(t.Context(), kandevtest.Fixture{Store: rewriting{db.on(db), db}, Insert: db.insert, Metadata: db.metadata})
		if err == nil || !strings.HasPrefix(err.Error(), "concurrent patches lose no update") {
			t.Error(err)
		}
	})
}

func TestWritesArePartOfTheCallersTransactionAndNeverSpoilIt(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		must(0, errors.Join(db.insert("task", "good", "{}"), db.insert("other", "bad", "{")))
		for _, commits := range []bool{false, true} {
			transaction := must(db.Begin())
			store, patch := db.on(transaction), json.RawMessage(`{"runtime_config": {"model": "luna"}}`)
			// The history has no table.
			half := store.WithHistory().PatchWithEvents(t.Context(), "good", json.RawMessage(`{"half": {}}`), []kandev.Event{{}})
			if half == nil || store.Patch(t.Context(), "bad", patch) == nil || !errors.Is(store.Patch(t.Context(), "none", patch), sqlstore.ErrUnknownSession) {
				t.Error("a write that cannot be made succeeded")
			}
			if store.Patch(t.Context(), "good", json.RawMessage("null")) == nil {
				t.Error("a patch replaced the whole metadata")
			}
			cancelled, cancel := context.WithCancel(t.Context())
			cancel()
			must(store.Sessions(cancelled, "task"))
			must(0, store.Patch(cancelled, "good", patch))
			must(0, map[bool]func() error{false: transaction.Rollback, true: transaction.Commit}[commits]())
			if stored := must(db.metadata("good")); strings.Contains(stored, "luna") != commits || strings.Contains(stored, "half") {
				t.Error(commits, stored)
			}
		}
	})
}

func TestAnOperationInATransactionWaitsForAnotherWriter(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		must(0, db.insert("task", "session", "{}"))
		other, tx := must(db.Begin()), must(db.Begin())
		defer tx.Rollback()
		must(other.Exec(`UPDATE task_sessions SET state = 'RUNNING'`))
		time.AfterFunc(100*time.Millisecond, func() { must(0, other.Commit()) })
		session := kandev.Session{Store: db.on(tx), TaskID: "task", ID: "session"}
		if outcome := must(session.RecordChoice(t.Context(), kandev.Configuration{Model: "luna"})); outcome.Warning != nil {
			t.Error(outcome.Warning.Message)
		}
	})
}

func TestOnlyAStoreWithAHistoryKeepsEvents(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		history, agent := db.on(db).WithHistory(), kandevtest.Agent{"model": "sol"}
		must(0, errors.Join(db.insert("task", "session", "{}"), history.CreateHistory(t.Context()), history.CreateHistory(t.Context())))
		for model, store := range map[string]kandev.Store{"luna": history, "terra": history.Store} {
			session := kandev.Session{Store: store, TaskID: "task", ID: "session"}
			if outcome := must(session.Choose(t.Context(), agent, kandev.Configuration{Model: model})); outcome.Warning != nil {
				t.Error(outcome.Warning.Message)
			}
		}
		events := must(history.History(t.Context(), "task"))
		if len(events) != 1 || events[0].Cause != "choice" || *events[0].Changes[0].To != "luna" || time.Since(events[0].At).Abs() > time.Hour {
			t.Errorf("%+v", events)
		}
	})
}
