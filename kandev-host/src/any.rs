//! Either store.

use kandev_acp_model::Configuration;
use kandev_session::{Patch, SessionRecord, Store, StoreError};

use crate::{Database, PostgresStore, SqliteStore};

/// One type for a host that picks its database at run time. Its futures are `Send`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum AnyStore {
    /// SQLite.
    Sqlite(SqliteStore),
    /// PostgreSQL.
    Postgres(PostgresStore),
}

macro_rules! forward {
    ($($method:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        async fn $method(&self, $($argument: $kind),*) -> Result<$result, StoreError> {
            match self {
                Self::Sqlite(store) => store.$method($($argument),*).await,
                Self::Postgres(store) => store.$method($($argument),*).await,
            }
        }
    )*};
}

impl Store for AnyStore {
    forward! {
        sessions(task_id: &str) -> Vec<SessionRecord>;
        patch(session_id: &str, patch: &Patch) -> ();
        write_snapshot(session_id: &str, snapshot: &Configuration) -> bool;
    }
}

impl Database for AnyStore {
    forward! {
        create_session(task_id: &str, session_id: &str, agent_name: &str) -> ();
        acp_session_id(session_id: &str) -> Option<String>;
        set_acp_session_id(session_id: &str, acp_session_id: &str) -> ();
    }
}
