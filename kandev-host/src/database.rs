//! What the two databases have in common.

use std::time::{Duration, SystemTime};

use kandev_session::{Patch, Recorded, SessionRecord, Store, StoreError, Switch};
use serde_json::json;

pub(crate) const HISTORY_TABLE: &str = "kandev_workflow_history";

/// How long a busy database is waited for, unless the host says otherwise.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

/// Kandev's declared types, for the columns that it shares with us.
pub(crate) const CREATE_TABLE: &str = include_str!("table.sql");

/// What a ready store does beyond [`Store`], for a host that has no session table of its own.
pub trait Database: Store {
    /// Adds a session of an agent, marked as the original if its task has no other. A session that
    /// exists is left as it is.
    fn create_session(
        &self,
        task_id: &str,
        session_id: &str,
        agent_name: &str,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// The agent's own id for a session's conversation, if one was stored.
    fn acp_session_id(
        &self,
        session_id: &str,
    ) -> impl Future<Output = Result<Option<String>, StoreError>> + Send;

    /// Stores that id, under the metadata key `kandev_workflow_acp_session_id`.
    fn set_acp_session_id(
        &self,
        session_id: &str,
        acp_session_id: &str,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;
}

/// A task that has sessions.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskSummary {
    /// The task's id.
    pub id: String,
    /// How many sessions it has.
    pub sessions: usize,
    /// The latest `updated_at` among them, if any is a time.
    pub updated_at: Option<SystemTime>,
}

/// A row to insert, while its task is locked.
pub(crate) struct NewSession<'a> {
    pub(crate) task_id: &'a str,
    pub(crate) id: &'a str,
    pub(crate) metadata: String,
    pub(crate) profile_snapshot: String,
    pub(crate) is_primary: bool,
}

impl<'a> NewSession<'a> {
    /// For [`Database::create_session`].
    pub(crate) fn of_agent(task_id: &'a str, id: &'a str, agent: &str, is_first: bool) -> Self {
        let metadata = if is_first { json!({"origin": "task_initial"}) } else { json!({}) };
        Self {
            task_id,
            id,
            metadata: metadata.to_string(),
            profile_snapshot: json!({"agent_name": agent}).to_string(),
            is_primary: is_first,
        }
    }

    pub(crate) fn of_switch(switch: &'a Switch) -> Option<Self> {
        switch.new_row.as_ref().map(|row| Self {
            task_id: &switch.task_id,
            id: &switch.session_id,
            metadata: row.metadata.to_string(),
            profile_snapshot: row.profile_snapshot.to_string(),
            is_primary: false,
        })
    }
}

/// A patch as text for the statements.
pub(crate) struct Write {
    pub(crate) merge_patch: String,
    /// Each is JSON on one line.
    pub(crate) events: Vec<String>,
}

impl Write {
    pub(crate) fn new(patch: &Patch, has_history: bool) -> Result<Self, StoreError> {
        let events = if has_history { patch.events() } else { &[] };
        let events = events.iter().map(serde_json::to_string).collect::<Result<_, _>>();
        Ok(Self {
            merge_patch: patch.to_value().to_string(),
            events: events.map_err(StoreError::backend)?,
        })
    }
}

pub(crate) fn unreadable(session_id: &str, cause: String) -> StoreError {
    StoreError::Unreadable { session_id: session_id.to_owned(), cause }
}

/// A row of the history.
pub(crate) fn recorded(
    at: Option<SystemTime>,
    session_id: &str,
    event: &str,
) -> Result<Recorded, StoreError> {
    let fault =
        |cause: String| unreadable(session_id, format!("a row of `{HISTORY_TABLE}` {cause}"));
    let event =
        serde_json::from_str(event).map_err(|error| fault(format!("is no event: {error}")))?;
    Ok(Recorded::new(at.ok_or_else(|| fault("has no time".to_owned()))?, session_id, event))
}

/// A session's `metadata` column, if its row exists.
pub(crate) struct Stored(pub(crate) Option<Option<String>>);

impl Stored {
    /// Parses the row. After a write that changed no row, its error gives the reason: no such session, or bad metadata.
    pub(crate) fn record(&self, session_id: &str) -> Result<SessionRecord, StoreError> {
        let metadata =
            self.0.as_ref().ok_or_else(|| StoreError::UnknownSession(session_id.to_owned()))?;
        SessionRecord::parse(session_id, metadata.as_deref(), None)
    }
}

/// For a write that must change its row: it can only fail to if the row was replaced meanwhile.
pub(crate) fn must_change(has_changed: bool) -> Result<(), StoreError> {
    has_changed
        .then_some(())
        .ok_or_else(|| StoreError::backend("the session's row changed during the write"))
}

/// Implements the other two traits for a [`TaskStore`](kandev_session::TaskStore) that has the
/// methods `add_session` and `stored`.
macro_rules! store_and_database {
    ($store:ty) => {
        impl kandev_session::Store for $store {
            async fn sessions(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
                self.load(task_id).await
            }

            async fn patch(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
                self.save(session_id, patch).await
            }

            async fn write_snapshot(
                &self,
                id: &str,
                snapshot: &Configuration,
            ) -> Result<bool, StoreError> {
                self.save_snapshot(id, snapshot).await
            }

            fn keeps_history(&self) -> bool {
                self.has_history()
            }
        }

        impl crate::Database for $store {
            async fn create_session(
                &self,
                task_id: &str,
                session_id: &str,
                agent_name: &str,
            ) -> Result<(), StoreError> {
                self.add_session(task_id, session_id, agent_name).await
            }

            async fn acp_session_id(&self, session_id: &str) -> Result<Option<String>, StoreError> {
                let record = self.stored(session_id).await?.record(session_id)?;
                Ok(record.conversation().map(str::to_owned))
            }

            async fn set_acp_session_id(
                &self,
                session_id: &str,
                acp_session_id: &str,
            ) -> Result<(), StoreError> {
                self.save(session_id, Patch::new().set_conversation(acp_session_id)).await
            }
        }
    };
}

pub(crate) use store_and_database;
