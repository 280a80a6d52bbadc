//! How the `Engine` starts, prompts and stops agents.

use std::sync::Arc;

use kandev_acp_model::Catalogue;
use kandev_rules::Descriptor;
use serde::Serialize;

use crate::{Agent, AgentError, AgentProfile, Tokens, Usage};

/// Starts an agent for a session. The engine applies the profile and every setting afterwards.
pub trait Agents: Send + Sync + 'static {
    /// A conversation with a single agent.
    type Running: RunningAgent;

    /// Starts an agent of the profile's family, and reopens [`Launch::conversation`]. Without one,
    /// or if the agent no longer has it, opens a new one; the engine warns of the loss.
    fn start(
        &self,
        launch: &Launch,
    ) -> impl Future<Output = Result<Self::Running, AgentError>> + Send;

    /// What a stored step's `agent_profile_id` stands for. By default that is unknown.
    fn profile(&self, _id: &str) -> Option<Descriptor> {
        None
    }
}

/// What an agent is started for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// The task.
    pub task_id: String,
    /// The session. A new one is stored only once its agent has started.
    pub session_id: String,
    /// The session's profile.
    pub profile: AgentProfile,
    /// The [`RunningAgent::conversation`] to go on with.
    pub conversation: Option<String>,
    /// The engine's catalogue; `None` stands for the built-in one.
    pub catalogue: Option<Arc<Catalogue>>,
}

impl Launch {
    /// A launch with a new conversation.
    pub fn new(task_id: &str, session_id: &str, profile: AgentProfile) -> Self {
        Self {
            task_id: task_id.to_owned(),
            session_id: session_id.to_owned(),
            profile,
            conversation: None,
            catalogue: None,
        }
    }

    /// Whether the profile's agent is the one with this name, in any spelling that the catalogue knows.
    pub fn is_of(&self, agent_name: &str) -> bool {
        let catalogue = self.catalogue.as_deref().unwrap_or(Catalogue::builtin());
        let family = self.profile.family.as_deref().map(|name| catalogue.family_id(name));
        family == Some(catalogue.family_id(agent_name))
    }
}

/// A conversation with a running agent. The implementation bounds each wait.
pub trait RunningAgent: Agent + Sized + 'static {
    /// The agent's own id for the conversation, if it could be reopened by one.
    fn conversation(&self) -> Option<&str>;

    /// Why this is not the conversation that the launch asked for, if that is known.
    fn reopen_failure(&self) -> Option<&str> {
        None
    }

    /// Sends a prompt, and waits for the turn to end. Other calls may be made meanwhile. Dropping
    /// the future should cancel the turn.
    fn prompt(&self, text: &str) -> impl Future<Output = Result<Reply, AgentError>> + Send;

    /// Waits until a turn whose future was dropped has really ended, so that its cost is known and the next prompt goes out at once.
    fn finish_cancelled_turn(&self) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// The agent's last `usage_update`, if one has come since this was last asked. Its cost is the
    /// conversation's running total.
    fn take_usage(&self) -> Option<Usage> {
        None
    }

    /// Whether the last turn had any output or tool call. Only a failed one without is ever sent again.
    fn has_worked(&self) -> bool {
        true
    }

    /// The last lines that the agent has logged during the last turn, to explain a failure.
    fn last_words(&self) -> Option<String> {
        None
    }

    /// Opens an empty conversation with the same agent. This one is then dropped, not stopped.
    fn reset(&self) -> impl Future<Output = Result<Self, AgentError>> + Send;

    /// False once the agent is known to be gone. The engine then starts another.
    fn is_alive(&self) -> bool {
        true
    }

    /// Ends the agent.
    fn stop(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// The end of one prompt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Reply {
    /// ACP's reason, such as `end_turn`.
    pub stop_reason: String,
    /// The text of the agent's answer.
    pub text: String,
    /// The turn's tokens, if the agent told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
    /// The model that answered, if the agent says that it was another than the selected one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub served_by: Option<String>,
}

impl Reply {
    /// A turn that ended for this reason, with this answer.
    pub fn new(stop_reason: impl Into<String>, text: impl Into<String>) -> Self {
        Self { stop_reason: stop_reason.into(), text: text.into(), tokens: None, served_by: None }
    }
}
