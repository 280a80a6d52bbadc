//! What the two databases have in common.

use std::time::Duration;

use kandev_session::{SessionRecord, Store, StoreError};
use serde_json::{Value, json};

/// The metadata key under which a session's ACP id is kept.
pub(crate) const ACP_ID_KEY: &str = "kandev_workflow_acp_session_id";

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

pub(crate) fn profile_snapshot(agent_name: &str) -> String {
    json!({"agent_name": agent_name}).to_string()
}

/// A session's `metadata` column, if its row exists.
pub(crate) struct Stored(pub(crate) Option<Option<String>>);

impl Stored {
    /// Why a write changed nothing, if that is an error.
    pub(crate) fn check(&self, session_id: &str) -> Result<(), StoreError> {
        let metadata =
            self.0.as_ref().ok_or_else(|| StoreError::UnknownSession(session_id.to_owned()))?;
        SessionRecord::parse(session_id, metadata.as_deref(), None).map(drop)
    }

    pub(crate) fn acp_session_id(self, session_id: &str) -> Result<Option<String>, StoreError> {
        self.check(session_id)?;
        let metadata: Option<Value> =
            self.0.flatten().and_then(|text| serde_json::from_str(&text).ok());
        Ok(metadata.and_then(|metadata| Some(metadata[ACP_ID_KEY].as_str()?.to_owned())))
    }
}

/// For a write that must change its row: it can only fail to if the row was replaced meanwhile.
pub(crate) fn must_change(has_changed: bool) -> Result<(), StoreError> {
    has_changed
        .then_some(())
        .ok_or_else(|| StoreError::backend("the session's row changed during the write"))
}
