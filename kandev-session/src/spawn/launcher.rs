//! What the tool needs from the host.

use serde::{Deserialize, Serialize};

use super::{Caller, Conflict, LaunchProfile};

/// A task, as far as spawning cares. An empty id means none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SpawnTask {
    /// The workspace that it belongs to.
    pub workspace_id: String,
    /// The task's current step; `None` if it has none, or the step cannot be loaded.
    pub step: Option<StepProfiles>,
    /// The profile of its primary session.
    pub primary_profile_id: String,
}

/// The profiles that a workflow has for one step. An empty id means none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct StepProfiles {
    /// The step's own `agent_profile_id`.
    pub pinned: String,
    /// The workflow's `agent_profile_id`; empty too if the workflow cannot be loaded.
    pub workflow_default: String,
}

/// Where an existing session belongs, and what it runs with.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SessionProfile {
    /// The id of the session's task.
    pub task_id: String,
    /// The session's `agent_profile_id`.
    pub agent_profile_id: String,
}

/// The session to start.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SessionToStart {
    /// The task that gets the session.
    pub task_id: String,
    /// The session's first prompt.
    pub prompt: String,
    /// The profile that won.
    pub profile: LaunchProfile,
    /// Who asked.
    pub caller: Caller,
}

/// A session that was started: the launcher's result, and the tool's response.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Spawned {
    /// The id of the new session's task.
    pub task_id: String,
    /// The new session's id.
    pub session_id: String,
    /// The new session's state, normally `STARTING`.
    pub state: String,
    /// The `agent_profile_id` in its row. For a dynamic profile that is the dynamic one, not the
    /// `execution_profile_id` that it was routed to.
    pub agent_profile_id: String,
}

/// Why one of the [`Launcher`]'s calls failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "kind", content = "detail", rename_all = "snake_case")]
#[non_exhaustive]
pub enum LaunchError {
    /// The task's workspace cannot be attached.
    #[error(transparent)]
    Conflict(Conflict),
    /// Anything else, an unknown profile included.
    #[error("{0}")]
    Failed(String),
}

/// The host's tasks and sessions.
pub trait Launcher {
    /// The task with this id, if there is one.
    fn task(&self, task_id: &str) -> impl Future<Output = Result<Option<SpawnTask>, LaunchError>>;

    /// The session with this id, if there is one.
    fn session(
        &self,
        session_id: &str,
    ) -> impl Future<Output = Result<Option<SessionProfile>, LaunchError>>;

    /// Starts a session in the task's existing workspace, with no overrides.
    ///
    /// It never makes a replacement checkout: a workspace that cannot be attached is a
    /// [`LaunchError::Conflict`]. The tool calls it at most once.
    fn launch(&self, launch: &SessionToStart)
    -> impl Future<Output = Result<Spawned, LaunchError>>;

    /// Names a session that has just been launched.
    fn rename(&self, session_id: &str, name: &str)
    -> impl Future<Output = Result<(), LaunchError>>;
}
