//! Both stores, on real databases. Each test in `common`, `faults` and `tasks` runs on each.
#![cfg(test)]
#![cfg(all(feature = "postgres", feature = "sqlite"))]

macro_rules! on_this_database {
    ($fixture:ty $(, #[$attribute:meta])?) => {
        on_this_database!(@each $fixture, [$(#[$attribute])?],
            common::conforms, common::conforms_on_kandevs_own_table, common::marks_one_of_several_racing_sessions,
            common::keeps_the_acp_id, common::reads_kandevs_columns,
            common::reads_a_table_without_the_columns_for_routing,
            common::waits_for_a_lock_within_a_bound,
            common::opens_what_version_0_1_wrote, faults::recovers_from_each_failed_call,
            faults::loses_nothing_among_eight_processes, faults::keeps_acknowledged_writes_through_100_kills,
            tasks::conforms_as_a_task_store, tasks::conforms_as_a_task_store_on_kandevs_tables,
            tasks::names_a_task_that_kandev_lacks, tasks::ignores_another_programs_tasks_table,
            tasks::starts_a_session_after_one_from_the_future, tasks::lists_tasks,
            tasks::keeps_a_history_only_when_asked, tasks::deletes_the_history_with_its_session,
            tasks::undoes_a_write_whose_event_is_refused, tasks::opens_what_version_0_2_wrote);

        // `Send` is known only of a concrete store, so this one can't be generic.
        #[test]
        $(#[$attribute])?
        fn an_operation_runs_in_a_spawned_task() {
            let fixture = <$fixture>::empty();
            let (store, step) = (fixture.open(), crate::faults::step(serde_json::json!({"operation": "set", "model": "luna"})));
            let operation = async move {
                store.create_session("task", "session", "codex-acp").await.unwrap();
                let session = kandev_session::Session::new(&store, kandev_acp_model::Catalogue::builtin(), "task", "session");
                session.record_step(&step, kandev_session::Start::First).await
            };
            assert_eq!(block_on(crate::RUNTIME.spawn(operation)).unwrap().warning, None);
        }
    };
    (@each $fixture:ty, $attributes:tt, $($module:ident::$name:ident),*) => {
        $(on_this_database!(@one $fixture, $attributes, $module, $name);)*
    };
    (@one $fixture:ty, [$($attributes:tt)*], $module:ident, $name:ident) => {
        #[test]
        $($attributes)*
        fn $name() {
            crate::$module::$name::<$fixture>();
        }
    };
}

mod address;
mod common;
mod faults;
mod postgres;
mod postgres_connections;
mod postgres_fixture;
mod postgres_locks;
#[cfg(unix)]
mod read_only_folder;
mod sqlite;
mod tasks;

use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use kandev_host::AnyStore;
use kandev_testkit::conformance::StoreFixture;
use serde_json::Value;
use tokio::runtime::Runtime;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// Runs the current test again, in a new process of this program.
fn rerun(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.arg(std::thread::current().name().unwrap());
    command.args(["--exact", "--include-ignored", "--nocapture", "--quiet"]);
    command
}

/// Kandev's layout, as far as it is known.
const KANDEV_TABLES: &str = "
    CREATE TABLE tasks (id TEXT PRIMARY KEY);
    CREATE TABLE task_sessions (id TEXT PRIMARY KEY, task_id TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
        agent_profile_id TEXT, execution_profile_id TEXT DEFAULT '', name TEXT, review_status TEXT, metadata TEXT DEFAULT '{}',
        agent_profile_snapshot TEXT DEFAULT '{}', state TEXT DEFAULT 'CREATED', is_primary INTEGER DEFAULT 0,
        is_passthrough INTEGER DEFAULT 0, started_at TIMESTAMP NOT NULL, updated_at TIMESTAMP NOT NULL, completed_at TIMESTAMP);
    INSERT INTO tasks VALUES ('task')";

/// A database, with a connection of the test's own.
trait Fixture: StoreFixture<Store: Send + Sync> {
    /// What format 0.2 looks like here.
    const VERSION_0_2: &str;

    /// A new one, with no table.
    fn empty() -> Self;

    /// The one that another process made.
    fn at(address: &str) -> Self;

    fn address(&self) -> String;

    fn execute(&self, sql: &str);

    fn count(&self, table: &str) -> i64;

    fn impatient(&self, patience: Duration) -> Self::Store;

    fn with_table() -> Self
    where
        Self: Sized,
    {
        let fixture = Self::empty();
        fixture.open();
        fixture
    }

    fn any(&self) -> AnyStore {
        block_on(AnyStore::open(&self.address().parse().unwrap())).unwrap()
    }

    fn with_history(&self) -> AnyStore {
        block_on(self.any().with_history()).unwrap()
    }

    fn stored(&self, session_id: &str) -> Value {
        serde_json::from_str(&self.metadata(session_id)).unwrap()
    }
}
