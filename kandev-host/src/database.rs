//! What the two databases have in common.

use std::time::{Duration, SystemTime};

use kandev_session::{NewRow, Patch, Recorded, SessionRecord, StoreError, Switch};
use serde_json::json;

pub(crate) const HISTORY_TABLE: &str = "kandev_workflow_history";

/// How long a busy database is waited for, unless the host says otherwise.
pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

/// Kandev's declared types, for the columns that it shares with us.
pub(crate) const CREATE_TABLE: &str = include_str!("table.sql");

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
    /// For a store's `create_session`.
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
        let row = switch.new_row.as_ref()?;
        Some(Self::of_row(&switch.task_id, &switch.session_id, row))
    }

    pub(crate) fn of_row(task_id: &'a str, id: &'a str, row: &NewRow) -> Self {
        Self {
            task_id,
            id,
            metadata: row.metadata.to_string(),
            profile_snapshot: row.profile_snapshot.to_string(),
            is_primary: false,
        }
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
