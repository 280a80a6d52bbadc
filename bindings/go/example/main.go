// A Kandev server in miniature. Each run starts a new agent, and enters the named steps of one task.
//
//	example DATABASE [Implement] [Review]
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	_ "modernc.org/sqlite"

	"kandev-workflow/kandev"
	"kandev-workflow/kandev/kandevtest"
	"kandev-workflow/kandev/sqlstore"
)

var rules = map[string]kandev.Rule{
	"Implement": {AgentName: "codex", Operation: kandev.Set, Model: "luna", ConfigOptions: map[string]string{"effort": "max"}},
	"Review":    {AgentName: "codex", Operation: kandev.RestoreOriginal},
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: example DATABASE [Implement] [Review]")
	}
	ctx, db := context.Background(), must(sql.Open("sqlite", os.Args[1]+"?_pragma=busy_timeout(10000)"))
	store := sqlstore.SQLite(db)
	// Kandev has the table and the row already, and a real agent.
	must(0, store.CreateTable(ctx))
	must(db.Exec(`INSERT OR IGNORE INTO task_sessions (id, task_id, metadata, agent_profile_snapshot, started_at, updated_at)
		VALUES ('session', 'task', '{"origin": "task_initial"}', '{"agent_name": "codex-acp"}', datetime(), datetime())`))
	actual := kandevtest.Agent{"model": "sol", "effort": "high"}
	agent := kandev.Lagging(actual, kandev.Configuration{Model: "sol"}) // What the profile has set.
	show := func(what string, outcome kandev.Outcome) {
		fmt.Printf("%-10s model=%s effort=%s\n", what, actual["model"], actual["effort"])
		if outcome.Warning != nil {
			fmt.Println("  warning:", outcome.Warning.Message)
		}
	}

	session, start := kandev.Session{Store: store, TaskID: "task", ID: "session"}, kandev.Resume
	if must(must(db.Exec(`UPDATE task_sessions SET state = 'RUNNING' WHERE id = 'session' AND state = 'CREATED'`)).RowsAffected()) > 0 {
		start = kandev.FirstStart
	}
	show(string(start), must(session.Initialize(ctx, agent, start, nil)))
	for _, name := range os.Args[2:] {
		step := kandev.Step{Name: name, Events: map[string][]kandev.Action{"on_enter": {kandev.ConfigureSession(rules[name])}}}
		show(name, must(session.EnterStep(ctx, agent, step)))
	}
}
