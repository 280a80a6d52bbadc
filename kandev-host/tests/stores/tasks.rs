//! Switches, the history and the list of tasks.

use std::time::{Duration, SystemTime};

use kandev_acp_model::{Catalogue, Field};
use kandev_host::AnyStore;
use kandev_session::{
    AgentProfile, Event, EventCause, Session, Start, StoreError, Switch, TaskStore,
};
use kandev_testkit::conformance::{TaskStoreFixture, check_task_store};
use serde_json::{Value, json};

use crate::common::setting;
use crate::{Fixture, KANDEV_TABLES, block_on, faults};

pub struct Tasks<'a, F> {
    pub database: &'a F,
    pub has_history: bool,
    pub has_tasks_table: bool,
}

impl<F: Fixture> TaskStoreFixture for Tasks<'_, F> {
    type TaskStore = AnyStore;

    fn connect(&self) -> AnyStore {
        if self.has_history { self.database.with_history() } else { self.database.any() }
    }

    fn add_task(&self, task_id: &str) {
        if self.has_tasks_table {
            self.database.execute(&format!("INSERT INTO tasks VALUES ('{task_id}')"));
        }
    }

    fn read_metadata(&self, session_id: &str) -> Value {
        self.database.stored(session_id)
    }

    fn write_metadata(&self, session_id: &str, metadata: &Value) {
        let text = metadata.to_string().replace('\'', "''");
        self.database.execute(&format!(
            "UPDATE task_sessions SET metadata = '{text}' WHERE id = '{session_id}'"
        ));
    }

    fn drive<T>(&self, future: impl Future<Output = T>) -> T {
        block_on(future)
    }
}

/// Switches to a new session, with one event.
pub fn go(store: &AnyStore, task_id: &str, session_id: &str) -> Result<bool, StoreError> {
    let seen = block_on(store.load(task_id))?;
    let row = kandev_session::NewRow::for_step(&AgentProfile::default(), &seen);
    let mut switch = Switch::to(task_id, session_id, &seen).creating(row);
    switch.patch.record(Event::new(EventCause::Switch, None));
    block_on(store.switch(&switch))
}

pub fn conforms_as_a_task_store<F: Fixture>() {
    for has_history in [false, true] {
        check_task_store(&Tasks { database: &F::empty(), has_history, has_tasks_table: false })
            .unwrap();
    }
}

pub fn conforms_as_a_task_store_on_kandevs_tables<F: Fixture>() {
    let database = &F::empty();
    database.execute(KANDEV_TABLES);
    check_task_store(&Tasks { database, has_history: true, has_tasks_table: true }).unwrap();
}

pub fn names_a_task_that_kandev_lacks<F: Fixture>() {
    let fixture = F::empty();
    fixture.execute(KANDEV_TABLES);
    let store = fixture.any();
    let created = block_on(store.create_session("typo", "session", "codex-acp"));
    for result in [created, go(&store, "typo", "session").map(drop)] {
        assert!(matches!(&result, Err(StoreError::UnknownTask(id)) if id == "typo"), "{result:?}");
    }
    assert!(go(&store, "task", "session").unwrap());
}

pub fn ignores_another_programs_tasks_table<F: Fixture>() {
    for kind in ["INTEGER", "TEXT"] {
        let fixture = F::empty();
        fixture.execute(&format!("CREATE TABLE tasks (id {kind} PRIMARY KEY)"));
        assert!(go(&fixture.any(), "task", "session").unwrap());
    }
}

pub fn starts_a_session_after_one_from_the_future<F: Fixture>() {
    let fixture = F::with_table();
    fixture.execute(
        "INSERT INTO task_sessions (id, task_id, started_at, updated_at)
         VALUES ('a', 'task', '2999-01-01 00:00:00.5+00:00', '2026-01-01')",
    );
    let store = fixture.any();
    go(&store, "task", "b").unwrap();
    block_on(store.create_session("task", "c", "codex-acp")).unwrap();
    let mut sessions = block_on(store.load("task")).unwrap();
    sessions.sort_by_key(|session| session.id.clone());
    assert_eq!(sessions.len(), 3);
    assert!(sessions.is_sorted_by(|one, next| one.started_at < next.started_at), "{sessions:?}");
}

pub fn lists_tasks<F: Fixture>() {
    let fixture = F::with_table();
    fixture.execute(
        "INSERT INTO task_sessions (id, task_id, metadata, started_at, updated_at) VALUES
         ('1', 'a', '{}', '2026-01-01', '1970-01-01 00:00:09+00:00'),
         ('2', 'B', 'unreadable', '2026-01-01', '0001-01-01 00:00:00+00:00'),
         ('3', 'a', '{}', '2026-01-01', '1970-01-01T00:00:07Z')",
    );
    let tasks = block_on(fixture.any().tasks()).unwrap();
    let tasks: Vec<_> =
        tasks.iter().map(|task| (task.id.as_str(), task.sessions, task.updated_at)).collect();
    let latest = SystemTime::UNIX_EPOCH + Duration::from_secs(9);
    assert_eq!(tasks, [("B", 1, None), ("a", 2, Some(latest))]);
}

pub fn keeps_a_history_only_when_asked<F: Fixture>() {
    let fixture = F::empty();
    let plain = fixture.any();
    let reader = block_on(AnyStore::open_read_only(&fixture.address().parse().unwrap())).unwrap();
    let events = || [&plain, &reader].map(|store| block_on(store.history("task")).unwrap().len());
    block_on(plain.create_session("task", "session", "codex-acp")).unwrap();
    assert_eq!((plain.has_history(), events()), (false, [0, 0]));

    let (keeping, before) = (fixture.with_history(), SystemTime::now() - Duration::from_secs(1));
    let step = faults::step(json!({"operation": "set", "model": "luna"}));
    let session = Session::new(&keeping, Catalogue::builtin(), "task", "session");
    assert_eq!(block_on(session.record_step(&step, Start::First)).warning, None);
    assert_eq!(events(), [1, 1]);
    let recorded = block_on(reader.history("task")).unwrap().remove(0);
    assert_eq!(recorded.event.cause, EventCause::Rule);
    assert!((before..SystemTime::now()).contains(&recorded.at));

    go(&plain, "task", "unrecorded").unwrap();
    assert_eq!(events(), [1, 1]);
}

pub fn deletes_the_history_with_its_session<F: Fixture>() {
    let fixture = F::empty();
    fixture.execute(KANDEV_TABLES);
    for id in ["a", "b", "c"] {
        go(&fixture.with_history(), "task", id).unwrap();
    }
    fixture.execute("DELETE FROM task_sessions WHERE id = 'b'");
    assert_eq!(fixture.count("kandev_workflow_history"), 2);
    fixture.execute("DELETE FROM tasks");
    assert_eq!(fixture.count("kandev_workflow_history"), 0);
}

pub fn undoes_a_write_whose_event_is_refused<F: Fixture>() {
    let fixture = F::empty();
    let store = fixture.with_history();
    go(&store, "task", "session").unwrap();
    fixture.execute("CREATE UNIQUE INDEX no_repeats ON kandev_workflow_history (event)");
    let before = block_on(store.load("task")).unwrap();

    let mut patch = setting(Field::Model, "luna");
    patch.record(Event::new(EventCause::Rule, None)).record(Event::new(EventCause::Switch, None));
    block_on(store.save("session", &patch)).unwrap_err();
    go(&store, "task", "other").unwrap_err();
    assert_eq!(block_on(store.load("task")).unwrap(), before);
    assert_eq!(fixture.count("kandev_workflow_history"), 1);
}

pub fn opens_what_version_0_2_wrote<F: Fixture>() {
    let fixture = F::empty();
    fixture.execute(F::VERSION_0_2);
    let store = fixture.with_history();
    let [first, second] = &block_on(store.load("fixture")).unwrap()[..] else { panic!() };
    assert_eq!(
        (first.is_primary, first.effective().to_string()),
        (false, "model=gpt-6-luna".into())
    );
    assert_eq!(
        (second.is_primary, second.mode(), second.conversation(), second.place.step.as_deref()),
        (true, Some("plan"), Some("simulated-2"), Some("Ship/1/Review"))
    );

    let mut patch = setting(Field::Model, "haiku");
    block_on(store.save(&second.id, patch.record(Event::new(EventCause::Choice, None)))).unwrap();
    let history = block_on(store.history("fixture")).unwrap();
    let causes: Value = history.iter().map(|recorded| json!(recorded.event.cause)).collect();
    assert_eq!(causes, json!(["start", "rule", "switch", "start", "choice"]));
}
