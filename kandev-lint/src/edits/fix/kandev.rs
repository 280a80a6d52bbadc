//! Mends the rules that the released Kandev would get wrong.

use std::cell::LazyCell;

use kandev_acp_model::Quoted;
use kandev_pathflow::{Analysis, Runs};
use kandev_rules::{Rule, Workflow};

use super::request::Scope;
use crate::allowances::Allowances;
use crate::checks::{creation, restores, stale_option};
use crate::lint::{RESTORE_IF_UNPROMPTED, RESTORE_MISSES, SKIPPED_AT_CREATION, STALE_OPTION};
use crate::{Checker, Lint};

#[derive(Default)]
pub(super) struct Mends {
    /// Each takes the place of its step's rule for that family.
    pub(super) rules: Vec<(usize, Rule)>,
    /// A step, a family, and why it stays as it is.
    pub(super) left: Vec<(usize, String, String)>,
}

pub(super) fn mends(
    checker: &Checker<'_>,
    workflow: &Workflow,
    allowances: &mut Allowances<'_>,
    scope: &Scope,
) -> Mends {
    let (analysis, steps) = (Analysis::new(workflow, checker.catalogue), workflow.steps());
    let runs = LazyCell::new(|| Runs::new(&analysis, &checker.assumptions));
    let mut is_due = |lint: Lint, step: usize, family: &str| {
        checker.may_report(lint)
            && scope.step.as_deref().is_none_or(|name| steps[step].is_named(name))
            && scope.family.as_ref().is_none_or(|name| checker.catalogue.family_id(name) == family)
            && !allowances.cover(lint, &workflow.step_path(step), Some(step))
    };
    let options = LazyCell::new(|| restores::SetOptions::new(&analysis));
    let mut mends = Mends::default();
    for step in analysis.beginnings() {
        for (family, _) in creation::skipped_sets(checker, &analysis, step) {
            let why = "Kandev skips it for a task that is created here, and only a default profile or an earlier step can change that";
            mends.left.extend(
                is_due(SKIPPED_AT_CREATION, step, family)
                    .then(|| (step, family.to_owned(), why.to_owned())),
            );
        }
    }
    let may_miss = checker.may_report(RESTORE_MISSES)
        && restores::may_miss(&analysis, checker.assumptions.moves);
    for &step in
        analysis.board_order().iter().filter(|&&step| may_miss && steps[step].rules().is_some())
    {
        for (family, run) in restores::misses(&runs, step) {
            if !is_due(
                if run.is_unprompted { RESTORE_IF_UNPROMPTED } else { RESTORE_MISSES },
                step,
                family,
            ) {
                continue;
            }
            let set = restores::explicit_set(&runs, step, family);
            // A `set` that leaves an option as another step set it would lose what the restore gave back.
            let unknown = match set.map(|set| (options.left_by(family, &set), set)) {
                Some((None, set)) => {
                    mends.rules.push((step, set));
                    continue;
                }
                Some((Some(left), _)) => left,
                None => "model".to_owned(),
            };
            let why = (!run.is_unprompted).then(|| {
                format!("on Kandev its restore may miss, and the file doesn't say which {unknown} to `set` instead")
            });
            mends.left.extend(why.map(|why| (step, family.to_owned(), why)));
        }
    }
    let may_be_stale =
        |&&step: &&usize| steps[step].resets_context() && checker.may_report(STALE_OPTION);
    for &step in analysis.board_order().iter().filter(may_be_stale) {
        for stale in stale_option::stale_at(checker, &runs, step) {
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
            .find(|(at, own)| *at == step && own.agent_name() == rule.agent_name());
        let Some((_, known)) = same else { return self.rules.push((step, rule)) };
        let mut values = known.operation().values().cloned().unwrap_or_default();
        rule.operation().values().into_iter().for_each(|more| values.overlay(more));
        *known = Rule::set(rule.agent_name(), &values).unwrap_or(rule);
    }
}
