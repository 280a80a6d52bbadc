//! What an operation did.

use kandev_acp_model::Field;
use serde::Serialize;

use crate::{AgentError, Held, Warning, sanitize};

/// The result of an operation. Only [`Self::is_held`] is a reason to hold back the step's prompt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[must_use = "the host shows the outcome's warning"]
#[non_exhaustive]
pub struct Outcome {
    /// The task.
    pub task_id: String,
    /// The session.
    pub session_id: String,
    /// The step's name, if there is one.
    pub step: Option<String>,
    /// What kind of thing happened.
    pub effect: Effect,
    /// Each field that was asked for, the model first; then each that changed unasked.
    pub fields: Vec<FieldOutcome>,
    /// What to show in the conversation.
    pub warning: Option<Warning>,
    /// Why the policy allows no prompt. The warning says that too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<Held>,
}

impl Outcome {
    /// Whether [`Session::enforce`](crate::Session::enforce) forbids the prompt.
    pub fn is_held(&self) -> bool {
        self.held.is_some()
    }

    /// Whether a call has found the agent gone.
    #[doc(hidden)]
    pub fn has_lost_agent(&self) -> bool {
        let failures = self.warning.iter().flat_map(|warning| &warning.fields);
        failures.chain(&self.fields).any(FieldOutcome::has_lost_agent)
    }

    /// Puts the warning of something that came before this operation in front of its own.
    #[doc(hidden)]
    pub fn warn_first(&mut self, earlier: Option<Warning>) {
        if let (Some(held), Some(earlier)) = (&mut self.held, &earlier) {
            held.message = format!("{} {earlier}", held.message);
        }
        if earlier.is_some() {
            self.warning = Warning::join(earlier.into_iter().chain(self.warning.take()));
        }
    }

    /// Adds the warning of something that came after this operation.
    #[doc(hidden)]
    pub fn warn_last(&mut self, later: Option<Warning>) {
        if later.is_some() {
            self.warning = Warning::join(self.warning.take().into_iter().chain(later));
        }
    }
}

/// What kind of thing an operation did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// The step has no rule for this session's family.
    NoRule,
    /// The rule is `keep`.
    Kept,
    /// A `set` or a person's choice was tried, or recorded.
    Set,
    /// A restore was tried, or recorded.
    Restored,
    /// The stored settings, if any, were tried on a new agent process.
    Replayed,
    /// Nothing was tried; the warning says why.
    Skipped,
}

/// What became of one field.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FieldOutcome {
    /// The model, or an option.
    pub field: Field,
    /// The value asked for; `None` if the field changed without being named.
    pub requested: Option<String>,
    /// The value that the agent reported before; for a recorded field, the one that was stored.
    pub previous: Option<String>,
    /// The value in effect; `None` if it is unknown, or the agent has no such field.
    pub in_effect: Option<String>,
    /// What the agent offers instead, if it lacks the value or the option.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schemars", schemars(default))]
    pub offered: Vec<String>,
    /// Whether it worked.
    #[serde(flatten)]
    pub status: Status,
}

impl FieldOutcome {
    pub(crate) fn is_model_taken(&self) -> bool {
        self.field == Field::Model && self.status.reason().is_none()
    }

    pub(crate) fn has_lost_agent(&self) -> bool {
        matches!(self.status.reason(), Some(Reason::Disconnected(_)))
    }

    pub(crate) fn is_mode_change(&self) -> bool {
        self.status.reason() == Some(&Reason::ModeChanged)
    }
}

/// Whether a field got its value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "status", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The agent's last reply shows it.
    Applied,
    /// The transport acknowledged it without an option list.
    Unconfirmed,
    /// The value waits for the agent's next start.
    Recorded,
    /// The field didn't get its value, or nobody knows whether it did.
    Failed(Reason),
}

impl Status {
    /// Why the field failed, if it did.
    pub fn reason(&self) -> Option<&Reason> {
        match self {
            Self::Failed(reason) => Some(reason),
            _ => None,
        }
    }
}

/// Why a field failed. Text from the provider has been through [`sanitize`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "reason", content = "detail", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The agent's list has no such field. Not sent.
    FieldNotOffered,
    /// The agent's list has the field but not the value. Not sent.
    ValueNotOffered,
    /// The option stands for permissions or the model. Not sent.
    Reserved,
    /// The operation was cancelled, or the agent had stopped answering. Not sent.
    NotSent,
    /// The agent answered with an error.
    Refused(String),
    /// The agent accepted the call, but its last reply shows something else.
    NotInEffect,
    /// No answer came in time, so the value is unknown.
    TimedOut,
    /// The answer could not be understood, so the value is unknown.
    Unreadable(String),
    /// The agent can't serve the session for now.
    Unavailable(String),
    /// The agent is gone, so the value is unknown.
    Disconnected(String),
    /// The host stopped waiting, so the value is unknown.
    Cancelled,
    /// The field wasn't named, but changed along with another and could not be set back.
    Reset,
    /// The field wasn't named, but had an override and is gone with the old model.
    Vanished,
    /// The agent changed its mode or another permission by itself.
    ModeChanged,
}

impl Reason {
    /// Whether the call may or may not have taken effect.
    #[doc(hidden)]
    pub fn leaves_value_unknown(&self) -> bool {
        matches!(
            self,
            Self::TimedOut | Self::Unreadable(_) | Self::Disconnected(_) | Self::Cancelled
        )
    }
}

impl From<AgentError> for Reason {
    fn from(error: AgentError) -> Self {
        match error {
            AgentError::Refused(text) => Self::Refused(sanitize(&text)),
            AgentError::TimedOut => Self::TimedOut,
            AgentError::Unreadable(text) => Self::Unreadable(sanitize(&text)),
            AgentError::Disconnected(text) => Self::Disconnected(sanitize(&text)),
            AgentError::Unavailable(text) => Self::Unavailable(sanitize(&text)),
            AgentError::Cancelled => Self::Cancelled,
        }
    }
}
