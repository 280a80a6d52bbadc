//! Mends the rules that the released Kandev would get wrong.

use std::collections::HashMap;

use kandev_acp_model::Quoted;
use kandev_pathflow::{Analysis, EdgePolicy};
use kandev_rules::{Operation, Rule, Workflow};

use super::placement::NewRule;
use super::request::Unfixed;
use super::{Fixer, unfixed};
use crate::Lint;
use crate::answers::recommended::default_set;
use crate::answers::tasks::Tasks;
use crate::checks::{creation, restores, stale_option};
use crate::lint::{RESTORE_MISSES, SKIPPED_AT_CREATION, STALE_OPTION};

#[derive(Default)]
pub(super) struct Mends {
    /// Each rule takes the place of its step's rule for the same family.
    pub(super) rules: Vec<NewRule>,
    /// What only the workflow's author can mend.
    pub(super) unmended: Vec<Unfixed>,
}

impl Fixer<'_> {
    /// `added` has the rules that this fix has just written.
    pub(super) fn mends_for_kandev(&mut self, workflow: &Workflow, added: &[NewRule]) -> Mends {
        let analysis = Analysis::new(workflow, self.checker.catalogue);
        let tasks = Tasks::new(&analysis, &self.checker.assumptions);
        let mut mends = Mends::default();
        self.report_skipped_sets(&analysis, &mut mends);
        self.replace_restores(&analysis, &tasks, added, &mut mends);
        self.name_stale_options(&analysis, &tasks, &mut mends);
        mends
    }

    /// Whether a finding is reported, in the fix's scope, and not allowed.
    fn should_mend(&mut self, lint: Lint, workflow: &Workflow, step: usize, family: &str) -> bool {
        self.checker.may_report(lint)
            && self.scope.step.as_deref().is_none_or(|name| workflow.steps()[step].is_named(name))
            && self.is_family_in_scope(family)
            && !self.allowances.cover(lint, &workflow.step_path(step), Some(step))
    }

    fn report_skipped_sets(&mut self, analysis: &Analysis<'_>, mends: &mut Mends) {
        let workflow = analysis.workflow();
        let reason = "Kandev skips it for a task that is created here, and only a default profile can change that";
        for step in analysis.dialog_steps() {
            for (family, _) in creation::skipped_sets(self.checker, analysis, step) {
                if self.should_mend(SKIPPED_AT_CREATION, workflow, step, family) {
                    mends.unmended.push(unfixed(workflow, step, family, reason.to_owned()));
                }
            }
        }
    }

    /// Puts a `set` of the default profile's values in the place of each restore that is new or would miss.
    fn replace_restores(
        &mut self,
        analysis: &Analysis<'_>,
        tasks: &Tasks<'_>,
        added: &[NewRule],
        mends: &mut Mends,
    ) {
        let checker = self.checker;
        let workflow = analysis.workflow();
        let advised_sets: HashMap<&str, Rule> = analysis
            .families()
            .filter_map(|family| Some((family, checker.advised_set(analysis, family)?)))
            .collect();

        for new in added {
            if *new.rule.operation() == Operation::RestoreOriginal
                && let Some(set) =
                    advised_sets.get(checker.catalogue.family_id(new.rule.agent_name()))
            {
                mends.add_rule(new.step, set.clone());
            }
        }
        for &step in analysis.board_order() {
            for miss in restores::misses(checker, analysis, tasks, step) {
                if !self.should_mend(miss.lint, workflow, step, miss.family) {
                    continue;
                }
                if let Some(set) = advised_sets.get(miss.family) {
                    mends.add_rule(step, set.clone());
                } else if miss.lint == RESTORE_MISSES {
                    let unknown = default_set(checker, analysis, miss.family)
                        .and_then(|set| set.unknown_options)
                        .unwrap_or_else(|| "model".to_owned());
                    let reason = format!(
                        "on Kandev its restore may miss, and the file doesn't say which {unknown} to `set` instead"
                    );
                    mends.unmended.push(unfixed(workflow, step, miss.family, reason));
                }
            }
        }
    }

    /// Gives a value to each option that would be stale at a context reset, in the rule that switches the model.
    fn name_stale_options(
        &mut self,
        analysis: &Analysis<'_>,
        tasks: &Tasks<'_>,
        mends: &mut Mends,
    ) {
        let workflow = analysis.workflow();
        for &step in analysis.board_order() {
            if !workflow.steps()[step].resets_context() || !self.checker.may_report(STALE_OPTION) {
                continue;
            }
            let Some(runs) = tasks.runs() else { return };
            for stale in stale_option::stale_at(self.checker, runs, step) {
                if !self.should_mend(STALE_OPTION, workflow, step, stale.family) {
                    continue;
                }
                match stale.mended {
                    Some(rule) => mends.add_options(stale.switch, rule),
                    None => {
                        let reason = format!(
                            "the agent's list has no value to fall back to for {}",
                            Quoted(stale.field.name())
                        );
                        mends.unmended.push(unfixed(workflow, stale.switch, stale.family, reason));
                    }
                }
            }
        }
    }
}

impl Mends {
    fn add_rule(&mut self, step: usize, rule: Rule) {
        self.rules.push(NewRule { step, rule, edges: EdgePolicy::Configured });
    }

    /// Merges `rule` into any earlier mend of the same rule, since one rule may leave several options stale.
    fn add_options(&mut self, step: usize, rule: Rule) {
        let earlier = self
            .rules
            .iter_mut()
            .find(|mend| mend.step == step && mend.rule.agent_name() == rule.agent_name());
        let Some(earlier) = earlier else {
            self.add_rule(step, rule);
            return;
        };
        let mut values = earlier.rule.operation().values().cloned().unwrap_or_default();
        if let Some(more) = rule.operation().values() {
            values.overlay(more);
        }
        earlier.rule = Rule::set(rule.agent_name(), &values).unwrap_or(rule);
    }
}
