//! What the guard asks Kandev.

use kandev_acp_model::Configuration;
use kandev_rules::{Descriptor, Step};
use kandev_session::{SessionRecord, find_original};
use serde::Deserialize;
use serde_json::Value;

use super::Guarded;
use super::memory::FirstSession;
use crate::{Board, Server, ServerError};

/// The step that a task is in.
pub(super) struct Place {
    workflow_id: String,
    pub(super) step_id: String,
    pub(super) step: Step,
}

#[derive(Deserialize)]
struct Task {
    /// Demanded, so that a reply of another shape isn't taken for a task without a step.
    #[serde(rename = "id")]
    _id: String,
    workflow_id: Option<String>,
    workflow_step_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StoredSession {
    id: String,
    agent_profile_id: Option<String>,
    started_at: Option<String>,
    metadata: Value,
    agent_profile_snapshot: Value,
}

impl StoredSession {
    fn record(&self) -> Option<SessionRecord> {
        let mut record =
            SessionRecord::new(&self.id, &self.metadata, &self.agent_profile_snapshot).ok()?;
        let started_at =
            self.started_at.as_ref().and_then(|time| time.parse::<jiff::Timestamp>().ok());
        record.started_at = started_at.and_then(|time| time.try_into().ok());
        Some(record)
    }

    pub(super) fn snapshot(&self) -> Option<Configuration> {
        self.record()?.snapshot().cloned()
    }

    /// What picks and Kandev's rules have set. Its selector stores a model as an option too.
    pub(super) fn overrides(&self) -> Configuration {
        let mut overrides =
            self.record().map(|record| record.layers().overrides.clone()).unwrap_or_default();
        let as_option = overrides.config_options.remove("model");
        overrides.model = overrides.model.or(as_option);
        overrides.config_options.remove("mode");
        overrides
    }

    /// What the agent last reported.
    pub(super) fn reported(&self) -> Configuration {
        self.record().map(|record| record.layers().runtime.clone()).unwrap_or_default()
    }

    /// Its profile as Kandev noted it. The model there may have followed later changes.
    fn noted_profile(&self) -> Descriptor {
        let profile = self.record().map(|record| record.profile()).unwrap_or_default();
        let mut settings = Descriptor::new(profile.family.unwrap_or_default());
        settings.model = profile.values.model.unwrap_or_default();
        settings.config_options = Some(profile.values.config_options);
        settings
    }
}

impl Server {
    /// `None` for a task that is in no step, such as a quick chat.
    pub(super) fn place_of(&self, task_id: &str) -> Result<Option<Place>, ServerError> {
        #[derive(Deserialize)]
        struct Reply {
            step: Step,
        }
        let task: Task = self.get("/tasks/{}", task_id)?;
        let Some(step_id) = task.workflow_step_id.filter(|id| !id.is_empty()) else {
            return Ok(None);
        };
        let Reply { step } = self.get("/workflow/steps/{}", &step_id)?;
        Ok(Some(Place { workflow_id: task.workflow_id.unwrap_or_default(), step_id, step }))
    }

    /// The place's workflow, without its steps.
    pub(super) fn board_of(&self, place: &Place) -> Result<Board, ServerError> {
        self.get("/workflows/{}", &place.workflow_id)
    }

    pub(super) fn steps_around(&self, place: &Place) -> Result<Vec<Step>, ServerError> {
        self.list("/workflows/{}/workflow/steps", &place.workflow_id, "steps")
    }

    pub(super) fn stored_session(&self, id: &str) -> Result<StoredSession, ServerError> {
        #[derive(Deserialize)]
        struct Reply {
            session: StoredSession,
        }
        self.get("/task-sessions/{}", id).map(|Reply { session }| session)
    }

    /// The id of the last move that a session has taken part in; `None` also if this Kandev keeps no such history.
    pub(super) fn last_move(&self, session_id: &str) -> Result<Option<u64>, ServerError> {
        #[derive(Deserialize)]
        struct Move {
            id: u64,
        }
        match self.list::<Move>("/sessions/{}/workflow/history", session_id, "history") {
            Ok(moves) => Ok(moves.iter().map(|each| each.id).max()),
            Err(ServerError::Refused { status: 404, .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A session's profile, and which session its task began with.
    pub(super) fn origins(
        &self,
        guarded: &Guarded,
        session: &StoredSession,
    ) -> Result<(Descriptor, FirstSession), ServerError> {
        let profiles = self.profiles()?;
        let settings = |id: Option<&str>, session: &StoredSession| {
            id.and_then(|id| profiles.get(id))
                .map_or_else(|| session.noted_profile(), |profile| profile.settings.clone())
        };
        let profile_id = Some(guarded.profile_id.as_str()).filter(|id| !id.is_empty());
        let profile = settings(profile_id.or(session.agent_profile_id.as_deref()), session);
        if session.metadata["origin"] == "task_initial" {
            return Ok((profile, FirstSession::This));
        }
        let sessions: Vec<StoredSession> =
            self.list("/tasks/{}/sessions", &guarded.task_id, "sessions")?;
        let records = Vec::from_iter(sessions.iter().filter_map(StoredSession::record));
        let original = find_original(&records).session();
        let first_session = match sessions
            .iter()
            .find(|other| original.is_some_and(|original| original.id == other.id))
        {
            Some(first) if first.id == guarded.session_id => FirstSession::This,
            Some(first) => FirstSession::Other(settings(first.agent_profile_id.as_deref(), first)),
            None => FirstSession::Unknown,
        };
        Ok((profile, first_session))
    }
}
