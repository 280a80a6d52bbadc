//! What the engine notes in a session's metadata, to take the task up where it was.

use std::collections::BTreeMap;

use kandev_rules::Via;
use serde::Deserialize;
use serde_json::Value;

use crate::Cost;

/// The metadata key of a flat object that holds every [`Note`].
pub(crate) const NOTES_KEY: &str = "kandev_workflow";
/// The metadata key of the agent's own id for the conversation.
pub(crate) const CONVERSATION_KEY: &str = "kandev_workflow_acp_session_id";

/// One fact of [`Progress`], to be stored.
#[derive(Debug, Clone, Copy)]
#[expect(missing_docs, reason = "each is the field of `Progress` with the same name")]
pub enum Note<'a> {
    Step(&'a str),
    StepName(&'a str),
    Workflow(&'a str),
    Via(Via),
    HasSwitched(bool),
    Completes(bool),
    Agent(u64),
    IsUnprompted(bool),
    IsPicked(bool),
    ProfileModel(&'a str),
    Ran(&'a str, u64),
    Cost(Option<&'a Cost>),
}

impl Note<'_> {
    pub(crate) fn entry(self) -> (String, Value) {
        let (key, value) = match self {
            Self::Step(key) => ("step", key.into()),
            Self::StepName(name) => ("step_name", name.into()),
            Self::Workflow(name) => ("workflow", name.into()),
            Self::Via(via) => ("via", serde_json::json!(via)),
            Self::HasSwitched(flag) => ("has_switched", flag.into()),
            Self::Completes(flag) => ("completes", flag.into()),
            Self::Agent(token) => ("agent", token.into()),
            Self::IsUnprompted(flag) => ("is_unprompted", flag.into()),
            Self::IsPicked(flag) => ("is_picked", flag.into()),
            Self::ProfileModel(model) => ("profile_model", model.into()),
            Self::Cost(cost) => ("cost", serde_json::json!(cost).to_string().into()),
            Self::Ran(step, rank) => return (format!("ran:{step}"), rank.into()),
        };
        (key.to_owned(), value)
    }
}

/// The notes of one session. A wrongly typed one counts as absent.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The key of the step that the session was last in.
    pub step: Option<String>,
    /// That step's name, for the history. It is noted only where one is kept.
    pub step_name: Option<String>,
    /// Its workflow's name, likewise.
    pub workflow: Option<String>,
    /// How much of that step's entry is done.
    pub via: Via,
    /// Whether that entry switched to this session.
    pub has_switched: bool,
    /// Whether a switch away from that step finishes the session.
    pub completes: bool,
    /// A token of the agent that was last started for it, by any backend.
    pub agent: Option<u64>,
    /// Whether its conversation is still empty.
    pub is_unprompted: bool,
    /// Whether a person chose only its agent. Such a session is never reused for a step that pins a profile.
    pub is_picked: bool,
    /// Its profile's model, which Kandev overwrites in the profile snapshot.
    pub profile_model: Option<String>,
    /// By step key; the session with the highest rank is where that step last ran.
    pub ran: BTreeMap<String, u64>,
    /// The running total that the agent last reported for its conversation. It is stored as JSON text,
    /// since the notes are flat.
    pub cost: Option<Cost>,
}

impl Progress {
    pub(crate) fn read(notes: &Value) -> Self {
        let mut progress = Self::default();
        for (key, value) in notes.as_object().into_iter().flatten() {
            let text = || value.as_str().map(str::to_owned);
            match key.as_str() {
                "step" => progress.step = text(),
                "step_name" => progress.step_name = text(),
                "workflow" => progress.workflow = text(),
                "via" => progress.via = Via::deserialize(value).unwrap_or_default(),
                "has_switched" => progress.has_switched = *value == true,
                "completes" => progress.completes = *value == true,
                "agent" => progress.agent = value.as_u64(),
                "is_unprompted" => progress.is_unprompted = *value == true,
                "is_picked" => progress.is_picked = *value == true,
                "profile_model" => progress.profile_model = text(),
                "cost" => {
                    progress.cost = value.as_str().and_then(|text| serde_json::from_str(text).ok())
                }
                _ => progress
                    .ran
                    .extend(key.strip_prefix("ran:").map(str::to_owned).zip(value.as_u64())),
            }
        }
        progress
    }
}
