//! Resolves warnings in a file's own text.

mod kandev;
mod placement;
pub(crate) mod request;

use std::collections::HashSet;

use kandev_acp_model::Catalogue;
use kandev_rules::{Document, Selection, Workflow};

use self::placement::{NewRule, Placement};
use self::request::{Addition, FixError, FixScope, Fixed, MOST_ADDITIONS, Remedy, Unfixed};
use crate::Checker;
use crate::allowances::Allowances;

impl Checker<'_> {
    /// Adds the rules that resolve this checker's carry-forward warnings, as [`Document::rewrite`]
    /// writes them. It adds none that can't run, and none for what the policy or a comment allows.
    ///
    /// For Kandev, it also turns a restore that would miss into a `set` where the model is known, and
    /// names an option that would go stale.
    pub fn fix(&self, text: &str, remedy: Remedy, scope: &FixScope) -> Result<Fixed, FixError> {
        let mut document: Document = text.parse()?;
        if let Some(name) = unknown_name(scope, &document, self.catalogue) {
            return Err(FixError::UnknownName(name.to_owned()));
        }
        let original = document.clone();
        let allowances = Allowances::new(self, text, Some(&original));
        let mut fixer = Fixer { checker: self, scope, allowances };
        let mut added = Vec::new();
        let mut left = Vec::new();
        let mut unmended = Vec::new();
        for (index, before) in original.workflows().iter().enumerate() {
            if scope.workflow.as_ref().is_some_and(|name| before.name() != name) {
                continue;
            }
            let Some(workflow) = document.workflow_mut(index) else { continue };
            let room = MOST_ADDITIONS.saturating_sub(added.len() + left.len());
            let outcome = fixer.fix_workflow(workflow, remedy, room)?;
            added
                .extend(outcome.rules.into_iter().map(|new| addition(new, before, self.catalogue)));
            left.extend(outcome.left);
            unmended.extend(outcome.unmended);
        }
        Ok(Fixed { document: document.rewrite(text)?, added, left, unmended })
    }
}

/// What stays the same through one fix.
struct Fixer<'a> {
    checker: &'a Checker<'a>,
    scope: &'a FixScope,
    allowances: Allowances<'a>,
}

/// What a fix did to one workflow.
struct Outcome {
    /// The rules that were written, in board order.
    rules: Vec<NewRule>,
    /// See [`Fixed::left`].
    left: Vec<Unfixed>,
    /// See [`Fixed::unmended`].
    unmended: Vec<Unfixed>,
}

impl Fixer<'_> {
    /// Writes the new rules into `workflow`. More than `room` carries to resolve are an error.
    fn fix_workflow(
        &mut self,
        workflow: &mut Workflow,
        remedy: Remedy,
        room: usize,
    ) -> Result<Outcome, FixError> {
        let catalogue = self.checker.catalogue;
        let Placement { mut rules, left } = self.place_rules(workflow, remedy, room)?;
        placement::add(workflow, catalogue, &rules)?;

        let mends = self.mends_for_kandev(workflow, &rules);
        if !mends.rules.is_empty() {
            placement::add(workflow, catalogue, &mends.rules)?;
            // A restore that became a `set` now carries into the later steps. That is intended, so they get `keep`.
            let keeps = self.place_rules(workflow, Remedy::Keep, room)?.rules;
            placement::add(workflow, catalogue, &keeps)?;
            rules.extend(mends.rules);
            rules.extend(keeps);
        }

        drop_replaced(&mut rules, catalogue);
        rules.sort_by_key(|new| workflow.steps()[new.step].position());
        Ok(Outcome { rules, left, unmended: mends.unmended })
    }

    fn is_family_in_scope(&self, family: &str) -> bool {
        let chosen = self.scope.family.as_ref();
        chosen.is_none_or(|name| self.checker.catalogue.family_id(name) == family)
    }
}

/// The first name in the scope that stands for nothing in the document.
fn unknown_name<'a>(
    scope: &'a FixScope,
    document: &Document,
    catalogue: &Catalogue,
) -> Option<&'a str> {
    let workflows = document.workflows();
    if let Some(name) = &scope.workflow
        && !workflows.iter().any(|workflow| workflow.name() == name)
    {
        return Some(name);
    }
    if let Some(name) = &scope.step
        && !workflows.iter().flat_map(Workflow::steps).any(|step| step.is_named(name))
    {
        return Some(name);
    }
    if let Some(name) = &scope.family
        && !document.knows_family(catalogue, name)
    {
        return Some(name);
    }
    None
}

/// Keeps the last rule for each step and family, so that a restore that was added and then mended is reported once.
fn drop_replaced(rules: &mut Vec<NewRule>, catalogue: &Catalogue) {
    let mut seen = HashSet::new();
    rules.reverse();
    rules.retain(|new| {
        let family = catalogue.family_id(new.rule.agent_name());
        seen.insert((new.step, family.to_owned()))
    });
    rules.reverse();
}

/// Reports a new rule. `before` is its workflow as it was before the fix.
fn addition(new: NewRule, before: &Workflow, catalogue: &Catalogue) -> Addition {
    let step = &before.steps()[new.step];
    let replaces = match step.rules().map(|rules| rules.select(catalogue, new.rule.agent_name())) {
        Some(Selection::Rule(rule)) => Some(rule.clone()),
        _ => None,
    };
    Addition {
        workflow: before.name().to_owned(),
        step: step.name().to_owned(),
        step_index: new.step,
        rule: new.rule,
        replaces,
    }
}

/// Reports a warning that stays.
fn unfixed(workflow: &Workflow, step: usize, family: &str, reason: String) -> Unfixed {
    Unfixed {
        workflow: workflow.name().to_owned(),
        step: workflow.steps()[step].name().to_owned(),
        family: family.to_owned(),
        reason,
    }
}
