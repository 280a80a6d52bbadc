//! `audit` on SQLite, against one query that reads the same fields and does nothing with them.

use std::error::Error;
use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use kandev_benches::{RECENT_TASKS, Table, checker_of_turns, database_of_turns, medians, task};
use kandev_live::{AuditOptions, Database, GroupBy};
use rusqlite::Connection;

/// It neither sorts nor looks into the metadata.
const BARE: &str = r#"
    SELECT t.task_id, t.started_at, t.id, t.task_session_id, t.metadata, m.first_at, u.agent_type, u.model, u.tokens_in, u.tokens_out,
        u.tokens_cached_read, u.tokens_cached_write, u.cost_subcents, u.cost_source, u.estimated
    FROM task_session_turns t LEFT JOIN task_usage_events u ON u.turn_id = t.id
    LEFT JOIN (SELECT turn_id, min(created_at) AS first_at, min(type) FROM task_session_messages GROUP BY turn_id) m ON m.turn_id = t.id
    UNION ALL SELECT task_id, occurred_at, to_workflow_step_id, from_workflow_step_id, to_workflow_id, "trigger",
        NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM task_step_transitions
    UNION ALL SELECT task_id, started_at, id, agent_profile_id, agent_profile_snapshot, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
    FROM task_sessions"#;

/// 2 January 2027.
const LAST_HOUR: Duration = Duration::from_secs(1_798_848_000);
const IN_LAST_HOUR: &str =
    "task_id IN (SELECT task_id FROM task_session_turns WHERE started_at >= '2027-01-02')";

/// The rows of some tasks, one table after another. `session --task` also needs the boards.
fn bare_for(tasks: &str) -> Vec<String> {
    let tables = [
        "task_session_turns",
        "task_usage_events",
        "task_session_messages",
        "task_step_transitions",
        "task_sessions",
    ];
    let of_tasks = tables.map(|table| format!("SELECT * FROM {table} WHERE {tasks}"));
    let boards = ["workflows", "workflow_steps", "agent_profiles"]
        .map(|table| format!("SELECT * FROM {table}"));
    [&of_tasks[..], &boards].concat()
}

fn read(connection: &Connection, queries: &[String]) -> rusqlite::Result<()> {
    for query in queries {
        let mut select = connection.prepare(query)?;
        let (columns, mut rows) = (select.column_count(), select.query([])?);
        while let Some(row) = rows.next()? {
            for column in 0..columns {
                black_box(row.get::<_, rusqlite::types::Value>(column)?);
            }
        }
    }
    Ok(())
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (runtime, folder) =
        (tokio::runtime::Builder::new_current_thread().build()?, tempfile::tempdir()?);
    let checker = checker_of_turns()?;
    let mut table = Table::default();
    for turns in [10_000, 100_000] {
        let path = folder.path().join(format!("{turns}.db"));
        let connection = database_of_turns(&path, turns)?;
        let address = path.to_string_lossy().parse()?;
        let database = runtime.block_on(Database::open(&address))?;
        let audit = |by: GroupBy, since: Option<SystemTime>| {
            let mut options = AuditOptions::default();
            (options.by, options.since) = (by, since);
            runtime.block_on(database.audit(&checker, &options))
        };
        if audit(GroupBy::Step, None)?.total.turns != turns {
            return Err("the audit has missed turns".into());
        }
        let task_id: String =
            connection.query_row("SELECT task_id FROM task_sessions", [], |row| row.get(0))?;
        let task_rows = bare_for(&format!("task_id = '{task_id}'"));
        // Each is timed from opening the file, as the command is.
        let story =
            || runtime.block_on(async { Database::open(&address).await?.story(&task_id).await });
        story()?.ok_or("the task has no story")?;
        let times = medians([task(story), task(|| read(&Connection::open(&path)?, &task_rows))]);
        table.ratio(
            &format!("session --task / its own rows, among {turns} turns"),
            times[0] / times[1],
            Some(2.0),
        );
        if turns < 100_000 {
            continue;
        }
        let all_rows = [BARE.to_owned()];
        read(&connection, &all_rows)?;
        for by in [GroupBy::Step, GroupBy::Day, GroupBy::Task, GroupBy::Workflow, GroupBy::Model] {
            let times = medians([task(|| audit(by, None)), task(|| read(&connection, &all_rows))]);
            table.ratio(
                &format!("audit by {by:?} / the bare query of 100,000 turns"),
                times[0] / times[1],
                Some(2.0),
            );
        }

        let since = Some(SystemTime::UNIX_EPOCH + LAST_HOUR);
        if audit(GroupBy::Step, since)?.total.turns != 10 * RECENT_TASKS {
            return Err("the last hour has missed turns".into());
        }
        let recent: Vec<String> = (connection
            .prepare(&format!("SELECT task_id FROM task_sessions WHERE {IN_LAST_HOUR}"))?)
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
        // The bare query finds its tasks once, as the audit does.
        let mut recent_rows = bare_for(&format!("task_id IN ('{}')", recent.join("', '")));
        recent_rows.push(format!("SELECT task_id FROM task_sessions WHERE {IN_LAST_HOUR}"));
        let times = medians([
            task(|| audit(GroupBy::Step, since)),
            task(|| read(&connection, &recent_rows)),
        ]);
        table.ratio("audit of the last hour / its own rows", times[0] / times[1], Some(2.0));
    }
    Ok(table.finish())
}
