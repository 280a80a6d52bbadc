//! The engine's entry on each database, without and with a history, against one bare `UPDATE` of one row. Both wait for the disk.

use std::error::Error;
use std::process::ExitCode;

use kandev_benches::{Table, Task, medians, task, two_models};
use kandev_host::deadpool_postgres::tokio_postgres::{self, NoTls};
use kandev_host::{PostgresStore, SqliteStore};
use kandev_testkit::SimulatedAgents;
use kandev_workflow::{Engine, TaskStore};
use tokio::runtime::Runtime;

const SESSIONS: [usize; 2] = [1_000, 100_000];
const UPDATE: &str = "UPDATE task_sessions SET metadata = metadata, updated_at = updated_at, state = $1 WHERE id = 's2'";

type Fallible<T> = Result<T, Box<dyn Error>>;

fn fill(sessions: usize) -> String {
    format!(
        r#"WITH RECURSIVE numbers (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {sessions})
        INSERT INTO task_sessions (id, task_id, metadata, started_at, updated_at)
        SELECT 's' || n, 't' || n, '{{"origin": "task_initial"}}', '2026-01-01', '2026-01-01' FROM numbers"#
    )
}

/// Values alternate, here and in the bare update, because SQLite skips a write that changes nothing.
fn entries<'a>(
    runtime: &'a Runtime,
    store: impl TaskStore + 'static,
    id: &str,
) -> Fallible<Task<'a>> {
    let agents = SimulatedAgents::for_workflow(&two_models()?.workflows()[0]);
    Ok(kandev_benches::entries(runtime, Engine::new(store, agents).task(id))?)
}

fn updates<'a>(mut update: impl FnMut(&str) -> bool + 'a) -> Task<'a> {
    let mut states = ["RUNNING", "IDLE"];
    task(move || {
        states.reverse();
        assert!(update(states[0]));
    })
}

fn sqlite(runtime: &Runtime, sessions: usize) -> Fallible<[Task<'_>; 3]> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("bench.db");
    let store = runtime.block_on(SqliteStore::open(&path))?;
    let recorded = entries(runtime, runtime.block_on(store.clone().with_history())?, "recorded")?;
    let entries = entries(runtime, store, "session")?;
    let connection = rusqlite::Connection::open(path)?;
    connection.pragma_update(None, "synchronous", "FULL")?;
    connection.execute_batch(&fill(sessions))?;
    let mut updates = updates(move |state| {
        let _kept = &folder;
        connection.prepare_cached(UPDATE).and_then(|mut update| update.execute([state])) == Ok(1)
    });
    // The log grows until its first checkpoint, at 1,000 pages, and a growing file syncs more slowly.
    for _ in 0..1_500 {
        updates();
    }
    Ok([entries, recorded, updates])
}

fn postgres(runtime: &Runtime, sessions: usize) -> Fallible<[Task<'_>; 3]> {
    let url = format!(
        "{}?options=-c%20search_path%3Dbench_{sessions}",
        std::env::var("KANDEV_TEST_POSTGRES_URL")?
    );
    let (client, connection) = runtime.block_on(tokio_postgres::connect(&url, NoTls))?;
    runtime.spawn(connection);
    runtime.block_on(client.batch_execute(&format!("CREATE SCHEMA bench_{sessions}")))?;
    let store = runtime.block_on(PostgresStore::connect(&url))?;
    let recorded = entries(runtime, runtime.block_on(store.clone().with_history())?, "recorded")?;
    let entries = entries(runtime, store, "session")?;
    runtime
        .block_on(client.batch_execute(&format!("{}; ANALYZE task_sessions", fill(sessions))))?;
    let statement = runtime.block_on(client.prepare(UPDATE))?;
    Ok([
        entries,
        recorded,
        updates(move |state| {
            runtime.block_on(client.execute(&statement, &[&state])).is_ok_and(|rows| rows == 1)
        }),
    ])
}

fn main() -> Fallible<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut table = Table::default();
    for (name, prepare) in [("SQLite", sqlite as fn(_, _) -> _), ("PostgreSQL", postgres)] {
        let times = medians(
            [prepare(&runtime, SESSIONS[0])?, prepare(&runtime, SESSIONS[1])?]
                .into_iter()
                .flatten(),
        );
        for (sessions, [entry, recorded, update]) in SESSIONS.into_iter().zip(times.as_chunks().0) {
            println!("{name}, {sessions} sessions: one UPDATE = {:.0} µs", update * 1e6);
            table.ratio("entry / UPDATE", entry / update, Some(2.5));
            table.ratio("entry with history / UPDATE", recorded / update, Some(3.0));
        }
        table.ratio("entry / that at a hundredth of the sessions", times[3] / times[0], Some(1.25));
    }
    Ok(table.finish())
}
