//! One thing that a step may run with.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Id, Quirk};

/// An agent and its settings. What is absent is the agent's or the profile's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Setup<'a> {
    /// The family's id; `None` for the agent that a person picks, or that of an unknown profile.
    pub family: Option<&'a str>,
    /// The model.
    pub model: Option<&'a str>,
    /// The options; `None` on a board where they combine in too many ways to follow.
    pub config_options: Option<&'a BTreeMap<String, String>>,
    /// The permission mode.
    pub mode: Option<&'a str>,
    /// The id of the profile that launched the session, in stored steps.
    pub profile_id: Option<&'a str>,
}

/// What decided a step's model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// The person who started the task.
    Picked,
    /// The workflow's default profile.
    Default,
    /// A pinned profile.
    Pin,
    /// A `session_target`.
    Target,
    /// A `set` rule.
    Set,
    /// A `restore_original` rule.
    Restore,
    /// A `fallback` of the policy, which the engine uses for that step alone. No [`Run`] has it.
    Fallback,
}

/// One thing that a step may run with. Its steps are indices, and those of one shortest way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run<'a> {
    /// The agent and its settings.
    pub setup: Setup<'a>,
    /// Whether this can be in the task's original session.
    pub in_original: bool,
    /// Whether it can be in another.
    pub in_other: bool,
    /// Whether a person picked the session's profile.
    pub is_picked: bool,
    /// Whether the agent and model are known to be those that the task started with.
    pub is_on_first_model: bool,
    /// What decided the model.
    pub basis: Basis,
    /// The step where it did; none for a person or the workflow's default.
    pub source: Option<usize>,
    /// The step whose rule last set options that are in force.
    pub options_source: Option<usize>,
    /// Where the task began: in the start step, unless only other tasks run with this.
    pub beginning: usize,
    /// The later step that opened the task's first session, if it had waited without one.
    pub first_session: Option<usize>,
    /// Whether the person picked a profile that a step pins.
    pub has_picked_pin: bool,
    /// Whether the task was not started as it was created, though that step is no idle column.
    pub is_unprompted: bool,
    /// Why only the released Kandev runs with this; `None` if the engine may too.
    pub quirk: Option<Quirk>,
    pub(super) way: Way,
}

/// The last move of a way through the board.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Way {
    /// The number of the state before it, or [`NONE`](super::NONE) where the task begins.
    pub(super) previous: Id,
    pub(super) from: Id,
    pub(super) to: Id,
    /// The step that the search entered in place of `to`, which behaves alike.
    pub(super) stand_in: Id,
}
