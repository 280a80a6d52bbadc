//! A whole file.

use std::fmt::{self, Debug, Formatter};
use std::str::FromStr;

use kandev_acp_model::{Catalogue, Resolution};
use serde::Serialize;

use crate::syntax::Node;
use crate::{Invalid, Problem, Rule, Rules, Step, Workflow};

/// The forms in which Kandev keeps workflows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Shape {
    /// The portable export, whose steps name each other by position.
    Export,
    /// A built-in template, whose steps name each other by slug.
    Template,
    /// A list of stored steps, bare or under `steps`, which name each other by id.
    StoredSteps,
    /// A single step's `events`, bare or under that key.
    Events,
}

/// The workflows of one file, with everything else that was written in it.
///
/// Serializing writes it back in its own shape, unknown keys and invalid actions included.
#[derive(Clone)]
pub struct Document {
    pub(crate) root: Node,
    pub(crate) shape: Shape,
    pub(crate) workflows: Vec<Workflow>,
    pub(crate) warnings: Vec<Problem>,
}

impl Document {
    /// The `type` of a document that stands for a Kandev's workspace. Each of its `workflows` has stored `steps`.
    #[doc(hidden)]
    pub const WORKSPACE_TYPE: &str = "kandev_workspace";

    /// The form that the document was read from.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// An export's version.
    pub fn version(&self) -> Option<i64> {
        self.root.get("version").and_then(Node::as_integer)
    }

    /// The workflows. Only an export or a [workspace](Self::WORKSPACE_TYPE) can have more than one.
    pub fn workflows(&self) -> &[Workflow] {
        &self.workflows
    }

    /// What was odd in a document that was parsed, such as a misspelt trigger or a move that leads nowhere. Kandev
    /// takes such a document and ignores those parts, so show these to its author.
    pub fn warnings(&self) -> &[Problem] {
        &self.warnings
    }

    /// The agent name of every rule, in the order written.
    #[doc(hidden)]
    pub fn agent_names(&self) -> impl Iterator<Item = &str> {
        let steps = self.workflows.iter().flat_map(Workflow::steps);
        steps.filter_map(Step::rules).flat_map(Rules::as_slice).map(Rule::agent_name)
    }

    /// Whether a name is in the catalogue or in a rule. Any other is a typo, which would match nothing.
    #[doc(hidden)]
    pub fn knows_family(&self, catalogue: &Catalogue, name: &str) -> bool {
        matches!(catalogue.resolve(name), Resolution::Known(_))
            || self.agent_names().any(|agent_name| agent_name == name.trim())
    }

    /// The workflow with this index, for editing.
    pub fn workflow_mut(&mut self, workflow: usize) -> Option<&mut Workflow> {
        self.workflows.get_mut(workflow)
    }
}

/// Shows the document's YAML, so that a failed test shows a board that can be read and saved.
impl Debug for Document {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.to_yaml() {
            Ok(yaml) => write!(f, "\n{yaml}"),
            Err(_) => self.root.fmt(f),
        }
    }
}

/// Reads YAML or JSON that has no errors, and keeps its [warnings](Document::warnings). [`Document::read`] goes on
/// despite errors.
impl FromStr for Document {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::read(text).into_valid()
    }
}
