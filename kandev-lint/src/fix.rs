//! Resolves carry-forward warnings in a file's own text.

use kandev_acp_model::{Catalogue, Quoted};
use kandev_pathflow::{Analysis, EdgeKind, Policy};
use kandev_rules::{
    Document, EditError, Invalid, Operation, RewriteError, Rule, Rules, Selection, State, Step,
    Workflow,
};
use serde::{Deserialize, Serialize};

use crate::checks::agent_names::correction;

/// Which rule a fix adds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Remedy {
    /// `keep`, in every step that has the warning.
    Keep,
    /// `restore_original`, in each such step that no other new rule shields.
    #[serde(alias = "restore_original")]
    Restore,
}

/// Which warnings a fix resolves. The default is all.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scope {
    /// Only in the steps with this name or id. There, a `carry-on-board` note is resolved too.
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

/// Adds the rules that resolve a document's warnings, as [`Document::rewrite`] writes them: all, or none.
pub fn fix(
    text: &str,
    catalogue: &Catalogue,
    remedy: Remedy,
    scope: &Scope,
) -> Result<Fixed, FixError> {
    let mut document: Document = text.parse()?;
    let mut steps = document.workflows().iter().flat_map(Workflow::steps);
    let unknown_step = scope.step.as_ref().filter(|name| !steps.any(|step| step.is_named(name)));
    if let Some(name) = unknown_step
        .or(scope.family.as_ref().filter(|name| !document.knows_family(catalogue, name)))
    {
        return Err(FixError::UnknownName(name.clone()));
    }
    let mut added = Vec::new();
    for index in 0..document.workflows().len() {
        let Some(workflow) = document.workflow_mut(index) else { continue };
        let mut rules = wanted(workflow, catalogue, remedy, scope)?;
        if added.len() + rules.len() > MOST_ADDITIONS {
            return Err(FixError::TooMany);
        }
        if remedy == Remedy::Restore {
            rules = needed(workflow, catalogue, rules)?;
        }
        add(workflow, catalogue, &rules)?;
        let describe = |(step, rule, _): Wanted| Addition {
            workflow: workflow.name().to_owned(),
            step: workflow.steps()[step].name().to_owned(),
            step_index: step,
            rule,
        };
        added.extend(rules.into_iter().map(describe));
    }
    Ok(Fixed { document: document.rewrite(text)?, added })
}

type Wanted = (usize, Rule, Policy);

fn wanted(
    workflow: &Workflow,
    catalogue: &Catalogue,
    remedy: Remedy,
    scope: &Scope,
) -> Result<Vec<Wanted>, FixError> {
    let analysis = Analysis::new(workflow, catalogue);
    let operation =
        if remedy == Remedy::Keep { Operation::Keep } else { Operation::RestoreOriginal };
    // Each family is spelt as the workflow first spells it.
    let spellings: Vec<(&str, &Rule)> = analysis
        .families()
        .filter(|&family| {
            scope.family.as_ref().is_none_or(|name| catalogue.family_id(name) == family)
        })
        .filter_map(|family| {
            Some((
                family,
                (0..workflow.steps().len()).find_map(|step| analysis.rule(step, family))?,
            ))
        })
        .collect();
    let mut rules = Vec::new();
    for carry in analysis.carries() {
        let step: &Step = &workflow.steps()[carry.step];
        let is_in_scope = scope
            .step
            .as_deref()
            .map_or(carry.policy == Policy::Configured, |name| step.is_named(name));
        let Some((_, like)) =
            spellings.iter().find(|(family, _)| is_in_scope && *family == carry.family)
        else {
            continue;
        };
        if step
            .rules()
            .is_some_and(|rules: &Rules| rules.select(catalogue, carry.family) != Selection::NoRule)
        {
            return Err(FixError::Conflict(step.name().to_owned()));
        }
        if rules.len() == MOST_ADDITIONS {
            return Err(FixError::TooMany);
        }
        rules.push((carry.step, like.with_operation(operation.clone()), carry.policy));
    }
    for (name, like) in spellings.iter().filter(|_| scope.family.is_none()) {
        if let Some(meant) = correction(name, catalogue)
            && rules.iter().any(|(_, rule, _)| rule.agent_name() == like.agent_name())
        {
            return Err(FixError::Misspelt { name: (*name).to_owned(), meant });
        }
    }
    Ok(rules)
}

/// The restores that changed settings still reach once all of them are in place.
fn needed(
    workflow: &Workflow,
    catalogue: &Catalogue,
    mut rules: Vec<Wanted>,
) -> Result<Vec<Wanted>, EditError> {
    let with = |rules: &[Wanted]| {
        let mut trial = workflow.clone();
        add(&mut trial, catalogue, rules).map(|()| trial)
    };
    let trial = with(&rules)?;
    let analysis = Analysis::new(&trial, catalogue);
    let mut skipping: Vec<Vec<usize>> = vec![Vec::new(); workflow.steps().len()];
    for edge in analysis.edges() {
        if matches!(edge.kind, EdgeKind::Move(number) if !workflow.steps()[edge.from].moves()[number].runs_on_enter())
        {
            skipping[edge.to].push(edge.from);
        }
    }
    // A restore shields nothing from settings that arrive by a move which doesn't run it.
    let shields = |(step, rule, policy): &&Wanted| {
        let family = catalogue.family_id(rule.agent_name());
        let leaves = |from: usize| {
            analysis
                .incoming(from, family, *policy)
                .after(analysis.rule(from, family).map(Rule::operation))
        };
        skipping[*step].iter().all(|&from| leaves(from) == State::Original)
    };
    let trial = with(&rules.iter().filter(shields).cloned().collect::<Vec<_>>())?;
    let analysis = Analysis::new(&trial, catalogue);
    rules.retain(|(step, rule, policy)| {
        analysis.incoming(*step, catalogue.family_id(rule.agent_name()), *policy) == State::Changed
    });
    Ok(rules)
}

fn add(workflow: &mut Workflow, catalogue: &Catalogue, rules: &[Wanted]) -> Result<(), EditError> {
    rules.iter().try_for_each(|(step, rule, _)| {
        workflow.step_mut(*step).map_or(Ok(()), |step| step.set_rule(catalogue, rule))
    })
}
