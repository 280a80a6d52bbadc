//! The error of an edit.

use kandev_acp_model::Quoted;
use kandev_rules::{EditError, RuleError};

/// Why the editor changed nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The workflow is read-only.
    #[error("the workflow is read-only")]
    ReadOnly,
    /// The document has no workflow with this index.
    #[error("the document has no workflow {0}")]
    UnknownWorkflow(usize),
    /// The workflow has no step with this index.
    #[error("the workflow has no step {0}")]
    UnknownStep(usize),
    /// The step has no rule with this agent name.
    #[error("the step has no rule for {}", Quoted(.0))]
    UnknownRule(String),
    /// This family, profile or value is not among those that the view offers.
    #[error("{} cannot be chosen here", Quoted(.0))]
    NotOffered(String),
    /// A new `set` has nothing to start with, for this reason.
    #[error("{0}")]
    NothingToChoose(String),
    /// The step's behaviour is another one.
    #[error("the step does not override the original session's options")]
    NotOverriding,
    /// The rule would be invalid.
    #[error(transparent)]
    Rule(#[from] RuleError),
    /// The step would be invalid.
    #[error(transparent)]
    Step(#[from] EditError),
}
