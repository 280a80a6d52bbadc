//! What the runtime notes in a session's metadata, beside Kandev's own keys.

use std::collections::BTreeMap;

use kandev_acp_model::Configuration;
use kandev_rules::Via;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::standing::Standing;
use crate::{Patch, SessionRecord};

/// The metadata key of a flat object that holds every note.
pub(crate) const NOTES_KEY: &str = "kandev_workflow";
/// The metadata key of the agent's own id for the conversation.
pub(crate) const CONVERSATION_KEY: &str = "kandev_workflow_acp_session_id";
/// Each entry of [`StepPlace::ran`] is a note of its own, under this prefix.
const RAN_PREFIX: &str = "ran:";

/// Where the `Engine` has placed a session in its workflow.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StepPlace {
    /// The key of the step that the session was last in.
    pub step: Option<String>,
    /// The name of the step that the session was last in, for the history and the policy. Format 0.2 has it only with a
    /// history.
    pub step_name: Option<String>,
    /// The name of that step's workflow.
    pub workflow: Option<String>,
    /// How much of that step's entry is done.
    pub via: Via,
    /// Whether that entry switched to this session.
    pub has_switched: bool,
    /// Whether a switch away from that step finishes the session.
    pub completes: bool,
    /// Whether a person chose only its agent. Such a session is never reused for a step that pins a profile.
    pub is_picked: bool,
    /// The model of the session's profile, which Kandev overwrites in the profile snapshot. Empty for a profile without
    /// a model.
    pub profile_model: Option<String>,
    /// Whether it was spawned beside the task's own session. No step ever runs in it.
    pub is_helper: bool,
    /// Whether entering that step again sends its rule again.
    pub stage: Stage,
    /// Whether a turn has ended since the task came into that step.
    pub has_prompted: bool,
    /// By step key; the session with the highest rank is where that step last ran.
    pub ran: BTreeMap<String, u64>,
}

/// Who has had the last word on a session's settings in its present step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// The session is in the step, whose rule is still due.
    Arrived,
    /// The step's rule has been sent.
    #[default]
    Entered,
    /// A person has chosen settings since. Entering the step again leaves them.
    Chosen,
}

/// What the `Engine` has noted of a session's agent process and its conversation.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hosting {
    /// A token of the agent that was last started for the session, by any backend.
    pub agent: Option<u64>,
    /// Whether the conversation is still empty.
    pub is_unprompted: bool,
    /// A token of the turn that has begun and is not booked yet, or 0.
    pub open_turn: u64,
    /// The id of a conversation that could not be reopened, and is worth another try; or empty.
    pub lost_conversation: String,
    /// How many later starts have tried it.
    pub reopenings: u64,
}

/// What an operation has left for a later one to do.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Pending {
    /// The step's rule, if it may have to be sent again.
    pub(crate) rule: NotedRule,
    /// How often the agent has died during that rule.
    pub(crate) rule_deaths: u64,
    /// The values that were stored without the agent, and that it has yet to get.
    pub(crate) recorded: Configuration,
    /// The stored options that a model has refused to keep, and that model. No list has shown yet whether it lacks them.
    pub(crate) refused: Configuration,
    /// `None` if the snapshot was whole when it was written.
    pub(crate) defaults: Option<Defaults>,
    /// The options that the agent listed before it got its profile. They are kept only for a snapshot that isn't whole.
    pub(crate) agent_defaults: Configuration,
}

impl Pending {
    /// Whether the snapshot lacks the options that the profile left to the agent.
    pub(crate) fn lacks_defaults(&self) -> bool {
        matches!(self.defaults, Some(Defaults::Awaited | Defaults::Missed))
    }
}

/// A step's rule, without the step.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum NotedRule {
    /// Stored as `null`.
    Restore,
    Set(Configuration),
    #[default]
    #[serde(skip)]
    None,
}

/// The agent's defaults under the profile's model, where a lagging list has kept them out of the snapshot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Defaults {
    /// Nothing has been changed since the profile, so the list will show them once it has caught up.
    Awaited,
    /// The list has shown them.
    Learnt(Configuration),
    /// Settings were changed first.
    Missed,
}

/// A session's notes as the store has them. A [`Draft`](crate::Draft) writes only those that it has changed.
#[derive(Debug, Clone)]
pub(crate) struct StoredNotes {
    place: StepPlace,
    hosting: Hosting,
    standing: Standing,
    pending: Pending,
}

impl StoredNotes {
    /// Whether the record, as it is stored now, shows no other start and no other turn.
    pub(crate) fn has_same_turns(&self, record: &SessionRecord) -> bool {
        self.hosting == record.hosting && self.standing.meter == record.standing.meter
    }

    pub(crate) fn of(record: &SessionRecord) -> Self {
        Self {
            place: record.place.clone(),
            hosting: record.hosting.clone(),
            standing: record.standing.clone(),
            pending: record.pending.clone(),
        }
    }
}

/// Declares each note once: its key, whether it is a `plain` JSON value or has parts and is stored as JSON `text`, and its field.
macro_rules! notes {
    ($($key:literal: $form:ident $group:ident . $field:ident,)*) => {
        /// Fills in a record's notes. A wrongly typed one counts as absent.
        pub(crate) fn read(notes: &Value, record: &mut SessionRecord) {
            for (key, value) in notes.as_object().into_iter().flatten() {
                match key.as_str() {
                    $($key => record.$group.$field = $form::read(value).unwrap_or_default(),)*
                    _ => {
                        if let (Some(step), Some(rank)) = (key.strip_prefix(RAN_PREFIX), value.as_u64()) {
                            record.place.ran.insert(step.to_owned(), rank);
                        }
                    }
                }
            }
        }

        /// Adds each note to the patch that the record has changed, and counts it as stored. One that is back at its default is removed.
        pub(crate) fn write(record: &SessionRecord, stored: &mut StoredNotes, patch: &mut Patch) {
            $(
                let note = &record.$group.$field;
                if *note != stored.$group.$field {
                    let value = if is_default(note) { Value::Null } else { $form::write(note) };
                    patch.notes.push(($key.into(), value));
                    stored.$group.$field.clone_from(note);
                }
            )*
            for (step, rank) in &record.place.ran {
                if stored.place.ran.get(step) != Some(rank) {
                    patch.notes.push((format!("{RAN_PREFIX}{step}").into(), (*rank).into()));
                    stored.place.ran.insert(step.clone(), *rank);
                }
            }
        }
    };
}

notes! {
    "step": plain place.step,
    "step_name": plain place.step_name,
    "workflow": plain place.workflow,
    "via": plain place.via,
    "has_switched": plain place.has_switched,
    "completes": plain place.completes,
    "is_picked": plain place.is_picked,
    "profile_model": plain place.profile_model,
    "is_helper": plain place.is_helper,
    "stage": plain place.stage,
    "has_prompted": plain place.has_prompted,
    "agent": plain hosting.agent,
    "is_unprompted": plain hosting.is_unprompted,
    "open_turn": plain hosting.open_turn,
    "lost_conversation": plain hosting.lost_conversation,
    "reopenings": plain hosting.reopenings,
    "known": text standing.known,
    "unconfirmed": text standing.unconfirmed,
    "doubts_model": plain standing.doubts_model,
    "mode": plain standing.given_mode,
    "has_own_mode": plain standing.has_own_mode,
    "drift": text standing.untold_drift,
    "fallback": text standing.fallback,
    "served": text standing.served,
    "tries": text standing.tries,
    "cost": text standing.meter,
    "rule": text pending.rule,
    "rule_deaths": plain pending.rule_deaths,
    "recorded": text pending.recorded,
    "refused": text pending.refused,
    "defaults": text pending.defaults,
    "agent_defaults": text pending.agent_defaults,
}

fn is_default<T: Default + PartialEq>(note: &T) -> bool {
    *note == T::default()
}

/// A note that is one JSON value without parts is stored as it is.
mod plain {
    use super::{DeserializeOwned, Serialize, Value};

    pub(super) fn read<T: DeserializeOwned>(value: &Value) -> Option<T> {
        T::deserialize(value).ok()
    }

    pub(super) fn write(note: &impl Serialize) -> Value {
        serde_json::to_value(note).unwrap_or_default()
    }
}

/// A merge patch would merge an object into the old one, so a note with parts is stored as text.
mod text {
    use super::{DeserializeOwned, Serialize, Value};

    pub(super) fn read<T: DeserializeOwned>(value: &Value) -> Option<T> {
        serde_json::from_str(value.as_str()?).ok()
    }

    pub(super) fn write(note: &impl Serialize) -> Value {
        serde_json::to_string(note).map_or(Value::Null, Value::String)
    }
}
