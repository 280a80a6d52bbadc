//! The host's storage for sessions.

use std::error::Error;

use kandev_acp_model::{Configuration, Quoted};

use crate::{NewRow, Patch, Recorded, SessionRecord, Switch};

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
    /// The store leaves out the [`TaskStore`] method with this name.
    #[error("this store has no `{0}`, which the engine needs")]
    Unsupported(&'static str),
}

impl StoreError {
    /// Wraps a database's error.
    pub fn backend(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::Backend(error.into())
    }
}

/// Reads a task's sessions and writes their metadata.
///
/// Each write is atomic, also against other processes, and durable when it returns. `kandev-testkit` checks
/// these promises, and names a broken one in the same words:
///
/// - a task's sessions are read, and no others
/// - a patch sets and removes only the fields it names
/// - other keys of the metadata stay as they are
/// - empty and null metadata count as an empty object
/// - ids, option names and values are data
/// - the snapshot is written once
/// - concurrent patches lose no update
/// - one of several racing snapshots is kept
/// - an unknown session is an error: [`StoreError::UnknownSession`]
/// - unreadable metadata is an error, and is never overwritten: [`StoreError::Unreadable`]
///
/// A store for the `Engine` promises these too:
///
/// - a new session is stored whole, and starts after the others
/// - a switch leaves one primary session, and finishes only the one it names
/// - a stale switch is refused, and changes nothing
/// - one of several racing switches is made
/// - a switch that fails changes nothing
/// - a helper is stored whole, and changes no other session
/// - every key of a patch is saved, and no other changes
/// - concurrent saves lose nothing, and the history has their order
/// - a task's history has its sessions' events, oldest first
/// - a save that fails leaves no event
///
/// Where you hold a lock, [`Patch::apply`] merges a patch into the metadata. In SQL, [`Patch::to_value`] is a JSON
/// merge patch. Read each row with [`SessionRecord::parse`].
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
        async { Err(StoreError::Unsupported("switch")) }
    }

    /// Inserts a spawned session, which starts after the task's others and is not primary. It changes no other row.
    ///
    /// A store whose host never spawns through the `Engine` can leave this out.
    fn add_helper(
        &self,
        _task_id: &str,
        _session_id: &str,
        _row: &NewRow,
    ) -> impl Future<Output = Result<(), StoreError>> + Send {
        async { Err(StoreError::Unsupported("add_helper")) }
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
