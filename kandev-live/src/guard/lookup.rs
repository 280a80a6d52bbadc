//! What the guard asks Kandev.

use kandev_rules::{Descriptor, Step};
use kandev_session::find_original;
use serde::Deserialize;

use super::Guarded;
use super::memory::FirstSession;
use crate::server::StoredSession;
use crate::{Server, ServerError, StoredBoard};

/// The step that a task is in.
pub(super) struct Place {
    workflow_id: String,
    pub(super) step_id: String,
    pub(super) step: Step,
}

#[derive(Deserialize)]
struct Task {
    /// Required, so that a reply of another shape isn't taken for a task without a step.
    #[serde(rename = "id")]
    _id: String,
    workflow_id: Option<String>,
    workflow_step_id: Option<String>,
}

impl StoredSession {
    /// The session's profile as Kandev noted it. The model there may have followed later changes.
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
    pub(super) fn board_of(&self, place: &Place) -> Result<StoredBoard, ServerError> {
        self.get("/workflows/{}", &place.workflow_id)
    }

    /// All steps of the place's workflow.
    pub(super) fn steps_around(&self, place: &Place) -> Result<Vec<Step>, ServerError> {
        self.list("/workflows/{}/workflow/steps", &place.workflow_id, "steps")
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
        let settings =
            |id: Option<&str>, session: &StoredSession| match id.and_then(|id| profiles.get(id)) {
                Some(profile) => profile.settings.clone(),
                None => session.noted_profile(),
            };
        let profile_id = if guarded.profile_id.is_empty() {
            session.agent_profile_id.as_deref()
        } else {
            Some(guarded.profile_id.as_str())
        };
        let profile = settings(profile_id, session);
        if session.metadata["origin"] == "task_initial" {
            return Ok((profile, FirstSession::This));
        }
        let sessions = self.sessions_of(&guarded.task_id)?;
        let records = Vec::from_iter(sessions.iter().filter_map(StoredSession::record));
        let original = find_original(&records).session();
        let first =
            original.and_then(|original| sessions.iter().find(|stored| stored.id == original.id));
        let first_session = match first {
            Some(first) if first.id == guarded.session_id => FirstSession::This,
            Some(first) => FirstSession::Other(settings(first.agent_profile_id.as_deref(), first)),
            None => FirstSession::Unknown,
        };
        Ok((profile, first_session))
    }
}
