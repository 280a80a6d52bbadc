use std::process::Command;
use std::time::Duration;

use kandev_acp_model::{Capabilities, Catalogue, Field};
use kandev_host::PostgresStore;
use kandev_host::deadpool_postgres::tokio_postgres::{self, Client, NoTls};
use kandev_session::{Agent, AgentError, Session, Start, TaskStore};
use kandev_testkit::conformance::StoreFixture;
use kandev_testkit::{SimulatedAgent, strategy};
use serde_json::json;

use crate::{Fixture, RUNTIME, block_on, faults};

pub struct Postgres {
    /// Where stores connect, which need not be where the client did.
    pub url: String,
    pub client: Client,
}

pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run `scripts/test postgres`"))
}

impl StoreFixture for Postgres {
    type Store = PostgresStore;

    fn open(&self) -> PostgresStore {
        block_on(PostgresStore::connect(&self.url)).unwrap()
    }

    fn insert(&self, task_id: &str, session_id: &str, metadata: &str) {
        let sql = r#"INSERT INTO task_sessions (id, task_id, metadata, agent_profile_snapshot, started_at, updated_at)
            VALUES ($1, $2, $3, '{"agent_name": "codex-acp"}', clock_timestamp(), now())"#;
        block_on(self.client.execute(sql, &[&session_id, &task_id, &metadata])).unwrap();
    }

    fn metadata(&self, session_id: &str) -> String {
        block_on(
            self.client
                .query_one("SELECT metadata FROM task_sessions WHERE id = $1", &[&session_id]),
        )
        .unwrap()
        .get(0)
    }

    fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        block_on(future)
    }
}

impl Fixture for Postgres {
    const VERSION_0_2: &str = include_str!("../fixtures/0.2-postgres.sql");

    fn empty() -> Self {
        let (url, schema) =
            (setting("KANDEV_TEST_POSTGRES_URL"), format!("test_{}", fastrand::u64(..)));
        let fixture =
            Self::at(&format!("{url}?options=-c%20search_path%3D{schema}&sslmode=disable"));
        fixture.execute(&format!("CREATE SCHEMA {schema}"));
        fixture
    }

    fn at(url: &str) -> Self {
        let (client, connection) = block_on(tokio_postgres::connect(url, NoTls)).unwrap();
        RUNTIME.spawn(connection);
        Self { url: url.to_owned(), client }
    }

    fn address(&self) -> String {
        self.url.clone()
    }

    fn execute(&self, sql: &str) {
        block_on(self.client.batch_execute(sql)).unwrap();
    }

    fn count(&self, table: &str) -> i64 {
        block_on(self.client.query_one(&format!("SELECT count(*) FROM {table}"), &[]))
            .unwrap()
            .get(0)
    }

    fn impatient(&self, patience: Duration) -> PostgresStore {
        self.open().with_patience(patience)
    }
}

on_this_database!(Postgres, #[ignore = "needs a server: run `scripts/test postgres`"]);

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn a_read_only_store_creates_and_writes_nothing() {
    let fixture = Postgres::empty();
    let store = block_on(PostgresStore::connect_read_only(&fixture.url)).unwrap();
    assert!(block_on(store.load("task")).unwrap_err().to_string().contains("does not exist"));
    fixture.open();
    assert!(
        block_on(store.create_session("task", "session", "codex-acp"))
            .unwrap_err()
            .to_string()
            .contains("read-only")
    );
}

fn server(action: &str) {
    assert!(
        Command::new(setting("KANDEV_TEST_POSTGRES_CONTROL"))
            .arg(action)
            .status()
            .unwrap()
            .success()
    );
}

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn a_restart_in_mid_entry_warns_and_the_next_entry_works() {
    struct Stopping<'a>(&'a SimulatedAgent);
    impl Agent for Stopping<'_> {
        fn applied_profile(&self) -> Option<kandev_acp_model::Configuration> {
            None
        }

        async fn capabilities(&self) -> Result<Option<Capabilities>, AgentError> {
            server("stop");
            self.0.capabilities().await
        }
        async fn set(
            &self,
            field: &Field,
            value: &str,
        ) -> Result<Option<Capabilities>, AgentError> {
            self.0.set(field, value).await
        }
    }
    let (fixture, agent) = (Postgres::empty(), SimulatedAgent::new(strategy::full_capabilities()));
    let (store, step) =
        (fixture.open(), faults::step(json!({"operation": "set", "model": "luna"})));
    block_on(store.create_session("task", "session", "codex-acp")).unwrap();
    let session = Session::new(&store, Catalogue::builtin(), "task", "session");
    assert_eq!(block_on(session.initialize(&agent, Start::First, None)).warning, None);

    let outcome = block_on(session.enter_step(&Stopping(&agent), &step));
    server("start");
    assert!(outcome.warning.unwrap().message.contains("may not survive a restart"));
    // The agent has a model that was never stored, so that is told once.
    let warning = block_on(session.enter_step(&agent, &step)).warning.unwrap();
    assert!(warning.message.contains("from `sol` to `luna`") && warning.fields.is_empty());

    // Between entries, a restart goes unnoticed.
    server("stop");
    server("start");
    assert_eq!(block_on(session.enter_step(&agent, &step)).warning, None);
    assert_eq!(
        Postgres::at(&fixture.url).stored("session")["runtime_config_overrides"]["model"],
        "luna"
    );
}
