//! The host's connection to one agent session.

use kandev_acp_model::{Capabilities, Configuration, Field};
use serde::{Deserialize, Serialize};

/// Why a call to the agent failed. The text may be the provider's own: the engine cleans it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "kind", content = "detail", rename_all = "snake_case")]
#[non_exhaustive]
pub enum AgentError {
    /// The agent answered with an error, so nothing changed.
    #[error("the agent refused: {0}")]
    Refused(String),
    /// No answer came in time. The call may still take effect.
    #[error("the agent did not answer in time")]
    TimedOut,
    /// The answer could not be understood. The call may have taken effect.
    #[error("the agent's answer is unreadable: {0}")]
    Unreadable(String),
    /// The agent can't serve the session for now, say until somebody logs in. Nothing changed, and
    /// nothing is said against the value.
    #[error("the agent is unavailable: {0}")]
    Unavailable(String),
    /// The process or the connection is gone.
    #[error("the agent is gone: {0}")]
    Disconnected(String),
    /// The host stopped waiting. The call may still take effect.
    #[error("the call was cancelled")]
    Cancelled,
}

/// What a configuration call gives: the agent's complete option list, or `None` if it has sent none.
pub type OptionList = Result<Option<Capabilities>, AgentError>;

/// The configuration calls of one agent session. The host owns the connection, and bounds each wait.
///
/// `kandev-testkit` checks these promises, and names a broken one in the same words:
///
/// - an option can be set, and the list follows
/// - the model can be set, and the list follows
/// - a value that is in effect can be set again
/// - a refusal is reported as one, and changes nothing
/// - calls work after a refusal
#[auto_impl::auto_impl(&, Arc, Box)]
pub trait Agent: Send + Sync {
    /// The option list that the agent last sent, in a reply or an update; `None` if the transport
    /// doesn't see it. This is a look-up, not a request to the agent.
    fn capabilities(&self) -> impl Future<Output = OptionList> + Send;

    /// Sets the model or one option, even if it seems to have that value already.
    ///
    /// Returns the complete list from the reply, or `None` for an acknowledgement without one. An
    /// agent that has no way to set the field is [`AgentError::Refused`], never a success.
    fn set(&self, field: &Field, value: &str) -> impl Future<Output = OptionList> + Send;

    /// The model and options that the host gave this process at its start, without any that failed.
    ///
    /// `Some` is right for every host: [`Self::capabilities`] is then trusted only where it agrees with what the agent has
    /// acknowledged, so it may be a cache that events fill. `None` promises that the list is never older than a call's reply.
    fn applied_profile(&self) -> Option<Configuration>;

    /// Asks for a model by ACP's older `session/set_model`, which takes names that no list has. It is
    /// used only where the agent lists no models, and for the model that the session started on.
    ///
    /// The answer is as for [`Self::set`]; `None`, the default, if there is no such call.
    fn set_unlisted_model(&self, _model: &str) -> impl Future<Output = Option<OptionList>> + Send {
        std::future::ready(None)
    }

    /// The permission mode in effect, if the host keeps it apart from the option list. A list that may lag never counts for the mode.
    fn mode(&self) -> Option<String> {
        None
    }

    /// Sets the permission mode. It is an error unless the agent has taken it. The `Engine` calls this, and a
    /// [`Session`](crate::Session) never does.
    fn set_mode(&self, _mode: &str) -> impl Future<Output = Result<(), AgentError>> + Send {
        std::future::ready(Err(AgentError::Refused("this transport sets no mode".to_owned())))
    }
}
