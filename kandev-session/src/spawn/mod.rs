//! The `spawn_session_kandev` tool: starts another session, and reports the profile that it really has.
//!
//! A host serves [`tool`] over MCP and passes each call to [`call`], with its own [`Launcher`].
//! [`launch_profile`] is the precedence alone.
//!
//! ```
//! use kandev_session::spawn::{Candidates, ProfileSource, launch_profile};
//!
//! let mut candidates = Candidates::default();
//! candidates.workflow_default = "team".into();
//! candidates.requested = "mine".into();
//!
//! let profile = launch_profile(&candidates).unwrap();
//! assert_eq!((profile.id.as_str(), profile.source), ("team", ProfileSource::WorkflowDefault));
//! ```

mod error;
mod flow;
mod launcher;
mod precedence;
mod tool;

pub use error::{Conflict, SpawnError};
pub use flow::{Caller, call};
pub use launcher::{
    LaunchError, Launcher, SessionProfile, SessionToStart, SpawnTask, Spawned, StepProfiles,
};
pub use precedence::{Candidates, LaunchProfile, ProfileSource, launch_profile};
pub use tool::{TOOL_NAME, tool};
