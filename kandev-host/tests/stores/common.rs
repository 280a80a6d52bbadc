//! What both stores do on a healthy database.

use std::thread;
use std::time::Duration;

use kandev_acp_model::Field;

use kandev_session::{Layer, Original, Patch, TaskStore, find_original};
use kandev_testkit::conformance::check_store;
use serde_json::json;

use crate::{Fixture, KANDEV_TABLES, block_on};

pub fn setting(field: Field, value: &str) -> Patch {
    Patch::new().set(Layer::Overrides, field, value).clone()
}

pub fn conforms<F: Fixture>() {
    check_store(&F::with_table()).unwrap();
}

pub fn conforms_on_kandevs_own_table<F: Fixture>() {
    let fixture = F::empty();
    // This suite adds sessions without their tasks.
    fixture.execute(&KANDEV_TABLES.replace("REFERENCES tasks (id) ON DELETE CASCADE", ""));
    check_store(&fixture).unwrap();
    block_on(fixture.any().create_session("task", "session", "codex-acp")).unwrap();
}

pub fn marks_one_of_several_racing_sessions<F: Fixture>() {
    race_to_create(&F::empty());
}

pub fn race_to_create(fixture: &impl Fixture) {
    thread::scope(|scope| {
        for id in ["a", "b", "c", "d", "a"] {
            scope.spawn(move || {
                block_on(fixture.any().create_session("task", id, "codex-acp")).unwrap()
            });
        }
    });
    let sessions = block_on(fixture.open().load("task")).unwrap();
    assert!(matches!((sessions.len(), find_original(&sessions)), (4, Original::Marked(_))));
}

pub fn keeps_the_acp_id<F: Fixture>() {
    let fixture = F::empty();
    let store = fixture.any();
    let conversation =
        || block_on(fixture.open().load("task")).unwrap()[0].conversation().map(str::to_owned);
    block_on(store.create_session("task", "session", "codex-acp")).unwrap();
    assert_eq!(conversation(), None);
    block_on(store.save("session", Patch::new().set_conversation("it's"))).unwrap();
    assert_eq!(conversation().as_deref(), Some("it's"));
    assert_eq!(
        fixture.stored("session"),
        json!({"origin": "task_initial", "kandev_workflow_acp_session_id": "it's"})
    );
}

pub fn reads_kandevs_columns<F: Fixture>() {
    let fixture = F::with_table();
    fixture.execute(
        "INSERT INTO task_sessions (id, task_id, metadata, agent_profile_snapshot, is_passthrough, started_at, updated_at) VALUES
         ('zero', 'task', NULL, NULL, 0, '0001-01-01 00:00:00+00:00', '2026-01-01'),
         ('terminal', 'task', NULL, '', 1, '2026-08-22 09:30:00.123456+00:00', '2026-01-01')",
    );
    let store = fixture.open();
    let sessions = block_on(store.load("task")).unwrap();
    let original = find_original(&sessions).session().unwrap();
    assert_eq!((original.id.as_str(), original.is_passthrough), ("terminal", true));
    block_on(store.save("zero", &setting(Field::Model, "luna"))).unwrap();
    assert_eq!(fixture.stored("zero"), json!({"runtime_config_overrides": {"model": "luna"}}));
}

pub fn reads_a_table_without_the_columns_for_routing<F: Fixture>() {
    let fixture = F::empty();
    fixture.execute(
        "CREATE TABLE task_sessions (id TEXT PRIMARY KEY, task_id TEXT, metadata TEXT, agent_profile_snapshot TEXT,
             is_passthrough INTEGER, started_at TIMESTAMP, updated_at TIMESTAMP);
         INSERT INTO task_sessions (id, task_id, started_at) VALUES ('only', 'task', '2026-01-01 00:00:00')",
    );
    let sessions = block_on(fixture.open().load("task")).unwrap();
    let read: Vec<_> = sessions.iter().map(|row| (row.id.as_str(), row.is_primary)).collect();
    assert_eq!(read, [("only", false)]);
}

pub fn waits_for_a_lock_within_a_bound<F: Fixture>() {
    let fixture = F::with_table();
    fixture.insert("task", "session", "{}");
    let (patient, impatient) = (fixture.open(), fixture.impatient(Duration::from_millis(50)));
    fixture.execute(r#"BEGIN; UPDATE task_sessions SET metadata = '{"kandev": 1}'"#);
    thread::scope(|scope| {
        scope.spawn(|| block_on(patient.save("session", &setting(Field::Model, "luna"))).unwrap());
        let error =
            block_on(impatient.save("session", &setting(Field::option("late"), "x"))).unwrap_err();
        fixture.execute("COMMIT");
        assert!(error.to_string().contains("lock"), "{error}");
    });
    assert_eq!(
        fixture.stored("session"),
        json!({"kandev": 1, "runtime_config_overrides": {"model": "luna"}})
    );
}

pub fn opens_what_version_0_1_wrote<F: Fixture>() {
    let fixture = F::empty();
    fixture.execute(include_str!("../fixtures/0.1.sql"));
    let store = fixture.open();
    let sessions = block_on(store.load("fixture")).unwrap();
    let original = find_original(&sessions).session().unwrap();
    assert_eq!(original.agent_name(), Some("codex-acp"));
    assert_eq!(
        original.snapshot().unwrap().to_string(),
        "model=gpt-6.2-sol, mode=agent, reasoning_effort=low"
    );
    assert_eq!(original.effective().to_string(), "model=gpt-6-luna, reasoning_effort=medium");
    assert_eq!(original.conversation(), Some("session-1"));
    block_on(store.save(&original.id, &setting(Field::Model, "terra"))).unwrap();
}
