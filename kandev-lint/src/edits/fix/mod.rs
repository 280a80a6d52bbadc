//! Resolves warnings in a file's own text.

mod kandev;
mod placement;
pub(crate) mod request;

use std::collections::HashSet;

use kandev_pathflow::EdgePolicy;
use kandev_rules::{Document, Selection, Workflow};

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
        let mut steps = document.workflows().iter().flat_map(Workflow::steps);
        let unknown_step =
            scope.step.as_ref().filter(|name| !steps.any(|step| step.is_named(name)));
        let is_chosen = |workflow: &Workflow| {
            scope.workflow.as_ref().is_none_or(|name| workflow.name() == name)
        };
        let unknown_workflow =
            scope.workflow.as_ref().filter(|_| !document.workflows().iter().any(is_chosen));
        if let Some(name) = unknown_workflow
            .or(unknown_step)
            .or(scope.family.as_ref().filter(|name| !document.knows_family(self.catalogue, name)))
        {
            return Err(FixError::UnknownName(name.clone()));
        }
        let (mut added, mut left, mut unmended) = (Vec::new(), Vec::new(), Vec::new());
        let unfixed = document.clone();
        let mut allowances = Allowances::new(self, text, Some(&unfixed));
        for index in 0..document.workflows().len() {
            let Some(workflow) =
                document.workflow_mut(index).filter(|workflow| is_chosen(workflow))
            else {
                continue;
            };
            let room = MOST_ADDITIONS.saturating_sub(added.len() + left.len());
            let mut rules = placement::rules(
                self,
                (workflow, &mut allowances),
                (remedy, scope),
                room,
                &mut left,
            )?;
            placement::add(workflow, self.catalogue, &rules)?;
            let mends = kandev::mends(self, workflow, &mut allowances, scope, &rules);
            if !mends.rules.is_empty() {
                let mended = Vec::from_iter(
                    mends
                        .rules
                        .into_iter()
                        .map(|(step, rule)| (step, rule, EdgePolicy::Configured)),
                );
                placement::add(workflow, self.catalogue, &mended)?;
                // A restore that became a `set` now carries into the later steps. That is intended, so they get
                // `keep`.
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
            rules.sort_by_key(|(step, ..)| workflow.steps()[*step].position());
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
