//! Mends the rules that the released Kandev would get wrong.

use std::collections::HashMap;

use kandev_acp_model::Quoted;
use kandev_pathflow::Analysis;
use kandev_rules::{Operation, Rule, Workflow};

use super::placement::Wanted;
use super::request::FixScope;
use crate::allowances::Allowances;
use crate::answers::recommended::{DefaultSet, default_set};
use crate::answers::tasks::Tasks;
use crate::checks::{creation, restores, stale_option};
use crate::lint::{RESTORE_MISSES, SKIPPED_AT_CREATION, STALE_OPTION};
use crate::{Checker, Lint};

#[derive(Default)]
pub(super) struct Mends {
    /// Each takes the place of its step's rule for that family.
    pub(super) rules: Vec<(usize, Rule)>,
    /// A step, a family, and why it stays as it is.
    pub(super) left: Vec<(usize, String, String)>,
}

/// `added` has the rules that this fix has just written.
pub(super) fn mends(
    checker: &Checker<'_>,
    workflow: &Workflow,
    allowances: &mut Allowances<'_>,
    scope: &FixScope,
    added: &[Wanted],
) -> Mends {
    let (analysis, steps) = (Analysis::new(workflow, checker.catalogue), workflow.steps());
    let tasks = Tasks::new(&analysis, &checker.assumptions);
    let mut is_due = |lint: Lint, step: usize, family: &str| {
        checker.may_report(lint)
            && scope.step.as_deref().is_none_or(|name| steps[step].is_named(name))
            && scope.family.as_ref().is_none_or(|name| checker.catalogue.family_id(name) == family)
            && !allowances.cover(lint, &workflow.step_path(step), Some(step))
    };
    let mut mends = Mends::default();
    for step in analysis.dialog_steps() {
        for (family, _) in creation::skipped_sets(checker, &analysis, step) {
            let why = "Kandev skips it for a task that is created here, and only a default profile can change that";
            mends.left.extend(
                is_due(SKIPPED_AT_CREATION, step, family)
                    .then(|| (step, family.to_owned(), why.to_owned())),
            );
        }
    }
    let sets = HashMap::<_, _>::from_iter(
        analysis
            .families()
            .filter_map(|family| Some((family, default_set(checker, &analysis, family)?))),
    );
    // A `set` that leaves an option as another step set it would lose what the restore gave back.
    let full_set = |family: &str| {
        sets.get(family).filter(|set| set.unknown_options.is_none()).map(|set| set.rule.clone())
    };
    for (step, rule, _) in
        added.iter().filter(|(_, rule, _)| *rule.operation() == Operation::RestoreOriginal)
    {
        mends.rules.extend(
            full_set(checker.catalogue.family_id(rule.agent_name())).map(|set| (*step, set)),
        );
    }
    for &step in analysis.board_order() {
        for miss in restores::misses(checker, &analysis, &tasks, step) {
            if !is_due(miss.lint, step, miss.family) {
                continue;
            }
            if let Some(set) = full_set(miss.family) {
                mends.rules.push((step, set));
            } else if miss.lint == RESTORE_MISSES {
                let unknown = sets
                    .get(miss.family)
                    .and_then(|set: &DefaultSet| set.unknown_options.as_deref())
                    .unwrap_or("model");
                let why = format!(
                    "on Kandev its restore may miss, and the file doesn't say which {unknown} to `set` instead"
                );
                mends.left.push((step, miss.family.to_owned(), why));
            }
        }
    }
    let may_be_stale =
        |&&step: &&usize| steps[step].resets_context() && checker.may_report(STALE_OPTION);
    for &step in analysis.board_order().iter().filter(may_be_stale) {
        let Some(runs) = tasks.runs() else { break };
        for stale in stale_option::stale_at(checker, runs, step) {
            match stale.mended {
                _ if !is_due(STALE_OPTION, step, stale.family) => {}
                Some(rule) => mends.add_options(stale.switch, rule),
                None => {
                    let why = format!(
                        "the agent's list has no value to fall back to for {}",
                        Quoted(stale.field.name())
                    );
                    mends.left.push((stale.switch, stale.family.to_owned(), why));
                }
            }
        }
    }
    mends
}

impl Mends {
    /// One rule may leave several options stale.
    fn add_options(&mut self, step: usize, rule: Rule) {
        let same = self
            .rules
            .iter_mut()
            .find(|(at, known)| *at == step && known.agent_name() == rule.agent_name());
        let Some((_, known)) = same else { return self.rules.push((step, rule)) };
        let mut values = known.operation().values().cloned().unwrap_or_default();
        rule.operation().values().into_iter().for_each(|more| values.overlay(more));
        *known = Rule::set(rule.agent_name(), &values).unwrap_or(rule);
    }
}
