//! Why a call failed.

use kandev_acp_model::Quoted;
use kandev_lint::UnplacedFile;
use kandev_session::{Held, StoreError, sanitize};

/// Why a step was not entered, or a prompt not answered. The task's stored settings are as they were.
///
/// A setting that fails is no error, but a [`Warning`](crate::Warning). Text from agents and databases
/// is shown without secrets and paths.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The workflow has no step with this name, id or index.
    #[error("the workflow has no step {}", Quoted(.0))]
    UnknownStep(String),
    /// Neither this first step nor [`Task::started_with`](crate::Task::started_with) names an agent.
    #[error("step {} has no profile, and no agent was chosen for the task", Quoted(.0))]
    NoAgent(String),
    /// This task has not entered a step.
    #[error("task {} has no session; enter a step first", Quoted(.0))]
    NoSession(String),
    /// This task's agent runs in a terminal.
    #[error("the agent of task {} runs in a terminal, and takes no prompt from here", Quoted(.0))]
    Passthrough(String),
    /// The task could not be read, or its switch of session not stored.
    #[error("the store failed: {}", sanitize(&.0.to_string()))]
    Store(#[source] StoreError),
    /// The agent could not be started, reset, or put on its profile. No session was switched.
    #[error("no conversation with {} could be opened: {why}", family.as_deref().map_or("the agent".to_owned(), |id| Quoted(id).to_string()))]
    NotStarted {
        /// The agent's family, if it is known.
        family: Option<String>,
        /// What went wrong.
        why: String,
    },
    /// The agent failed during the turn.
    #[error("the prompt failed: {why}")]
    Prompt {
        /// What went wrong.
        why: String,
        /// The turn's model, usage and warning. It has no stop reason and no text.
        turn: Box<crate::Turn>,
    },
    /// The turn was cancelled, or the handle's [`Cancellation`](kandev_session::Cancellation) was raised. If the
    /// task had entered its step by then, the step's rule is stored, and goes out before the next prompt.
    #[error("the call was cancelled")]
    Cancelled,
    /// The engine has been shut down, and takes no new work.
    #[error("the engine has been shut down")]
    ShutDown,
    /// The task has no spawned session with this id.
    #[error("the task has no helper {}", Quoted(.0))]
    UnknownHelper(String),
    /// Costs are summed from the history.
    #[error("the store keeps no history, so costs are unknown; make it `with_history()`")]
    NoHistory,
    /// The prompt would have broken a requirement, so it was not sent.
    #[error(transparent)]
    Held(Box<Held>),
    /// The policy has a requirement with `files`, and the engine wasn't told where the workflow's file is.
    #[error(transparent)]
    Policy(#[from] UnplacedFile),
}
