//! Either store.

use kandev_acp_model::Configuration;
use kandev_session::{NewRow, Patch, Recorded, SessionRecord, StoreError, Switch, TaskStore};

#[cfg(feature = "postgres")]
use crate::PostgresStore;
#[cfg(feature = "sqlite")]
use crate::SqliteStore;
use crate::address::Place;
use crate::{Address, TaskSummary};

/// A single store type for a host that picks its database at run time. The store's futures are `Send`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum AnyStore {
    /// SQLite.
    #[cfg(feature = "sqlite")]
    Sqlite(SqliteStore),
    /// PostgreSQL.
    #[cfg(feature = "postgres")]
    Postgres(PostgresStore),
}

macro_rules! on_either {
    ($any:expr, $store:ident => $call:expr) => {
        match $any {
            #[cfg(feature = "sqlite")]
            AnyStore::Sqlite($store) => $call,
            #[cfg(feature = "postgres")]
            AnyStore::Postgres($store) => $call,
        }
    };
}

impl AnyStore {
    /// Opens a database, and creates the session table, or the SQLite file, where there is none.
    pub async fn open(address: &Address) -> Result<Self, StoreError> {
        match &address.0 {
            #[cfg(feature = "sqlite")]
            Place::Sqlite(path) => SqliteStore::open(path).await.map(Self::Sqlite),
            #[cfg(feature = "postgres")]
            Place::Postgres(server) => PostgresStore::open(server).await.map(Self::Postgres),
        }
    }

    /// Opens an existing database, and creates nothing. Every write fails.
    pub async fn open_read_only(address: &Address) -> Result<Self, StoreError> {
        match &address.0 {
            #[cfg(feature = "sqlite")]
            Place::Sqlite(path) => SqliteStore::open_read_only(path).await.map(Self::Sqlite),
            #[cfg(feature = "postgres")]
            Place::Postgres(server) => PostgresStore::open_read_only(server).map(Self::Postgres),
        }
    }

    /// This store, keeping a history in the table `kandev_workflow_history`, which it creates where
    /// there is none.
    pub async fn with_history(self) -> Result<Self, StoreError> {
        match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(store) => store.with_history().await.map(Self::Sqlite),
            #[cfg(feature = "postgres")]
            Self::Postgres(store) => store.with_history().await.map(Self::Postgres),
        }
    }

    /// Every task that has a session, in the order of their ids' bytes.
    pub async fn tasks(&self) -> Result<Vec<TaskSummary>, StoreError> {
        on_either!(self, store => store.tasks().await)
    }

    /// Adds a session of an agent, marked as the original if its task has no other. A session that
    /// exists is left as it is.
    pub async fn create_session(
        &self,
        task_id: &str,
        id: &str,
        agent: &str,
    ) -> Result<(), StoreError> {
        on_either!(self, store => store.create_session(task_id, id, agent).await)
    }
}

impl TaskStore for AnyStore {
    async fn load(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        on_either!(self, store => store.load(task_id).await)
    }

    async fn save(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        on_either!(self, store => store.save(session_id, patch).await)
    }

    async fn save_snapshot(&self, id: &str, snapshot: &Configuration) -> Result<bool, StoreError> {
        on_either!(self, store => store.save_snapshot(id, snapshot).await)
    }

    async fn switch(&self, switch: &Switch) -> Result<bool, StoreError> {
        on_either!(self, store => store.switch(switch).await)
    }

    async fn add_helper(&self, task_id: &str, id: &str, row: &NewRow) -> Result<(), StoreError> {
        on_either!(self, store => store.add_helper(task_id, id, row).await)
    }

    fn has_history(&self) -> bool {
        on_either!(self, store => store.has_history())
    }

    async fn history(&self, task_id: &str) -> Result<Vec<Recorded>, StoreError> {
        on_either!(self, store => store.history(task_id).await)
    }
}
