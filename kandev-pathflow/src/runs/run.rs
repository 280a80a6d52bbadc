//! What a step may run with, as callers see it.
//!
//! A [`Run`] has the settings (a [`Setup`]), what decided the model (a [`Basis`]), and a path that leads there. This file
//! has only the types: `story` makes a run from the search's record, and `answer` merges runs that are alike.

use std::collections::BTreeMap;

use kandev_acp_model::{Field, RunsWith};
use serde::Serialize;

use super::{Quirk, RunCause};

/// A borrowed [`RunsWith`], and the profile behind it. What is absent is the agent's or the profile's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Setup<'a> {
    /// The family's id; `None` for the agent that a person picks, or that of an unknown profile.
    pub family: Option<&'a str>,
    /// The model.
    pub model: Option<&'a str>,
    /// The options.
    pub config_options: &'a BTreeMap<String, String>,
    /// The permission mode.
    pub mode: Option<&'a str>,
    /// The id of the profile that launched the session, in stored steps.
    pub profile_id: Option<&'a str>,
}

impl From<Setup<'_>> for RunsWith {
    fn from(setup: Setup<'_>) -> Self {
        let mut runs_with = Self::default();
        runs_with.family = setup.family.map(str::to_owned);
        runs_with.model = setup.model.map(str::to_owned);
        runs_with.mode = setup.mode.map(str::to_owned);
        runs_with.config_options = setup.config_options.clone();
        runs_with
    }
}

/// A step of the analysed workflow, or of one that a card came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct NamedStep<'a> {
    /// The step's name.
    pub name: &'a str,
    /// The name of the step's workflow.
    pub workflow: &'a str,
    /// The step's index in the analysed workflow; `None` if the step is in another workflow.
    pub index: Option<usize>,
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

/// A value that a `set` has given a session, and that is still in force.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RuleValue<'a> {
    /// The model, or an option.
    pub field: Field,
    /// The value.
    pub value: &'a str,
    /// The step whose rule it is.
    pub source: NamedStep<'a>,
}

/// Settings that a step may run with. The steps that a run names are those of the commonest way there.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run<'a> {
    /// The agent and its settings.
    pub setup: Setup<'a>,
    /// Whether this can be in the task's original session.
    pub in_original: bool,
    /// Whether it can be in another session of the task.
    pub in_other: bool,
    /// Whether a person picked the session's profile, and no step names that.
    pub is_picked: bool,
    /// Whether the session has the profile that the step asks for. A move that switches no session may leave it in another.
    pub has_profile_of_step: bool,
    /// Whether the session is a terminal, to which no rule applies.
    pub is_terminal: bool,
    /// Whether the agent and model are known to be those that the task started with.
    pub is_on_first_model: bool,
    /// The commonest thing that a person does to get here. Where both hosts can run with this, it is the released Kandev's.
    pub cause: RunCause,
    /// What decided the model.
    pub basis: Basis,
    /// The step that decided the model; `None` if a person or the workflow's default did.
    pub source: Option<NamedStep<'a>>,
    /// What rules have set, in the order that they did.
    pub rule_values: Vec<RuleValue<'a>>,
    /// Whether the last arrival passed over the step's rule, which would have changed something.
    pub skips_rule: bool,
    /// The steps from where the task begins to this one.
    pub path: Vec<NamedStep<'a>>,
    /// The later step that opened the task's first session, if it had waited without one.
    pub first_session: Option<NamedStep<'a>>,
    /// What Kandev does on this way that the engine doesn't, if that matters.
    pub quirk: Option<Quirk>,
    /// Whether only the released Kandev runs with this, and the engine never does.
    pub is_only_on_kandev: bool,
    /// Whether only the engine runs with this, and the released Kandev never does. False unless both hosts are checked.
    pub is_only_on_engine: bool,
}

impl<'a> Run<'a> {
    /// The step whose rule last set options that are in force.
    #[doc(hidden)]
    pub fn options_source(&self) -> Option<NamedStep<'a>> {
        self.rule_values.iter().rfind(|set| set.field != Field::Model).map(|set| set.source)
    }
}
