//! Which tasks an answer covers.
//!
//! A workflow's file doesn't say which agents people pick, what a profile id stands for, which host runs the workflow,
//! or whether cards are dragged. The caller gives those as [`Assumptions`], and the search tries only what they allow.

use std::collections::BTreeMap;

use kandev_acp_model::{Catalogue, Resolution};
use kandev_rules::Descriptor;
use serde::{Deserialize, Serialize};

use crate::EdgePolicy;

/// What the caller knows and the file doesn't say.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Assumptions {
    /// The name of the agent that a person picks. Without it, that may be any of [`Self::agents`].
    pub family: Option<String>,
    /// The names of the only agents that people pick. Empty means that they pick any.
    pub agents: Vec<String>,
    /// The names of the agents that exist outside the catalogue. `None` means that any name may.
    pub custom_agents: Option<Vec<String>>,
    /// What each profile id of stored steps stands for.
    pub profiles: BTreeMap<String, KnownProfile>,
    /// What people call those profiles, by id.
    pub profile_names: BTreeMap<String, String>,
    /// What runs the workflow.
    pub host: Host,
    /// How tasks begin and move.
    pub moves: Moves,
}

impl Assumptions {
    /// The names of the agents that a person may pick; empty for any.
    #[doc(hidden)]
    pub fn pickable(&self) -> &[String] {
        if self.family.is_some() { self.family.as_slice() } else { &self.agents }
    }

    /// Whether Kandev's import drops a profile with this agent name. It matches display names, and those exactly.
    #[doc(hidden)]
    pub fn import_drops(&self, catalogue: &Catalogue, name: &str) -> bool {
        let families = catalogue.families();
        if families.is_empty() || families.iter().any(|family| family.display_name == name) {
            return false;
        }
        match (catalogue.resolve(name), &self.custom_agents) {
            (Resolution::Known(family), _) => !family.display_name.is_empty(),
            (_, Some(custom_agents)) => !custom_agents.iter().any(|agent| agent == name),
            (_, None) => false,
        }
    }
}

/// What a stored profile launches.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KnownProfile {
    /// The profile's agent, model, options and mode.
    pub settings: Descriptor,
    /// Whether it is a terminal that a person drives. No rule applies to one.
    pub is_terminal: bool,
    /// The model that it may start on in place of its own.
    pub fallback_model: Option<String>,
}

impl From<Descriptor> for KnownProfile {
    fn from(settings: Descriptor) -> Self {
        Self { settings, ..Self::default() }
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

/// How tasks begin and move.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Moves {
    /// A task begins where Kandev's dialog creates it, or in a step that can't be reached from there. It follows the
    /// configured moves, and is moved by hand only to the next step.
    Board,
    /// A task begins in any step, with any profile, or comes from another workflow. It is dragged anywhere.
    #[default]
    Any,
}

impl From<Moves> for EdgePolicy {
    fn from(moves: Moves) -> Self {
        match moves {
            Moves::Board => Self::Board,
            Moves::Any => Self::Any,
        }
    }
}
