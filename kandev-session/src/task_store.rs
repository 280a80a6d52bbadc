//! The storage that takes a task from one session to another.

use kandev_acp_model::Configuration;
use serde_json::{Value, json};

use crate::{AgentProfile, Patch, Recorded, SessionRecord, SessionState, Store, StoreError};

/// What the `Engine` needs of a database. Unlike a [`Store`]'s, its futures are `Send`.
///
/// Each write is atomic, also against other processes, and durable when it returns. It leaves every
/// key that it doesn't name as it was.
#[auto_impl::auto_impl(Arc)]
pub trait TaskStore: Send + Sync + 'static {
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

    /// Stores `snapshot` under [`SNAPSHOT_KEY`](crate::SNAPSHOT_KEY) unless that key exists, even
    /// as null. Returns whether it did.
    fn save_snapshot(
        &self,
        session_id: &str,
        snapshot: &Configuration,
    ) -> impl Future<Output = Result<bool, StoreError>> + Send;

    /// Locks the task and loads its sessions. Unless [`Switch::is_current`] holds for them, changes
    /// nothing and returns false. Otherwise it carries out every field of the switch.
    fn switch(&self, switch: &Switch) -> impl Future<Output = Result<bool, StoreError>> + Send;

    /// Whether this store keeps a history. If not, the engine leaves each patch's [`events`](Patch::events) empty.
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

    /// This store as a [`Store`], for a [`Session`](crate::Session).
    #[auto_impl(keep_default_for(Arc))]
    fn as_store(&self) -> AsStore<'_, Self> {
        AsStore(self)
    }
}

/// What [`TaskStore::as_store`] gives.
#[derive(Debug)]
pub struct AsStore<'a, S: ?Sized>(&'a S);

impl<S: TaskStore + ?Sized> Store for AsStore<'_, S> {
    async fn sessions(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        self.0.load(task_id).await
    }

    async fn patch(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        self.0.save(session_id, patch).await
    }

    async fn write_snapshot(&self, id: &str, snapshot: &Configuration) -> Result<bool, StoreError> {
        self.0.save_snapshot(id, snapshot).await
    }

    fn keeps_history(&self) -> bool {
        self.0.has_history()
    }
}

/// A change of a task's active session, made in one transaction.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Switch {
    /// The task.
    pub task_id: String,
    /// The session that becomes the task's only one with `is_primary`.
    pub session_id: String,
    /// The row to insert first, if that session is new. It starts after all the others.
    pub new_row: Option<NewRow>,
    /// The session whose `state` becomes `COMPLETED`.
    pub finished: Option<String>,
    /// What to save for the active session.
    pub patch: Patch,
    seen: Vec<Mark>,
}

/// The JSON columns of a new session.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NewRow {
    /// For `metadata`.
    pub metadata: Value,
    /// For `agent_profile_snapshot`.
    pub profile_snapshot: Value,
}

/// All of a session that routing depends on: its id, whether it is active, whether it is finished, and its step.
type Mark = (String, bool, bool, Option<String>);

fn marks(sessions: &[SessionRecord]) -> Vec<Mark> {
    let mark = |session: &SessionRecord| {
        let is_finished = session.state == SessionState::Finished;
        (session.id.clone(), session.is_primary, is_finished, session.progress.step.clone())
    };
    let mut marks: Vec<Mark> = sessions.iter().map(mark).collect();
    marks.sort();
    marks
}

impl Switch {
    /// A switch to an existing session, decided on the sessions `seen`.
    pub fn to(task_id: &str, session_id: &str, seen: &[SessionRecord]) -> Self {
        Self {
            task_id: task_id.to_owned(),
            session_id: session_id.to_owned(),
            new_row: None,
            finished: None,
            patch: Patch::new(),
            seen: marks(seen),
        }
    }

    /// This switch, to a session that it creates. A task's first is marked as its original.
    #[must_use]
    pub fn creating(self, profile: &AgentProfile) -> Self {
        let metadata = if self.seen.is_empty() {
            json!({"origin": "task_initial"})
        } else {
            json!({"created_by": "workflow_switch"})
        };
        Self { new_row: Some(NewRow { metadata, profile_snapshot: profile.to_snapshot() }), ..self }
    }

    /// Whether the task's sessions are still those that the switch was decided on.
    pub fn is_current(&self, sessions: &[SessionRecord]) -> bool {
        marks(sessions) == self.seen
    }
}
