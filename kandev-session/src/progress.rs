//! What the engine notes in a session's metadata, to take the task up where it was.

use std::collections::BTreeMap;

use kandev_acp_model::Configuration;
use kandev_rules::Via;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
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
    OpenTurn(u64),
    Rule(&'a str),
    RuleDeaths(u64),
    LostConversation(&'a str),
    Reopenings(u64),
    Known(&'a Configuration),
    Defaults(&'a Defaults),
    Fallback(Option<&'a Substitution>),
    Served(Option<&'a Substitution>),
}

/// One model in the place of another, for one step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Substitution {
    /// The step's name.
    pub step: String,
    /// The model whose place is taken, if that is known.
    pub of: Option<String>,
    /// The one that takes it.
    pub by: String,
}

/// The agent's defaults under the profile's model, where a lagging list has kept them out of the snapshot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Defaults {
    /// Nothing has been changed since the profile, so the list will show them once it has caught up.
    Awaited,
    /// It has shown them.
    Learnt(Configuration),
    /// Settings were changed first.
    Missed,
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
            Self::Cost(cost) => ("cost", flat(cost)),
            Self::Known(values) => ("known", flat(values)),
            Self::Defaults(defaults) => ("defaults", flat(defaults)),
            Self::Fallback(own) => ("fallback", flat(own)),
            Self::Served(own) => ("served", flat(own)),
            Self::OpenTurn(token) => ("open_turn", token.into()),
            Self::Rule(json) => ("rule", json.into()),
            Self::RuleDeaths(count) => ("rule_deaths", count.into()),
            Self::LostConversation(id) => ("lost_conversation", id.into()),
            Self::Reopenings(count) => ("reopenings", count.into()),
            Self::Ran(step, rank) => return (format!("ran:{step}"), rank.into()),
        };
        (key.to_owned(), value)
    }
}

/// The notes are flat, so a value with parts is stored as JSON text.
fn flat(value: impl Serialize) -> Value {
    serde_json::json!(value).to_string().into()
}

fn unflat<T: DeserializeOwned>(value: &Value) -> Option<T> {
    serde_json::from_str(value.as_str()?).ok()
}

/// The notes of one session. A wrongly typed one counts as absent.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The key of the step that the session was last in.
    pub step: Option<String>,
    /// That step's name, for the history and the policy. Version 0.2 noted it only for a history.
    pub step_name: Option<String>,
    /// Its workflow's name.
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
    /// The running total that the agent last reported for its conversation.
    pub cost: Option<Cost>,
    /// A token of the turn that has begun and is not booked yet, or 0.
    pub open_turn: u64,
    /// The step's rule, if it may have to be sent again: the JSON of its values, or `null` for a restore.
    pub rule: Option<String>,
    /// How often the agent has died during that rule.
    pub rule_deaths: u64,
    /// The id of a conversation that could not be reopened, and is worth another try.
    pub lost_conversation: Option<String>,
    /// How many later starts have tried it.
    pub reopenings: u64,
    /// The values that the agent has taken, where its list alone can't be relied on. One that is absent is unknown.
    pub known: Option<Configuration>,
    /// `None` if the snapshot is whole.
    pub defaults: Option<Defaults>,
    /// The fallback that the agent was put on.
    pub fallback: Option<Substitution>,
    /// The model that has answered for the selected one.
    pub served: Option<Substitution>,
}

impl Progress {
    pub(crate) fn read(notes: &Value) -> Self {
        let mut progress = Self::default();
        notes.as_object().into_iter().flatten().for_each(|(key, value)| progress.take(key, value));
        progress
    }

    pub(crate) fn take(&mut self, key: &str, value: &Value) {
        let (text, count) = (|| value.as_str().map(str::to_owned), value.as_u64());
        match key {
            "step" => self.step = text(),
            "step_name" => self.step_name = text(),
            "workflow" => self.workflow = text(),
            "via" => self.via = Via::deserialize(value).unwrap_or_default(),
            "has_switched" => self.has_switched = *value == true,
            "completes" => self.completes = *value == true,
            "agent" => self.agent = count,
            "is_unprompted" => self.is_unprompted = *value == true,
            "is_picked" => self.is_picked = *value == true,
            "profile_model" => self.profile_model = text(),
            "cost" => self.cost = unflat(value),
            "known" => self.known = unflat(value),
            "defaults" => self.defaults = unflat(value),
            "fallback" => self.fallback = unflat(value),
            "served" => self.served = unflat(value),
            "open_turn" => self.open_turn = count.unwrap_or(0),
            "rule" => self.rule = text().filter(|own| !own.is_empty()),
            "rule_deaths" => self.rule_deaths = count.unwrap_or(0),
            "lost_conversation" => self.lost_conversation = text().filter(|own| !own.is_empty()),
            "reopenings" => self.reopenings = count.unwrap_or(0),
            _ => self.ran.extend(key.strip_prefix("ran:").map(str::to_owned).zip(count)),
        }
    }
}
