//! The host's storage for sessions.

use std::error::Error;

use kandev_acp_model::{Configuration, Quoted};

use crate::{Patch, Recorded, SessionRecord, Switch};

/// The metadata key that [`TaskStore::save_snapshot`] writes.
pub const SNAPSHOT_KEY: &str = "original_effective_config";

/// Why a store failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// No session has this id.
    #[error("session {} does not exist", Quoted(.0))]
    UnknownSession(String),
    /// A session's stored data can't be understood. It must be left as it is.
    #[error("session {} has unreadable data: {cause}", Quoted(session_id))]
    Unreadable {
        /// The session.
        session_id: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The database failed, or stayed busy for too long.
    #[error(transparent)]
    Backend(Box<dyn Error + Send + Sync>),
    /// The database's `tasks` table has no such row, which a session needs.
    #[error("task {} does not exist; Kandev's database takes sessions only for its own tasks", Quoted(.0))]
    UnknownTask(String),
}

impl StoreError {
    /// Wraps a database's error.
    pub fn backend(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::Backend(error.into())
    }
}

/// Reads a task's sessions and writes their metadata.
///
/// Each write is atomic, also against other processes, and durable when it returns. It leaves every
/// key that it doesn't name as it was.
#[auto_impl::auto_impl(&, Arc, Box)]
pub trait TaskStore: Send + Sync {
    /// Every session of a task, in any order, with `started_at`, `is_primary` and `state` filled in.
    fn load(
        &self,
        task_id: &str,
    ) -> impl Future<Output = Result<Vec<SessionRecord>, StoreError>> + Send;

    /// Applies a patch to a session's metadata, by [`Patch::apply`] or [`Patch::to_value`], and
    /// appends its events to the history if there is one.
    fn save(
        &self,
        session_id: &str,
        patch: &Patch,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// Stores `snapshot` under [`SNAPSHOT_KEY`] unless that key exists, even
    /// as null. Returns whether it did.
    fn save_snapshot(
        &self,
        session_id: &str,
        snapshot: &Configuration,
    ) -> impl Future<Output = Result<bool, StoreError>> + Send;

    /// Locks the task and loads its sessions. Unless [`Switch::is_current`] holds for them, changes
    /// nothing and returns false. Otherwise it carries out every field of the switch.
    ///
    /// Only the `Engine` switches, so a store for a [`Session`](crate::Session) can leave this out.
    fn switch(&self, _switch: &Switch) -> impl Future<Output = Result<bool, StoreError>> + Send {
        async { Err(StoreError::backend("this store has no `switch`, which the engine needs")) }
    }

    /// Whether this store keeps a history. If not, each patch's [`events`](Patch::events) are empty.
    fn has_history(&self) -> bool {
        false
    }

    /// The events of all of a task's sessions, oldest first.
    fn history(
        &self,
        _task_id: &str,
    ) -> impl Future<Output = Result<Vec<Recorded>, StoreError>> + Send {
        async { Ok(Vec::new()) }
    }
}
