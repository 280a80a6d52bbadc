//! Sharing PostgreSQL with Kandev, at any default isolation.

use std::thread;
use std::time::Duration;

use kandev_session::{Original, TaskStore, find_original};
use kandev_testkit::conformance::{check_store, check_task_store};

use crate::postgres::Postgres;
use crate::tasks::{Tasks, go};
use crate::{Fixture, KANDEV_TABLES, block_on, common};

const STRICT: [&str; 2] = [r"repeatable%5C%20read", "serializable"];

fn with_isolation(level: &str) -> Postgres {
    let mut fixture = Postgres::empty();
    let options = format!("options=-c%20default_transaction_isolation%3D{level}%20");
    fixture.url = fixture.url.replace("options=", &options);
    fixture
}

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn a_stricter_default_isolation_changes_nothing() {
    for (level, has_tasks_table) in STRICT.into_iter().zip([false, true]) {
        let plain = with_isolation(level);
        plain.any();
        check_store(&plain).unwrap();
        let database = &with_isolation(level);
        if has_tasks_table {
            database.execute(KANDEV_TABLES);
        }
        check_task_store(&Tasks { database, has_history: true, has_tasks_table }).unwrap();
        common::race_to_create(database);
    }
}

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn a_session_that_kandev_is_creating_is_the_only_original() {
    for (level, is_switch) in [r"read%5C%20committed", STRICT[0]]
        .into_iter()
        .flat_map(|level| [(level, false), (level, true)])
    {
        let kandev = with_isolation(level);
        kandev.execute(KANDEV_TABLES);
        let store = kandev.any();
        kandev.execute("BEGIN; SELECT FROM tasks WHERE id = 'task' FOR UPDATE");
        thread::scope(|scope| {
            let ours = scope.spawn(|| {
                if is_switch {
                    assert!(!go(&store, "task", "ours").unwrap());
                } else {
                    block_on(store.create_session("task", "ours", "codex-acp")).unwrap();
                }
            });
            while kandev.count("pg_locks WHERE NOT granted") == 0 && !ours.is_finished() {
                thread::sleep(Duration::from_millis(2));
            }
            kandev.execute(
                r#"INSERT INTO task_sessions (id, task_id, metadata, started_at, updated_at)
                VALUES ('kandevs', 'task', '{"origin": "task_initial"}', now(), now()); COMMIT"#,
            );
        });
        let sessions = block_on(store.load("task")).unwrap();
        assert!(matches!(find_original(&sessions), Original::Marked(one) if one.id == "kandevs"));
    }
}
