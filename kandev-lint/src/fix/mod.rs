//! Resolves warnings in a file's own text.

mod kandev;
mod placement;

use std::collections::HashSet;

use kandev_acp_model::{Catalogue, Quoted};
use kandev_pathflow::Policy;
use kandev_rules::{Document, EditError, Invalid, RewriteError, Rule, Selection, Workflow};
use serde::{Deserialize, Serialize};

use crate::Checker;
use crate::checks::Allowances;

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
    #[serde(alias = "restore_original")]
    Restore,
}

/// Which warnings a fix resolves. The default is all.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scope {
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

/// The result of [`fix`].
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
    /// The scope names a step or family that the document doesn't have.
    #[error("the document has no step or agent family {}", Quoted(.0))]
    UnknownName(String),
    /// A new rule would repeat a name that looks like a typo. Naming it in the [`Scope`] overrules this.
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

const MOST_ADDITIONS: usize = 100_000;

/// [`Checker::fix`] with a checker that knows only this catalogue.
pub fn fix(
    text: &str,
    catalogue: &Catalogue,
    remedy: Remedy,
    scope: &Scope,
) -> Result<Fixed, FixError> {
    Checker::new(catalogue).fix(text, remedy, scope)
}

impl Checker<'_> {
    /// Adds the rules that resolve this checker's carry-forward warnings, as [`Document::rewrite`]
    /// writes them. It adds none that can't run, and none for what the policy or a comment allows.
    ///
    /// For Kandev, it also turns a restore that would miss into a `set` where the model is known, and
    /// names an option that would go stale.
    pub fn fix(&self, text: &str, remedy: Remedy, scope: &Scope) -> Result<Fixed, FixError> {
        let mut document: Document = text.parse()?;
        let mut steps = document.workflows().iter().flat_map(Workflow::steps);
        let unknown_step =
            scope.step.as_ref().filter(|name| !steps.any(|step| step.is_named(name)));
        if let Some(name) = unknown_step
            .or(scope.family.as_ref().filter(|name| !document.knows_family(self.catalogue, name)))
        {
            return Err(FixError::UnknownName(name.clone()));
        }
        let (mut added, mut left, mut unmended) = (Vec::new(), Vec::new(), Vec::new());
        let unfixed = document.clone();
        let mut allowances = Allowances::new(self, text, Some(&unfixed));
        for index in 0..document.workflows().len() {
            let Some(workflow) = document.workflow_mut(index) else { continue };
            let room = MOST_ADDITIONS.saturating_sub(added.len() + left.len());
            let mut rules = placement::rules(
                self,
                (workflow, &mut allowances),
                (remedy, scope),
                room,
                &mut left,
            )?;
            placement::add(workflow, self.catalogue, &rules)?;
            let mends = kandev::mends(self, workflow, &mut allowances, scope);
            if !mends.rules.is_empty() {
                let mended = Vec::from_iter(
                    mends.rules.into_iter().map(|(step, rule)| (step, rule, Policy::Configured)),
                );
                placement::add(workflow, self.catalogue, &mended)?;
                // What a restore gave the steps after it now carries into them, as it is meant to.
                let kept = placement::rules(
                    self,
                    (workflow, &mut allowances),
                    (Remedy::Keep, scope),
                    room,
                    &mut Vec::new(),
                )?;
                placement::add(workflow, self.catalogue, &kept)?;
                rules.extend(mended.into_iter().chain(kept));
            }
            // A restore that was added and then mended is reported once.
            let mut seen = HashSet::new();
            rules.reverse();
            rules.retain(|(step, rule, _)| {
                seen.insert(format!("{step} {}", self.catalogue.family_id(rule.agent_name())))
            });
            rules.reverse();
            rules.sort_by_cached_key(|(step, ..)| workflow.steps()[*step].position());
            let (name, old) = (workflow.name(), unfixed.workflows()[index].steps());
            added.extend(rules.into_iter().map(|(step, rule, _)| {
                Addition {
                    workflow: name.to_owned(),
                    step: old[step].name().to_owned(),
                    step_index: step,
                    replaces: match old[step]
                        .rules()
                        .map(|rules| rules.select(self.catalogue, rule.agent_name()))
                    {
                        Some(Selection::Rule(rule)) => Some(rule.clone()),
                        _ => None,
                    },
                    rule,
                }
            }));
            unmended.extend(mends.left.into_iter().map(|(step, family, reason)| Unfixed {
                workflow: name.to_owned(),
                step: old[step].name().to_owned(),
                family,
                reason,
            }));
        }
        Ok(Fixed { document: document.rewrite(text)?, added, left, unmended })
    }
}
