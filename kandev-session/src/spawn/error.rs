//! The tool's errors, in Kandev's shape.

use kandev_acp_model::Quoted;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

use super::LaunchError;
use crate::sanitize;

/// Why a task's workspace cannot be attached. Each is recoverable.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Conflict {
    /// The first launch is still making it.
    #[error("the task's workspace is still being prepared")]
    WorkspacePreparing,
    /// The workspace is not in a state that another session can share.
    #[error("the task's workspace cannot be attached safely")]
    WorkspaceReuseUnsafe,
    /// The workspace's executor has no way to share the workspace.
    #[error("the task's executor cannot share its workspace")]
    WorkspaceReuseUnsupported,
}

impl Conflict {
    fn retry(self) -> &'static str {
        match self {
            Self::WorkspacePreparing => {
                "wait until the task's first session has started, then call again"
            }
            Self::WorkspaceReuseUnsafe => "restore or reset the task's workspace, then call again",
            Self::WorkspaceReuseUnsupported => {
                "move the task to an executor that can, then call again"
            }
        }
    }
}

/// Why the tool gives no session. Its JSON is Kandev's `{code, message, details?}`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SpawnError {
    /// The arguments don't match the tool's schema.
    #[error("cannot read the arguments: {0}")]
    BadRequest(String),
    /// The value with this name is empty.
    #[error("`{0}` is required")]
    Missing(&'static str),
    /// No task has this id.
    #[error("task {} does not exist", Quoted(.0))]
    UnknownTask(String),
    /// The task with this id is in another workspace than the caller's.
    #[error("task {} is in another workspace", Quoted(.0))]
    OtherWorkspace(String),
    /// The task's workspace cannot be attached. The message holds the advice too, because the
    /// calling agent sees no details.
    #[error("{}: {}", .0, .0.retry())]
    Conflict(Conflict),
    /// Every candidate profile is empty.
    #[error("no agent profile applies to this task: pass `agent_profile_id`")]
    NoProfile,
    /// The session with this id was started, but the host does not say with which profile.
    #[error("session {} was started, but its profile is unknown; do not spawn it again", Quoted(.0))]
    UnknownProfile(String),
    /// A look-up or the launch failed. The text has been through [`sanitize`].
    #[error("cannot start the session: {0}")]
    Failed(String),
}

impl SpawnError {
    /// Kandev's code, such as `CONFLICT`.
    pub fn code(&self) -> &'static str {
        match self {
            Self::BadRequest(_) => "BAD_REQUEST",
            Self::Missing(_) => "VALIDATION_ERROR",
            Self::UnknownTask(_) => "NOT_FOUND",
            Self::OtherWorkspace(_) => "FORBIDDEN",
            Self::Conflict(_) => "CONFLICT",
            Self::NoProfile | Self::UnknownProfile(_) | Self::Failed(_) => "INTERNAL_ERROR",
        }
    }
}

impl From<LaunchError> for SpawnError {
    fn from(error: LaunchError) -> Self {
        match error {
            LaunchError::Conflict(conflict) => Self::Conflict(conflict),
            LaunchError::Failed(text) => Self::Failed(sanitize(&text)),
        }
    }
}

impl Serialize for SpawnError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut error = json!({"code": self.code(), "message": self.to_string()});
        if let Self::Conflict(reason) = self {
            error["details"] =
                json!({"reason": reason, "recoverable": true, "retry": reason.retry()});
        }
        error.serialize(serializer)
    }
}
