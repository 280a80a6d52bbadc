//! The one warning that an operation may end with.

use std::fmt::{self, Display, Formatter};

use kandev_acp_model::{Field, Quoted};
use serde::Serialize;
use serde_json::{Value, json};

use crate::FieldOutcome;
use crate::report::name;

/// Trouble with an operation as a whole. Text from the store has been through
/// [`sanitize`](crate::sanitize).
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "cause", content = "detail", rename_all = "snake_case")]
#[non_exhaustive]
pub enum WarningCause {
    /// The step's `configure_session` action is invalid.
    InvalidRules,
    /// The task's sessions could not be read.
    StoreUnreadable(String),
    /// The task has no identifiable original session.
    NoOriginal,
    /// This session is not the task's original.
    NotOriginal,
    /// The session's profile snapshot names no agent.
    NoFamily,
    /// This name, the session's or a rule's, could mean several families.
    AmbiguousName(String),
    /// This many rules name the session's family.
    ConflictingRules(usize),
    /// The agent runs in a terminal.
    Passthrough,
    /// There is no trustworthy snapshot to restore.
    NoSnapshot,
    /// The snapshot could not be captured.
    SnapshotNotStored(String),
    /// The agent's new state could not be stored.
    NotStored(String),
    /// The values for the agent's next start could not be stored.
    NotRecorded(String),
    /// No setting had to be stored, but what happened is missing from the history.
    HistoryNotStored(String),
    /// The task arrived in a way that doesn't run `on_enter`, so the step's rule was not applied.
    RuleSkipped,
    /// The permission mode of the profile or the step could not be set.
    ModeNotSet {
        /// The mode asked for.
        mode: String,
        /// Why it failed.
        why: String,
    },
    /// The earlier conversation could not be reopened, so a new one took its place.
    ConversationLost(String),
    /// Since the last operation, the agent has announced another value than it was given.
    Drifted {
        /// The model, or an option.
        field: Field,
        /// The value that it had.
        from: String,
        /// The value that the agent announced.
        to: String,
    },
    /// The snapshot has no model, so a restore leaves the session on this one.
    OriginalModelUnknown(String),
    /// The turn was answered by another model than the one that it was sent to.
    ServedByOther {
        /// The model that it was sent to.
        expected: String,
        /// The one that answered.
        model: String,
    },
    /// The turn ended for this reason, which is not `end_turn`.
    TurnCutShort(String),
    /// The conversation is larger than the model's window.
    ContextOverflow {
        /// The conversation's size in tokens.
        used: u64,
        /// The window's.
        size: u64,
    },
    /// The turn failed, for this reason.
    TurnFailed(String),
    /// The end of a turn was never stored, so its cost is unknown.
    TurnNotBooked,
    /// The agent has died during this step's rule, each time that it was tried.
    RuleLost(String),
    /// The agent died during this step's rule, so that was sent again after its restart.
    RuleRepeated(String),
    /// Another backend has served the task, and left it on another model than this one last reported.
    Displaced {
        /// The model that was last reported here.
        from: String,
        /// The model now.
        to: String,
    },
    /// The conversation that could not be reopened is back, without the turns of the one that stood in for it.
    ConversationRegained,
    /// The agent had this, against the policy, until its settings were sent again.
    Corrected(String),
    /// The step runs on a fallback of the policy.
    FellBack {
        /// The fallback.
        model: String,
        /// What was wrong before.
        why: String,
    },
    /// No prompt may be sent. This says what the agent has, and what the policy wants.
    Held(String),
    /// The step runs on its profile's settings, since the agent had this against the policy.
    PutOnProfile(String),
    /// The step breaks a requirement that has `enforce = false`. This says what the agent has, and what the policy wants.
    Unmet(String),
    /// A lagging list has kept this option out of the snapshot, so a restore has given it the agent's default.
    DefaultRestored {
        /// The option.
        field: Field,
        /// The value that the agent listed before it got its profile.
        value: String,
    },
    /// A lagging list has kept this option out of the snapshot, so a restore can't set it back.
    OriginalValueUnknown {
        /// The option.
        field: Field,
        /// The value that it was last given.
        value: String,
    },
}

impl Display for WarningCause {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const UNCHANGED: &str = "so no setting was changed";
        match self {
            Self::InvalidRules => write!(f, "the step's rules are invalid, {UNCHANGED}"),
            Self::StoreUnreadable(detail) => {
                write!(f, "the stored session could not be read ({detail}), {UNCHANGED}")
            }
            Self::NoOriginal => {
                write!(f, "the task's original session cannot be identified, {UNCHANGED}")
            }
            Self::NotOriginal => write!(f, "this is not the task's original session, {UNCHANGED}"),
            Self::NoFamily => {
                write!(f, "the session's profile snapshot has no `agent_name`, {UNCHANGED}")
            }
            Self::AmbiguousName(name) => {
                write!(f, "{} could mean several agents, {UNCHANGED}", Quoted(name))
            }
            Self::ConflictingRules(count) => {
                write!(f, "{count} rules name this agent family, {UNCHANGED}")
            }
            Self::Passthrough => write!(f, "the agent runs in a terminal, {UNCHANGED}"),
            Self::NoSnapshot => write!(
                f,
                "restoration is unavailable because the session's original settings were not captured, {UNCHANGED}"
            ),
            Self::SnapshotNotStored(detail) => write!(
                f,
                "the original settings could not be saved ({detail}), so restoring them may be unavailable"
            ),
            Self::NotStored(detail) => write!(
                f,
                "the settings could not be saved ({detail}), so they may not survive a restart"
            ),
            Self::NotRecorded(detail) => write!(
                f,
                "the settings could not be saved ({detail}), so the agent may start without them"
            ),
            Self::HistoryNotStored(detail) => {
                write!(f, "the history could not be saved ({detail})")
            }
            Self::RuleSkipped => {
                write!(f, "the move that brought the task here applies no rule, {UNCHANGED}")
            }
            Self::ModeNotSet { mode, why } => {
                write!(f, "the permission mode was not set to {} ({why})", Quoted(mode))
            }
            Self::ConversationLost(detail) => write!(
                f,
                "the conversation could not be reopened ({detail}), so a new one starts with the stored settings"
            ),
            Self::Drifted { field, from, to } => write!(
                f,
                "the agent has changed {} from {} to {}",
                name(field),
                Quoted(from),
                Quoted(to)
            ),
            Self::ServedByOther { expected, model } => {
                write!(f, "the turn was answered by {}, not by {}", Quoted(model), Quoted(expected))
            }
            Self::TurnCutShort(reason) => {
                write!(f, "the turn ended with {}, so its work may be unfinished", Quoted(reason))
            }
            Self::ContextOverflow { used, size } => {
                write!(f, "the conversation has {used} tokens, and the model's window holds {size}")
            }
            Self::TurnFailed(why) => write!(f, "the turn failed ({why})"),
            Self::TurnNotBooked => {
                write!(f, "the end of an earlier turn was never stored, so its cost is unknown")
            }
            Self::RuleLost(step) => write!(
                f,
                "the agent died each time that it got the rule of {}, so it runs without that",
                Quoted(step)
            ),
            Self::RuleRepeated(step) => write!(
                f,
                "the agent had died during the rule of {}, so that was sent again",
                Quoted(step)
            ),
            Self::Displaced { from, to } => {
                write!(
                    f,
                    "another backend has served the task meanwhile, so the model is {}, not {}",
                    Quoted(to),
                    Quoted(from)
                )
            }
            Self::ConversationRegained => write!(
                f,
                "the earlier conversation is open again, and lacks the turns that were taken without it"
            ),
            Self::Corrected(had) => {
                write!(f, "the agent had {had}; sending the settings again has mended that")
            }
            Self::FellBack { model, why } => {
                write!(f, "the step runs on the fallback {}, since {why}", Quoted(model))
            }
            Self::Held(why) => write!(f, "no prompt is sent, since {why}"),
            Self::PutOnProfile(had) => {
                write!(f, "the step runs on its profile's settings, since the agent had {had}")
            }
            Self::Unmet(what) => write!(f, "the step runs with {what}"),
            Self::DefaultRestored { field, value } => write!(
                f,
                "the first value of {} was never seen, so it is back on the agent's default, {}",
                name(field),
                Quoted(value)
            ),
            Self::OriginalValueUnknown { field, value } => write!(
                f,
                "the first value of {} was never seen, so it may still be {}",
                name(field),
                Quoted(value)
            ),
            Self::OriginalModelUnknown(model) => write!(
                f,
                "the agent did not say which model it started on, so this conversation stays on {}",
                Quoted(model)
            ),
        }
    }
}

/// What went wrong, as data and as a sentence for the conversation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Warning {
    /// Everything below, in plain English on one line.
    pub message: String,
    /// The task.
    pub task_id: String,
    /// The session to show it in.
    pub session_id: String,
    /// The step's name.
    pub step: Option<String>,
    /// The step's id, if it is a stored step.
    pub step_id: Option<String>,
    /// The session's agent family.
    pub family: Option<String>,
    /// Trouble with the operation as a whole.
    pub causes: Vec<WarningCause>,
    /// The fields that failed.
    pub fields: Vec<FieldOutcome>,
}

impl Warning {
    /// A single warning that says what all of these say, in order.
    #[doc(hidden)]
    pub fn join(warnings: impl IntoIterator<Item = Self>) -> Option<Self> {
        warnings.into_iter().reduce(|mut all, next| {
            if !all.message.contains(&next.message) {
                all.message = format!("{} {}", all.message, next.message);
            }
            all.causes.extend(next.causes);
            all.fields.extend(next.fields);
            all
        })
    }

    /// The row for Kandev's `task_session_messages`, apart from the ids and times that the host adds.
    pub fn to_status_message(&self) -> Value {
        let mut metadata = json!({"variant": "warning", "workflow_session_config": true});
        if let Some(id) = &self.step_id {
            metadata["workflow_step_id"] = json!(id);
        }
        json!({
            "type": "status",
            "author_type": "agent",
            "requests_input": false,
            "task_id": self.task_id,
            "task_session_id": self.session_id,
            "content": self.message,
            "metadata": metadata,
        })
    }
}

impl Display for Warning {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
