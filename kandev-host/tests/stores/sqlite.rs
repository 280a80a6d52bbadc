use std::sync::Mutex;
use std::time::Duration;

use kandev_host::SqliteStore;
use kandev_session::{EventCause, TaskStore, Totals, find_original};
use kandev_testkit::conformance::StoreFixture;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::{Fixture, block_on};

pub struct Sqlite {
    path: String,
    connection: Mutex<Connection>,
    _folder: Option<TempDir>,
}

impl Sqlite {
    fn text(&self, sql: &str, parameters: impl rusqlite::Params) -> String {
        self.connection.lock().unwrap().query_row(sql, parameters, |row| row.get(0)).unwrap()
    }
}

impl StoreFixture for Sqlite {
    type Store = SqliteStore;

    fn open(&self) -> SqliteStore {
        block_on(SqliteStore::open(&self.path)).unwrap()
    }

    fn insert(&self, task_id: &str, session_id: &str, metadata: &str) {
        let sql = r#"INSERT INTO task_sessions (id, task_id, metadata, agent_profile_snapshot, started_at, updated_at)
            VALUES (?, ?, ?, '{"agent_name": "codex-acp"}', datetime((SELECT count(*) FROM task_sessions), 'unixepoch'), datetime())"#;
        self.connection.lock().unwrap().execute(sql, [session_id, task_id, metadata]).unwrap();
    }

    fn metadata(&self, session_id: &str) -> String {
        self.text("SELECT metadata FROM task_sessions WHERE id = ?", [session_id])
    }
}

impl Fixture for Sqlite {
    const VERSION_0_2: &str = include_str!("../fixtures/0.2-sqlite.sql");

    fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let fixture = Self::at(folder.path().join("kandev.db").to_str().unwrap());
        Self { _folder: Some(folder), ..fixture }
    }

    fn at(path: &str) -> Self {
        Self {
            path: path.to_owned(),
            connection: Mutex::new(Connection::open(path).unwrap()),
            _folder: None,
        }
    }

    fn address(&self) -> String {
        self.path.clone()
    }

    fn execute(&self, sql: &str) {
        self.connection.lock().unwrap().execute_batch(sql).unwrap();
    }

    fn count(&self, table: &str) -> i64 {
        self.text(&format!("SELECT count(*) || '' FROM {table}"), []).parse().unwrap()
    }

    fn impatient(&self, patience: Duration) -> SqliteStore {
        self.open().with_patience(patience)
    }
}

on_this_database!(Sqlite);

#[test]
fn times_are_compared_as_instants_and_written_as_gos_driver_does() {
    let fixture = Sqlite::with_table();
    fixture.execute(
        "INSERT INTO task_sessions (id, task_id, metadata, started_at, updated_at) VALUES
         ('later', 'task', NULL, '2026-08-22 09:30:00.000000002+00:00', ''),
         ('first', 'task', CAST('{}' AS BLOB), '2026-08-22T11:30:00.000000001+02:00', '')",
    );
    let store = fixture.open();
    assert_eq!(
        find_original(&block_on(store.load("task")).unwrap()).session().unwrap().id,
        "first"
    );
    block_on(store.save("first", kandev_session::Patch::new().set_conversation("x"))).unwrap();
    let pattern = "20[0-9][0-9]-[01][0-9]-[0-3][0-9] [0-2][0-9]:[0-5][0-9]:[0-5][0-9]*+00:00";
    assert_eq!(
        fixture.text("SELECT id FROM task_sessions WHERE updated_at GLOB ?", [pattern]),
        "first"
    );
}

#[test]
fn a_read_only_store_creates_and_writes_nothing() {
    let fixture = Sqlite::with_table();
    assert!(block_on(SqliteStore::open_read_only(format!("{}.absent", fixture.path))).is_err());
    let store = block_on(SqliteStore::open_read_only(&fixture.path)).unwrap();
    assert!(
        block_on(store.create_session("task", "session", "codex-acp"))
            .unwrap_err()
            .to_string()
            .contains("readonly")
    );
}

#[test]
fn the_history_goes_with_its_session_also_where_foreign_keys_are_off() {
    let fixture = Sqlite::empty();
    crate::tasks::go(&fixture.with_history(), "task", "session").unwrap();
    assert_eq!(fixture.count("kandev_workflow_history"), 1);
    fixture.execute("PRAGMA foreign_keys = OFF; DELETE FROM task_sessions");
    assert_eq!(fixture.count("kandev_workflow_history"), 0);
}

#[test]
fn a_read_that_must_wait_does_not_hold_up_the_executor() {
    let fixture = Sqlite::empty();
    fixture.execute(crate::KANDEV_TABLES);
    let store = fixture.open();
    fixture.execute("BEGIN EXCLUSIVE");
    let mut read = std::pin::pin!(store.load("task"));
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    assert!(read.as_mut().poll(&mut context).is_pending());
    fixture.execute("COMMIT");
    assert_eq!(block_on(read).unwrap(), []);
}

#[test]
fn a_store_in_memory_works() {
    let store = block_on(SqliteStore::open(":memory:")).unwrap();
    block_on(store.create_session("task", "session", "codex-acp")).unwrap();
    assert_eq!(block_on(store.load("task")).unwrap().len(), 1);
}

#[test]
fn opens_what_version_0_3_wrote() {
    let fixture = Sqlite::empty();
    fixture.execute(include_str!("../fixtures/0.3-sqlite.sql"));
    let store = fixture.open();
    let (sessions, history) = (
        block_on(store.load("fixture")).unwrap(),
        block_on(kandev_session::TaskStore::history(&store, "fixture")).unwrap(),
    );
    let totals = Totals::of(&history, &sessions);
    let written = totals
        .as_slice()
        .iter()
        .map(|total| (total.model.as_deref().unwrap(), total.tokens.unwrap().cache_write));
    assert_eq!(Vec::from_iter(written), [("gpt-6-luna", 30), ("gpt-5.6-sol", 900)]);
    assert_eq!(
        (sessions[0].place.step_name.as_deref(), history[3].event.cause == EventCause::Enforce),
        (Some("Review"), true)
    );
}
