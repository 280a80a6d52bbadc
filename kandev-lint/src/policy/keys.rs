//! Every key of `kandev-workflow.toml`.
//!
//! The fields here are the only list of those keys. The reader, its "did you mean", the JSON Schema and the types
//! of Go and TypeScript all come from them, and a field's doc comment is the key's description.

use std::collections::BTreeMap;
use std::sync::Arc;

use kandev_pathflow::{Host, Moves};
use serde::Deserialize;

use super::Globs;
use super::requirement::Requirement;
use super::usage::EntryLocations;
use crate::Lint;

/// Severities, allowances and requirements, for [`Checker::with_policy`](crate::Checker::with_policy).
///
/// It is the content of a `kandev-workflow.toml`, and deserializes from the same shape in any format.
/// With the feature `toml`, it is parsed from that file's text.
///
/// ```
/// # use kandev_lint::{Checker, Policy};
/// let policy: Policy = r#"
/// [[require]]
/// steps = ["Review*"]
/// models = ["opus*"]
/// "#.parse()?;
/// let board = kandev_rules::Document::read("
/// - {name: Build, position: 0, agent_profile: {agent_name: Claude, model: haiku}}
/// - {name: Review, position: 1}
/// ");
/// let findings = Checker::default().with_policy(policy, "board.yml").check(&board);
/// assert_eq!(findings[0].code, "unmet-requirement");
/// # Ok::<(), kandev_lint::PolicyError>(())
/// ```
#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(
    feature = "schemars",
    schemars(
        rename = "TeamPolicy",
        description = "What a team says once about all its workflows."
    )
)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// Files that `kandev-workflow probe` printed, relative to the policy.
    pub(super) capabilities: Vec<String>,
    /// The names of custom agents.
    pub(crate) families: Vec<String>,
    /// The only agents that people pick.
    pub(crate) agents: Vec<String>,
    /// What runs the workflows: the engine alone, or the released Kandev too.
    pub(crate) host: Host,
    /// How tasks begin and move: in any way, which is the default, or only along the board.
    pub(crate) moves: Moves,
    /// How much the findings with each code matter.
    pub(super) severity: BTreeMap<Lint, Level>,
    /// Findings to leave out.
    pub(crate) allow: Vec<Allowance>,
    /// What steps must run with, on every path.
    pub(crate) require: Arc<[Requirement]>,
    #[serde(skip)]
    pub(super) locations: EntryLocations,
}

/// A severity, or `off` to report nothing.
#[derive(Debug, Clone, Copy, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(super) enum Level {
    Off,
    Note,
    Warning,
    Error,
}

/// An `[[allow]]` entry, which silences one code.
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Allowance {
    /// The code of the findings to leave out.
    pub(crate) code: Lint,
    /// Only in these files: globs, relative to the policy.
    pub(super) files: Option<Globs>,
    /// Only in the workflows with these names: globs.
    pub(super) workflows: Option<Globs>,
    /// Only in the steps with these names: globs.
    pub(super) steps: Option<Globs>,
}

/// The keys of a `[[require]]` entry. `Requirement` has checked that they make sense together.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RequirementKeys {
    /// Only in these files: globs, relative to the policy.
    pub(super) files: Option<Globs>,
    /// Only in the workflows with these names: globs.
    pub(super) workflows: Option<Globs>,
    /// Only in the steps with these names: globs.
    pub(super) steps: Option<Globs>,
    /// The agents that will do.
    pub(crate) families: Option<Globs>,
    /// The models that will do: globs.
    pub(crate) models: Option<Globs>,
    /// The model that the task started with will do too.
    pub(crate) original: bool,
    /// For each option's id, the values that will do: globs.
    pub(crate) options: BTreeMap<String, Globs>,
    /// The permission modes that will do: globs.
    pub(crate) modes: Option<Globs>,
    /// The steps whose turns must be in the step's conversation, wherever the task has been through them: globs.
    pub(crate) sees: Option<Globs>,
    /// The step must begin with an empty conversation.
    pub(crate) fresh_context: bool,
    /// A workflow with no such step is an error.
    pub(crate) in_every_workflow: bool,
    /// By default no prompt that breaks the requirement is sent. With false, such a prompt only warns.
    pub(super) enforce: Option<bool>,
    /// The models to try, in order, before a prompt is held.
    pub(crate) fallback: Vec<String>,
}
