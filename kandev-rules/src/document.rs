//! A whole file.

use std::str::FromStr;

use serde::Serialize;

use crate::syntax::Node;
use crate::{Invalid, Workflow};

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
    /// One step's `events`, bare or under that key.
    Events,
}

/// The workflows of one file, with everything else that was written in it.
///
/// Serializing writes it back in its own shape, unknown keys and invalid actions included.
#[derive(Debug, Clone)]
pub struct Document {
    pub(crate) root: Node,
    pub(crate) shape: Shape,
    pub(crate) workflows: Vec<Workflow>,
}

impl Document {
    /// The form that it was read from.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// An export's version.
    pub fn version(&self) -> Option<i64> {
        self.root.get("version").and_then(Node::as_integer)
    }

    /// The workflows. Every shape but an export has exactly one.
    pub fn workflows(&self) -> &[Workflow] {
        &self.workflows
    }

    /// One workflow, for editing.
    pub fn workflow_mut(&mut self, workflow: usize) -> Option<&mut Workflow> {
        self.workflows.get_mut(workflow)
    }
}

/// Reads YAML or JSON that has no errors. [`Document::read`] also gives warnings, and goes on
/// despite errors.
impl FromStr for Document {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::read(text).into_valid()
    }
}
