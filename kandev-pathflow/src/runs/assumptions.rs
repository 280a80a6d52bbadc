//! Which tasks an answer covers.

use std::collections::BTreeMap;

use kandev_rules::Descriptor;
use serde::{Deserialize, Serialize};

use crate::Policy;

/// What the caller knows and the file doesn't say.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Assumptions {
    /// The name of the agent that a person picks. Without it, that may be any of [`Self::agents`].
    pub family: Option<String>,
    /// The names of the only agents that people pick. Empty means that they pick any.
    pub agents: Vec<String>,
    /// What each profile id of stored steps stands for.
    pub profiles: BTreeMap<String, Descriptor>,
    /// What people call those profiles, by id.
    pub profile_names: BTreeMap<String, String>,
    /// What runs the workflow.
    pub host: Host,
    /// How cards move.
    pub moves: Moves,
}

impl Assumptions {
    /// The names of the agents that a person may pick; empty for any.
    pub fn pickable(&self) -> &[String] {
        if self.family.is_some() { self.family.as_slice() } else { &self.agents }
    }
}

/// What runs a workflow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Host {
    /// This project's engine, or the released Kandev.
    #[default]
    Both,
    /// Only the engine, which follows the specification.
    Engine,
}

/// How cards move.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Moves {
    /// By the configured moves, and by hand to the next step.
    #[default]
    Board,
    /// By those, and by a drag from any step to any other.
    Any,
}

impl From<Moves> for Policy {
    fn from(moves: Moves) -> Self {
        match moves {
            Moves::Board => Self::Board,
            Moves::Any => Self::Any,
        }
    }
}

/// A way in which the released Kandev departs from its specification. It displays as a sentence without its full stop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Quirk {
    /// It doesn't enter the step that a task is created in: no rule or mode applies there, and a
    /// `session_target` doesn't find that step's session.
    Creation,
    /// It sets no mode in the step that opens a task's first session.
    FirstMode,
    /// It treats a model that a rule set before the agent first started as the original.
    LateSnapshot,
    /// After an `on_turn_start` move, the session that the task has left answers the message.
    OldSession,
    /// Of several sessions with one profile it reuses the one last used, and not the newest.
    LastUsed,
}

impl std::fmt::Display for Quirk {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Creation => "Kandev does not run `on_enter` in the step that a task is created in",
            Self::FirstMode => "Kandev sets no mode in the step that opens a task's first session",
            Self::LateSnapshot => {
                "Kandev treats a model that was set before the agent first started as the original"
            }
            Self::OldSession => {
                "Kandev answers the message that fires `on_turn_start` in the session that the task leaves"
            }
            Self::LastUsed => "Kandev reuses the profile's last used session, and not its newest",
        })
    }
}
