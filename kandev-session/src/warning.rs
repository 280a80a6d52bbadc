//! The one warning that an operation may end with.

use std::fmt::{self, Display, Formatter};

use kandev_acp_model::{Field, Quoted};
use kandev_rules::Step;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Effect, FieldOutcome, Outcome, Reason};

/// Trouble with an operation as a whole. Text from the store has been through
/// [`sanitize`](crate::sanitize).
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "cause", content = "detail", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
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
}

impl Display for Cause {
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
    pub causes: Vec<Cause>,
    /// The fields that failed.
    pub fields: Vec<FieldOutcome>,
}

impl Warning {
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

/// Gathers an operation's results into its outcome.
pub(crate) struct Report<'a> {
    task_id: &'a str,
    session_id: &'a str,
    step: Option<&'a Step>,
    pub(crate) family: Option<String>,
    pub(crate) causes: Vec<Cause>,
    pub(crate) fields: Vec<FieldOutcome>,
}

impl<'a> Report<'a> {
    pub(crate) fn new(task_id: &'a str, session_id: &'a str, step: Option<&'a Step>) -> Self {
        Self { task_id, session_id, step, family: None, causes: Vec::new(), fields: Vec::new() }
    }

    pub(crate) fn skip(mut self, cause: Cause) -> Outcome {
        self.causes.push(cause);
        self.finish(Effect::Skipped)
    }

    pub(crate) fn finish(self, effect: Effect) -> Outcome {
        let failed: Vec<_> =
            self.fields.iter().filter(|field| field.status.reason().is_some()).cloned().collect();
        let has_trouble = !failed.is_empty() || !self.causes.is_empty();
        let message = has_trouble.then(|| self.message());
        let warning = message.map(|message| Warning {
            message,
            task_id: self.task_id.to_owned(),
            session_id: self.session_id.to_owned(),
            step: self.step.map(|step| step.name().to_owned()),
            step_id: self.step.and_then(Step::id).map(str::to_owned),
            family: self.family,
            causes: self.causes,
            fields: failed,
        });
        Outcome { effect, fields: self.fields, warning }
    }

    fn message(&self) -> String {
        let family = self.family.iter().map(|family| format!(" for {}", Quoted(family)));
        let step = self.step.iter().map(|step| format!(" in step {}", Quoted(step.name())));
        let subject: String = family.chain(step).collect();
        let failures =
            self.fields.iter().filter_map(|field| Some(failure(field, field.status.reason()?)));
        let troubles: Vec<String> =
            failures.chain(self.causes.iter().map(Cause::to_string)).collect();
        let succeeded = self.fields.iter().filter(|field| field.status.reason().is_none());
        let succeeded: Vec<String> = succeeded
            .filter_map(|field| {
                Some(format!("{} is {}", name(&field.field), Quoted(field.in_effect.as_ref()?)))
            })
            .collect();
        let rest = if succeeded.is_empty() {
            String::new()
        } else {
            format!(" As asked, {}.", succeeded.join(", "))
        };
        format!("Session settings{subject}: {}.{rest}", troubles.join("; "))
    }
}

fn name(field: &Field) -> String {
    match field {
        Field::Model => "the model".to_owned(),
        Field::Option(id) => Quoted(id).to_string(),
    }
}

fn failure(outcome: &FieldOutcome, reason: &Reason) -> String {
    let name = name(&outcome.field);
    let now = Quoted(outcome.in_effect.as_deref().unwrap_or_default());
    let why = match reason {
        Reason::Reset => return format!("{name} could not keep its value and became {now}"),
        Reason::Vanished => {
            return format!("{name} is no longer offered, so its override was dropped");
        }
        Reason::ModeChanged => {
            return format!("the agent changed its permission mode ({name}) to {now}");
        }
        Reason::FieldNotOffered => "the agent does not offer this setting".to_owned(),
        Reason::ValueNotOffered => "the agent does not offer that value".to_owned(),
        Reason::Reserved => "the permission mode and the model cannot be set as options".to_owned(),
        Reason::NotSent => "it was not sent".to_owned(),
        Reason::Refused(detail) => format!("the agent refused: {detail}"),
        Reason::NotInEffect => "the agent accepted it but reports otherwise".to_owned(),
        Reason::TimedOut => "the agent did not answer in time".to_owned(),
        Reason::Unreadable(detail) => format!("the agent's answer is unreadable: {detail}"),
        Reason::Disconnected(detail) => format!("the agent is gone: {detail}"),
        Reason::Unavailable(detail) => format!("the agent is unavailable: {detail}"),
        Reason::Cancelled => "the call was cancelled".to_owned(),
    };
    let wanted = outcome
        .requested
        .as_deref()
        .map_or("its earlier value".to_owned(), |value| Quoted(value).to_string());
    match outcome.in_effect {
        _ if reason.leaves_value_unknown() => {
            format!("{name} may not be {wanted} ({why}), and its value is unknown")
        }
        Some(_) => format!("{name} is {now}, not {wanted} ({why})"),
        None => format!("{name} was not set to {wanted} ({why})"),
    }
}
