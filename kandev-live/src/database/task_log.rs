//! All that has happened to one task, whether Kandev or the engine ran it.

use std::collections::BTreeMap;
use std::time::SystemTime;

use kandev_session::{Cost, Tokens};
use serde_json::Value;

#[derive(Debug, Clone, Default)]
pub(crate) struct TaskLog {
    pub(crate) id: String,
    pub(crate) title: Option<String>,
    /// Whether its row names a workflow, as a quick chat's doesn't.
    pub(crate) is_on_a_board: bool,
    /// The ids of the profiles that the task has put in place of pins.
    pub(crate) replacing_profiles: Vec<String>,
    /// Oldest first.
    pub(crate) sessions: Vec<Session>,
    /// Oldest first.
    pub(crate) happenings: Vec<(Option<SystemTime>, Happening)>,
}

impl TaskLog {
    /// A deleted session has no row, but its usage shows that it came first.
    pub(crate) fn first_session_id(&self) -> Option<&str> {
        let oldest = self.sessions.first();
        for (at, happening) in &self.happenings {
            if let Happening::Turn(turn) = happening {
                let is_earlier = oldest.is_none_or(|oldest| *at < oldest.started_at);
                if is_earlier && self.sessions.iter().all(|session| session.id != turn.session) {
                    return Some(&turn.session);
                }
                break;
            }
        }
        oldest.map(|session| session.id.as_str())
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Session {
    pub(crate) id: String,
    pub(crate) started_at: Option<SystemTime>,
    pub(crate) profile_id: Option<String>,
    pub(crate) family: Option<String>,
    /// Only the engine records the model that a session began on.
    pub(crate) first_model: Option<String>,
    /// Kandev's, as JSON. It is long and seldom needed, so it is read on demand.
    pub(crate) metadata: String,
}

/// The models in a session's metadata, as it is now.
pub(crate) struct StoredModels {
    /// What a rule or a person has set last.
    pub(crate) overridden: Option<String>,
    /// The last pick in the chat's selector, which stores it as an option too.
    pub(crate) picked: Option<String>,
    /// What Kandev's restores return to.
    pub(crate) snapshot: Option<String>,
}

impl Session {
    pub(crate) fn stored_models(&self) -> StoredModels {
        let metadata: Value = serde_json::from_str(&self.metadata).unwrap_or_default();
        let text = |pointer: &str| metadata.pointer(pointer)?.as_str().map(str::to_owned);
        StoredModels {
            overridden: text("/runtime_config_overrides/model"),
            picked: text("/runtime_config_overrides/config_options/model"),
            snapshot: text("/original_effective_config/model"),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Happening {
    Move(Move),
    Turn(Box<Turn>),
    /// Kandev has warned that the rule of the step with this id was not applied in full.
    RuleWarning(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trigger {
    Created,
    CreatedByAgent,
    Dragged,
    Automatic,
    Other,
}

/// The steps and the workflow are ids.
#[derive(Debug, Clone)]
pub(crate) struct Move {
    pub(crate) from: Option<String>,
    pub(crate) to: String,
    pub(crate) workflow: String,
    pub(crate) trigger: Trigger,
    /// Whether somebody moved the card while its agent was working.
    pub(crate) is_during_turn: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum StepKey {
    /// The id of a step in Kandev. The step may be deleted by now.
    Id(String),
    /// The engine's history has names: the workflow's, which older rows lack, and the step's.
    Names(Option<String>, String),
}

/// Who gave a turn its model, where a record says so outright.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Author {
    Rule(StepKey),
    Person,
    /// By a fallback of its own, or of its profile.
    Agent,
    /// The guard, or the engine's enforcement.
    Policy,
}

/// The list prices of a model's input, output, cache reads and cache writes, in any one unit.
pub(crate) type Rates = [f64; 4];

/// Whatever is `None` was not recorded.
#[derive(Debug, Clone, Default)]
pub(crate) struct Turn {
    pub(crate) session: String,
    pub(crate) step: Option<StepKey>,
    pub(crate) family: Option<String>,
    /// By the best evidence that the turn has.
    pub(crate) model: Option<String>,
    /// Any others that it has usage of.
    pub(crate) other_models: Vec<String>,
    /// Whether only its usage is left, so that it may have begun in an earlier step.
    pub(crate) is_dated_by_its_end: bool,
    /// What Kandev took the model to be as the turn opened.
    pub(crate) intended_model: Option<String>,
    pub(crate) author: Option<Author>,
    /// Whether a step has started its prompt, which unlike a typed message can't carry a model.
    pub(crate) is_automatic: bool,
    pub(crate) options: BTreeMap<String, String>,
    pub(crate) mode: Option<String>,
    pub(crate) tokens: Option<Tokens>,
    pub(crate) cost: Option<Cost>,
    pub(crate) is_estimate: bool,
    pub(crate) rates: Option<Rates>,
}

/// A copy may be thrown away, if the database changes under a read that could take no lock.
pub(crate) trait Listener: Clone + Send + 'static {
    fn hear(&mut self, task: TaskLog);
}
