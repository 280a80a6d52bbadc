//! What happened to a session's settings, as a store keeps it.

use std::time::SystemTime;

use kandev_acp_model::{Configuration, Field};
use serde::{Deserialize, Serialize};

use crate::{Cost, Tokens, Usage};

/// What made an [`Event`] happen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventCause {
    /// A conversation was opened, or could not be.
    Start,
    /// A step's rule or mode.
    Rule,
    /// A person.
    Choice,
    /// The stored settings were sent to a new conversation.
    Replay,
    /// The task changed session, or could not.
    Switch,
    /// A turn.
    Prompt,
    /// The agent changed a value by itself.
    Drift,
    /// Kandev moved the task to another step.
    Move,
    /// Settings were sent to meet the policy: the rule once more, or a fallback.
    Enforce,
    /// The policy has held a prompt.
    Held,
    /// Something that a later version wrote.
    #[serde(other)]
    Other,
}

/// Which kind of start, switch or move an [`Event`] is, or how its turn was ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Occasion {
    /// The session's first start.
    First,
    /// A later start.
    Resume,
    /// The new conversation of a context reset.
    ContextReset,
    /// A switch to a new session.
    Created,
    /// A switch to a parked one.
    Reused,
    /// A move by hand.
    Dragged,
    /// A move by one of the board's own actions.
    Automatic,
    /// The start of a session that was spawned beside the task's own.
    Spawned,
    /// A turn that the host cancelled.
    Cancelled,
    /// A turn that a shutdown cancelled.
    CancelledByShutdown,
    /// A turn that a shutdown waited for.
    Drained,
    /// Something that a later version wrote.
    #[serde(other)]
    Other,
}

/// A field's old and new value; `None` is unknown, or absent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FieldChange {
    /// `model`, or an option's id. A switch also has `agent`.
    pub field: String,
    /// The value before.
    pub from: Option<String>,
    /// The value after.
    pub to: Option<String>,
}

impl FieldChange {
    /// The change, if the values differ.
    #[doc(hidden)]
    pub fn between(field: &str, from: Option<&str>, to: Option<&str>) -> Option<Self> {
        let owned = |value: Option<&str>| value.map(str::to_owned);
        (from != to).then(|| Self { field: field.to_owned(), from: owned(from), to: owned(to) })
    }

    /// Every field in which two configurations differ.
    pub(crate) fn all(from: &Configuration, to: &Configuration) -> Vec<Self> {
        let mut fields: Vec<Field> =
            from.fields().chain(to.fields()).map(|(field, _)| field).collect();
        fields.sort();
        fields.dedup();
        let compare = |field: &Field| Self::between(field.name(), from.get(field), to.get(field));
        fields.iter().filter_map(compare).collect()
    }
}

/// Something that happened to a session. A store keeps the event's JSON.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// What made it happen.
    pub cause: EventCause,
    /// Which kind of start, switch or move it is, or how its turn was ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub occasion: Option<Occasion>,
    /// The step's name.
    pub step: Option<String>,
    /// The fields that changed.
    pub changes: Vec<FieldChange>,
    /// The warning's sentence. In JSON it is `{"message": …}`.
    #[serde(with = "as_message")]
    pub warning: Option<String>,
    /// For a prompt, the model that the agent reported at the turn's end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// For a prompt, the context at the turn's end, and what the turn cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// For a prompt, the tokens that the agent reported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
    /// For a prompt without `usage`, what the host has booked for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    /// For a prompt, the workflow's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
}

impl Event {
    /// An event that changed nothing and gave no warning.
    pub fn new(cause: EventCause, step: Option<&str>) -> Self {
        let step = step.map(str::to_owned);
        Self {
            cause,
            occasion: None,
            step,
            changes: Vec::new(),
            warning: None,
            model: None,
            usage: None,
            tokens: None,
            cost: None,
            workflow: None,
        }
    }

    /// What a prompt's turn cost, if that is known.
    #[doc(hidden)]
    pub fn turn_cost(&self) -> Option<&Cost> {
        self.usage.as_ref().map_or(&self.cost, |usage| &usage.cost).as_ref()
    }
}

/// An [`Event`] as read back from a store.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recorded {
    /// When the store wrote it.
    pub at: SystemTime,
    /// The session that it happened to.
    pub session_id: String,
    /// What happened.
    pub event: Event,
}

impl Recorded {
    /// For a store to give back what it kept.
    pub fn new(at: SystemTime, session_id: impl Into<String>, event: Event) -> Self {
        Self { at, session_id: session_id.into(), event }
    }
}

mod as_message {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    struct Message<T> {
        message: T,
    }

    pub(super) fn serialize<S: Serializer>(
        text: &Option<String>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        text.as_ref().map(|message| Message { message }).serialize(to)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<String>, D::Error> {
        Ok(Option::<Message<String>>::deserialize(from)?.map(|warning| warning.message))
    }
}
