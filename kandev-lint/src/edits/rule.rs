//! Sets a rule, or replaces a model, in a file's own text.

use std::ops::Range;

use kandev_acp_model::{Catalogue, Quoted};
use kandev_rules::{
    Document, EditError, Invalid, Operation, Profile, RewriteError, Rule, RuleError, Rules,
    Workflow,
};
use serde::Serialize;

use crate::finding::listed;

/// Why a change was declined. The text is then as it was.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ChangeError {
    /// The document has errors.
    #[error("the document has errors; correct them first: {0}")]
    Invalid(#[from] Invalid),
    /// The document has no workflow with this index.
    #[error("the document has no workflow {0}")]
    UnknownWorkflow(usize),
    /// The document has no step with this name.
    #[error("the document has no step {}", Quoted(.0))]
    UnknownName(String),
    /// Several steps have the name.
    #[error("several steps are named {}, in {}; name one workflow, or rename a step", Quoted(.step), listed(.workflows.iter().map(String::as_str)))]
    AmbiguousStep {
        /// The name.
        step: String,
        /// The workflows that have such a step.
        workflows: Vec<String>,
    },
    /// The change is for one workflow, and the document has these.
    #[error("the document has several workflows; name one of {}", listed(.0.iter().map(String::as_str)))]
    AmbiguousWorkflow(Vec<String>),
    /// Known profiles with the wanted settings have these different permission modes.
    #[error("profiles with that agent, model and options differ in their modes, {}; choose one in Kandev", listed(.0.iter().map(String::as_str)))]
    AmbiguousMode(Vec<String>),
    /// The step with this name has a `session_target`.
    #[error("step {} has a `session_target`, so it cannot hold rules", Quoted(.0))]
    HasTarget(String),
    /// The old or the new model is empty or only spaces.
    #[error("a model is blank")]
    BlankModel,
    /// The step with this name has a `session_target`, which chooses its session.
    #[error("step {} has a `session_target`, so it cannot pin a profile", Quoted(.0))]
    TargetsSession(String),
    /// The step with this name has no pin of the family, or none whose settings are known and make a rule.
    #[error("step {} has no pin that a rule for that agent could be made of; name the rule's model", Quoted(.0))]
    NoPinToCopy(String),
    /// Stored steps pin a profile by its id, and no known one has these settings.
    #[error("no known profile has that agent, model and options; make one in Kandev first")]
    NoSuchProfile,
    /// A pin or a default was to have options, in an export of version 1 or 2.
    #[error("a pin or a default has options only from version 3; leave them out, or write a rule")]
    OptionsNeedVersion3,
    /// The values make no rule.
    #[error(transparent)]
    Rule(#[from] RuleError),
    /// A step can't take the change.
    #[error(transparent)]
    Edit(#[from] EditError),
    /// The text can't be edited safely.
    #[error(transparent)]
    Rewrite(#[from] RewriteError),
}

/// A step, or a workflow's default profile.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct EditedPlace {
    /// The workflow's name.
    pub workflow: String,
    /// The step's name; none for the default.
    pub step: Option<String>,
    /// Whether it is a pin, a code reviewer or the default, rather than a rule.
    pub is_profile: bool,
}

impl EditedPlace {
    pub(super) fn new(workflow: &Workflow, step: Option<usize>, is_profile: bool) -> Self {
        let step = step.map(|step| workflow.steps()[step].name().to_owned());
        Self { workflow: workflow.name().to_owned(), step, is_profile }
    }
}

/// The result of [`set_rule`] and [`replace_model`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Edited {
    /// The whole new text, as [`Document::rewrite`] writes it.
    pub document: String,
    /// What is different in it.
    pub changed: Vec<EditedPlace>,
}

/// The indices of the workflows to edit: `only`, or else all.
pub(crate) fn chosen(
    document: &Document,
    only: Option<usize>,
) -> Result<Range<usize>, ChangeError> {
    match only {
        None => Ok(0..document.workflows().len()),
        Some(index) if index < document.workflows().len() => Ok(index..index + 1),
        Some(index) => Err(ChangeError::UnknownWorkflow(index)),
    }
}

/// Makes `operation` a step's one rule for a family, or with `None` removes that rule.
///
/// The step is found by name or id, in the workflow with this index or else in any. A family that the
/// workflow has rules for already is spelt as it is there.
pub fn set_rule(
    text: &str,
    catalogue: &Catalogue,
    workflow: Option<usize>,
    step: &str,
    family: &str,
    operation: Option<Operation>,
) -> Result<Edited, ChangeError> {
    edit_step(text, workflow, step, false, |workflow, index| {
        write_rule(workflow, catalogue, index, family, operation)
    })
}

pub(super) fn write_rule(
    workflow: &mut Workflow,
    catalogue: &Catalogue,
    index: usize,
    family: &str,
    operation: Option<Operation>,
) -> Result<(), ChangeError> {
    let spelling = spelling(workflow, catalogue, Some(index), family).to_owned();
    let Some(step) = workflow.step_mut(index) else { return Ok(()) };
    let Some(operation) = operation else { return Ok(step.remove_rule(catalogue, family)?) };
    if step.has_session_target() {
        return Err(ChangeError::HasTarget(step.name().to_owned()));
    }
    Ok(step.set_rule(catalogue, &Rule::new(&spelling, operation)?)?)
}

/// Finds the one step with this name, and has `edit` change it by its index.
pub(super) fn edit_step(
    text: &str,
    workflow: Option<usize>,
    step: &str,
    is_profile: bool,
    edit: impl FnOnce(&mut Workflow, usize) -> Result<(), ChangeError>,
) -> Result<Edited, ChangeError> {
    let mut document: Document = text.parse()?;
    let mut found = Vec::new();
    for index in chosen(&document, workflow)? {
        for (step_index, candidate) in document.workflows()[index].steps().iter().enumerate() {
            if candidate.is_named(step) {
                found.push((index, step_index));
            }
        }
    }
    if found.len() > 1 {
        found.dedup_by_key(|(index, _)| *index);
        let workflows =
            found.iter().map(|&(index, _)| document.workflows()[index].name().to_owned());
        return Err(ChangeError::AmbiguousStep {
            step: step.to_owned(),
            workflows: workflows.collect(),
        });
    }
    let unknown = || ChangeError::UnknownName(step.to_owned());
    let &(index, step_index) = found.first().ok_or_else(unknown)?;
    let workflow = document.workflow_mut(index).ok_or_else(unknown)?;
    let place = EditedPlace::new(workflow, Some(step_index), is_profile);
    edit(workflow, step_index)?;
    let document = document.rewrite(text)?;
    let changed = if document == text { Vec::new() } else { vec![place] };
    Ok(Edited { document, changed })
}

/// How this step, or else the workflow, first spells a family in its rules.
pub(crate) fn spelling<'a>(
    workflow: &'a Workflow,
    catalogue: &Catalogue,
    step: Option<usize>,
    family: &'a str,
) -> &'a str {
    let steps = step.map(|step| &workflow.steps()[step]).into_iter().chain(workflow.steps());
    let mut names =
        steps.filter_map(|step| step.rules()).flat_map(Rules::as_slice).map(Rule::agent_name);
    names.find(|name| catalogue.family_id(name) == catalogue.family_id(family)).unwrap_or(family)
}

/// Changes a model in every rule, pin, code reviewer and default of a family.
pub fn replace_model(
    text: &str,
    catalogue: &Catalogue,
    family: &str,
    old: &str,
    new: &str,
) -> Result<Edited, ChangeError> {
    let (old, new) = (old.trim(), new.trim());
    if old.is_empty() || new.is_empty() {
        return Err(ChangeError::BlankModel);
    }
    let is_old = |name: &str, model: &str| {
        model == old && old != new && catalogue.family_id(name) == catalogue.family_id(family)
    };
    let has_old = |profile: &Profile| match profile {
        Profile::Descriptor(descriptor) => is_old(&descriptor.agent_name, descriptor.model.trim()),
        Profile::Id(_) => false,
    };
    let mut document: Document = text.parse()?;
    let mut changed = Vec::new();
    for index in 0..document.workflows().len() {
        let Some(workflow) = document.workflow_mut(index) else { continue };
        if workflow.default_profile().as_ref().is_some_and(has_old) {
            workflow.set_profile_model(None, new);
            changed.push(EditedPlace::new(workflow, None, true));
        }
        for step_index in 0..workflow.steps().len() {
            let is_pin = workflow.steps()[step_index].profile().as_ref().is_some_and(has_old);
            if is_pin {
                workflow.set_profile_model(Some(step_index), new);
            }
            let is_reviewer =
                workflow.reviewers(step_index).iter().any(|(_, profile)| has_old(profile));
            if is_reviewer {
                workflow.set_reviewer_model(step_index, has_old, new)?;
            }
            let is_profile = is_pin || is_reviewer;
            let Some(step) = workflow.step_mut(step_index) else { continue };
            let mut replaced = Vec::new();
            for rule in step.rules().into_iter().flat_map(Rules::as_slice) {
                if let Some(values) = rule.operation().values()
                    && let Some(model) = &values.model
                    && is_old(rule.agent_name(), model)
                {
                    replaced.push(Rule::set(rule.agent_name(), &values.clone().with_model(new))?);
                }
            }
            for rule in &replaced {
                step.replace_rule(rule.agent_name(), rule)?;
            }
            if is_profile || !replaced.is_empty() {
                changed.push(EditedPlace::new(workflow, Some(step_index), is_profile));
            }
        }
    }
    Ok(Edited { document: document.rewrite(text)?, changed })
}
