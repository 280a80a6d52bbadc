//! A session, as Kandev's API gives it.

use kandev_acp_model::Configuration;
use kandev_session::SessionRecord;
use serde::Deserialize;
use serde_json::Value;

use super::{Server, ServerError};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct StoredSession {
    pub(crate) id: String,
    pub(crate) agent_profile_id: Option<String>,
    started_at: Option<String>,
    pub(crate) metadata: Value,
    agent_profile_snapshot: Value,
}

impl StoredSession {
    pub(crate) fn record(&self) -> Option<SessionRecord> {
        let mut record =
            SessionRecord::new(&self.id, &self.metadata, &self.agent_profile_snapshot).ok()?;
        let started_at =
            self.started_at.as_ref().and_then(|time| time.parse::<jiff::Timestamp>().ok());
        record.started_at = started_at.and_then(|time| time.try_into().ok());
        Some(record)
    }

    pub(crate) fn snapshot(&self) -> Option<Configuration> {
        self.record()?.snapshot().cloned()
    }

    /// What picks and Kandev's rules have set. The chat's selector stores a model as an option too.
    pub(crate) fn overrides(&self) -> Configuration {
        let mut overrides =
            self.record().map(|record| record.layers().overrides.clone()).unwrap_or_default();
        let as_option = overrides.config_options.remove("model");
        overrides.model = overrides.model.or(as_option);
        overrides.config_options.remove("mode");
        overrides
    }

    /// The last pick in the chat's selector.
    pub(crate) fn picked_model(&self) -> Option<&str> {
        self.metadata["runtime_config_overrides"]["config_options"]["model"].as_str()
    }

    /// What the agent last reported.
    pub(crate) fn reported(&self) -> Configuration {
        self.record().map(|record| record.layers().runtime.clone()).unwrap_or_default()
    }
}

impl Server {
    pub(crate) fn stored_session(&self, id: &str) -> Result<StoredSession, ServerError> {
        #[derive(Deserialize)]
        struct Reply {
            session: StoredSession,
        }
        let Reply { session } = self.get("/task-sessions/{}", id)?;
        Ok(session)
    }

    pub(crate) fn sessions_of(&self, task_id: &str) -> Result<Vec<StoredSession>, ServerError> {
        self.list("/tasks/{}/sessions", task_id, "sessions")
    }
}
