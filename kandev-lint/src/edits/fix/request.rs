//! What a fix is asked to do, and what it answers.

use kandev_acp_model::Quoted;
use kandev_rules::{EditError, Invalid, RewriteError, Rule};
use serde::{Deserialize, Serialize};

/// Which rule a fix adds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Remedy {
    /// `keep`, in every step that has the warning.
    Keep,
    /// `restore_original`, in each such step that no other new rule shields. An idle column, which a
    /// drag can skip, gets `keep` if a step that prompts can take the restore after it.
    ///
    /// Where Kandev is covered and the default profile shows all that a restore would give back, a `set` of that takes its place.
    #[serde(alias = "restore_original")]
    Restore,
}

/// Which warnings a fix resolves. The default is all.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FixScope {
    /// Only in the workflows with this name.
    pub workflow: Option<String>,
    /// Only in the steps with this name or id. There, the notes about moves by hand are resolved too.
    pub step: Option<String>,
    /// Only for the family with this name.
    pub family: Option<String>,
}

/// A rule that a fix added.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Addition {
    /// The workflow's name.
    pub workflow: String,
    /// The step's name.
    pub step: String,
    /// The step's index in its workflow.
    pub step_index: usize,
    /// The rule.
    pub rule: Rule,
    /// The rule that it took the place of, which Kandev would have got wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Rule>,
}

/// A warning that a fix left, in whole or in part.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Unfixed {
    /// The workflow's name.
    pub workflow: String,
    /// The step's name.
    pub step: String,
    /// The family's id.
    pub family: String,
    /// Why, as a clause.
    pub reason: String,
}

/// The result of [`Checker::fix`](crate::Checker::fix).
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Fixed {
    /// The whole new text.
    pub document: String,
    /// What is new in it.
    pub added: Vec<Addition>,
    /// The carries that are not resolved in it, since no rule can run there.
    pub left: Vec<Unfixed>,
    /// What Kandev still gets wrong in it, and only its author can mend.
    pub unmended: Vec<Unfixed>,
}

/// Why a fix was declined.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FixError {
    /// The document has errors.
    #[error("the document has errors; correct them first: {0}")]
    Invalid(#[from] Invalid),
    /// The step with this name has rules for the family that cancel each other.
    #[error("step {} has conflicting rules for the family; merge them first", Quoted(.0))]
    Conflict(String),
    /// The scope names a workflow, step or family that the document doesn't have.
    #[error("the document has no workflow, step or agent family {}", Quoted(.0))]
    UnknownName(String),
    /// A new rule would repeat a name that looks like a typo. Naming it in the [`FixScope`] overrules this.
    #[error("did you mean {} for the agent {}? Correct it first, or name it as the family to fix", Quoted(.meant), Quoted(.name))]
    Misspelt {
        /// The name as written.
        name: String,
        /// The known name that is nearest.
        meant: String,
    },
    /// So many rules would be added that the document would pass its size limit.
    #[error("the fix would add more than {MOST_ADDITIONS} rules; narrow it to a step or a family")]
    TooMany,
    /// A step can't take the rule.
    #[error(transparent)]
    Edit(#[from] EditError),
    /// The text can't be edited safely.
    #[error(transparent)]
    Rewrite(#[from] RewriteError),
}

pub(super) const MOST_ADDITIONS: usize = 100_000;
