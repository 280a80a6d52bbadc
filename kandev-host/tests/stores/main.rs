//! Both stores, on real databases. Each test in `common` and `faults` runs on each.
#![cfg(test)]
#![cfg(all(feature = "postgres", feature = "sqlite"))]

macro_rules! on_this_database {
    ($fixture:ty $(, #[$attribute:meta])?) => {
        on_this_database!(@each $fixture, [$(#[$attribute])?],
            common::conforms, common::conforms_on_kandevs_own_table, common::marks_one_of_several_racing_sessions,
            common::keeps_the_acp_id, common::reads_kandevs_columns, common::waits_for_a_lock_within_a_bound,
            common::opens_what_version_0_1_wrote, faults::recovers_from_each_failed_call,
            faults::loses_nothing_among_eight_processes, faults::keeps_acknowledged_writes_through_100_kills);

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

mod common;
mod faults;
mod postgres;
mod sqlite;

use std::sync::LazyLock;
use std::time::Duration;

use kandev_host::Database;
use kandev_testkit::conformance::StoreFixture;
use serde_json::Value;
use tokio::runtime::Runtime;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// A database, with a connection of the test's own.
trait Fixture: StoreFixture<Store: Database + Send + Sync> {
    /// A new one, with no table.
    fn empty() -> Self;

    /// The one that another process made.
    fn at(address: &str) -> Self;

    fn address(&self) -> String;

    fn execute(&self, sql: &str);

    fn impatient(&self, patience: Duration) -> Self::Store;

    fn with_table() -> Self
    where
        Self: Sized,
    {
        let fixture = Self::empty();
        fixture.open();
        fixture
    }

    fn stored(&self, session_id: &str) -> Value {
        serde_json::from_str(&self.metadata(session_id)).unwrap()
    }
}
