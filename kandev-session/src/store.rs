//! The host's storage for sessions.

use std::error::Error;

use kandev_acp_model::{Configuration, Quoted};

use crate::{Patch, SessionRecord};

/// The metadata key that [`Store::write_snapshot`] writes.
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
pub trait Store {
    /// Every session of a task, in any order; none for an unknown task.
    fn sessions(
        &self,
        task_id: &str,
    ) -> impl Future<Output = Result<Vec<SessionRecord>, StoreError>>;

    /// Sets and removes single fields of a session's stored layers.
    fn patch(
        &self,
        session_id: &str,
        patch: &Patch,
    ) -> impl Future<Output = Result<(), StoreError>>;

    /// Stores `snapshot` under [`SNAPSHOT_KEY`] unless that key exists, even as null. Returns
    /// whether it did.
    fn write_snapshot(
        &self,
        session_id: &str,
        snapshot: &Configuration,
    ) -> impl Future<Output = Result<bool, StoreError>>;

    /// Whether [`Self::patch`] keeps a patch's [`events`](Patch::events). Only then are any made.
    fn keeps_history(&self) -> bool {
        false
    }
}
