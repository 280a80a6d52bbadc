//! What takes a task from one session to another.

use serde_json::{Value, json};

use crate::notes::NOTES_KEY;
use crate::{AgentProfile, Patch, SessionRecord, SessionState};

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
    /// The sessions that the switch was decided on.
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

impl NewRow {
    /// The row of a session that a step opens beside the sessions `seen`. A task's first is marked as its original.
    #[doc(hidden)]
    pub fn for_step(profile: &AgentProfile, seen: &[SessionRecord]) -> Self {
        let metadata = if seen.is_empty() {
            json!({"origin": "task_initial"})
        } else {
            json!({"created_by": "workflow_switch"})
        };
        Self { metadata, profile_snapshot: profile.to_snapshot() }
    }

    /// The row of a session that is spawned beside its task's own. `is_workflow_switch` is
    /// [the winning profile's](crate::spawn::LaunchProfile::is_workflow_switch).
    #[doc(hidden)]
    pub fn helper(profile: &AgentProfile, is_workflow_switch: bool) -> Self {
        let mut metadata = json!({NOTES_KEY: {"is_helper": true}});
        if is_workflow_switch {
            metadata["created_by"] = json!("workflow_switch");
        }
        Self { metadata, profile_snapshot: profile.to_snapshot() }
    }
}

/// All of a session that routing depends on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Mark {
    id: String,
    is_primary: bool,
    is_finished: bool,
    step: Option<String>,
}

/// The marks of these sessions, sorted, since a store gives sessions in any order.
fn marks(sessions: &[SessionRecord]) -> Vec<Mark> {
    let mark = |session: &SessionRecord| Mark {
        id: session.id.clone(),
        is_primary: session.is_primary,
        is_finished: session.state == SessionState::Finished,
        step: session.place.step.clone(),
    };
    let mut marks: Vec<Mark> = sessions.iter().map(mark).collect();
    marks.sort();
    marks
}

impl Switch {
    /// A switch to an existing session, decided on the sessions `seen`.
    #[doc(hidden)]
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

    /// This switch, to a session that it creates with this row.
    #[must_use]
    #[doc(hidden)]
    pub fn creating(self, row: NewRow) -> Self {
        Self { new_row: Some(row), ..self }
    }

    /// Whether the task's sessions are still those that the switch was decided on.
    pub fn is_current(&self, sessions: &[SessionRecord]) -> bool {
        marks(sessions) == self.seen
    }
}
