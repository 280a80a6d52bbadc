//! Writes one attempt at a migration, which may not hold.

use std::collections::BTreeSet;

use kandev_acp_model::{Configuration, Field};
use kandev_pathflow::{Analysis, Basis, Moves, Run, Runs};
use kandev_rules::{EditError, Operation, Rule, Rules, Settings, Step, Via, Workflow};

use super::pins::{Base, Pin};
use super::plan::Planner;
use crate::Checker;
use crate::answers::effective::{Effective, options_that_vary};
use crate::answers::tasks::Tasks;
use crate::edits::rule::spelling;

pub(super) struct Draft {
    pub(super) workflow: Workflow,
    /// The steps that have gained a pin.
    pub(super) pinned: Vec<usize>,
    /// The steps that have gained `auto_start_agent`.
    pub(super) started: Vec<usize>,
    /// The steps without a pin that have gained the rule of the step that their `on_turn_start` leads to.
    pub(super) prepared: Vec<usize>,
}

/// What other steps, of any workflow, may do to the session that the converted ones will share.
struct SharedSession<'a> {
    /// The agent, as the workflow's rules spell it.
    agent_name: &'a str,
    default: Effective<'a>,
    /// The fields that may be changed. If there are none, the steps need no rules.
    changed: BTreeSet<Field>,
    may_change_mode: bool,
}

impl<'a> SharedSession<'a> {
    fn new(planner: &'a Planner<'_>, base: &'a Base, pins: &[(usize, Effective<'_>)]) -> Self {
        let checker = planner.checker;
        let catalogue = checker.catalogue;
        let agent_name =
            spelling(planner.analysis.workflow(), catalogue, None, &base.settings.agent_name);
        let default = base.effective(checker);
        let steps = || planner.workflows.iter().flat_map(Workflow::steps);

        let mut changed = BTreeSet::new();
        let mut models = BTreeSet::new();
        for (_, pin) in pins {
            let fields = pin.values.fields().chain(default.values.fields()).map(|(field, _)| field);
            changed
                .extend(fields.filter(|field| pin.values.get(field) != default.values.get(field)));
            models.extend(pin.values.model.clone());
        }
        for rule in steps().filter_map(Step::rules).flat_map(Rules::as_slice) {
            if catalogue.family_id(rule.agent_name()) == catalogue.family_id(agent_name)
                && let Some(values) = rule.operation().values()
            {
                changed.extend(values.fields().map(|(field, _)| field));
                models.extend(values.model.clone());
            }
        }
        models.extend(default.values.model.clone());
        if let Some(list) = checker.capabilities(agent_name) {
            changed.extend(options_that_vary(list, &models));
        }
        let may_change_mode = pins.iter().any(|(_, pin)| pin.mode != default.mode)
            || steps().any(|step| step.session_mode().is_some());
        Self { agent_name, default, changed, may_change_mode }
    }

    /// The rule that gives a step these settings, whichever step a card comes from. `named` is what its profile names.
    fn rule_for(&self, named: &Configuration, wanted: &Effective<'_>) -> Option<Rule> {
        if self.changed.is_empty() {
            return None;
        }
        let mut values = named.clone();
        let mut lacks_a_field = false;
        for field in &self.changed {
            match wanted.values.get(field) {
                Some(value) => values.set(field.clone(), value),
                None => lacks_a_field |= !wanted.is_complete,
            }
        }
        // A restore can miss on Kandev, so it is used only where a `set` can't name all that other steps change.
        let restores = lacks_a_field && wanted.values == self.default.values;
        let operation = match Settings::new(&values) {
            Ok(settings) if !restores => Operation::Set(settings),
            _ => Operation::RestoreOriginal,
        };
        Rule::new(self.agent_name, operation).ok()
    }
}

/// What a converted step gets in place of its pin.
#[derive(Clone)]
struct Replacement {
    /// `None` if the step needs no rule.
    rule: Option<Rule>,
    /// The pin's mode.
    mode: Option<String>,
}

/// Rewrites the workflow with `base` as its default, and rules in place of the `converted` pins. `before` has the old
/// workflow's runs on the board's moves.
pub(super) fn write(
    planner: &Planner<'_>,
    before: &Runs<'_>,
    base: &Base,
    converted: &[&Pin],
) -> Result<Draft, EditError> {
    let checker = planner.checker;
    let old = planner.analysis.workflow();
    let mut draft = Draft {
        workflow: old.clone(),
        pinned: Vec::new(),
        started: Vec::new(),
        prepared: Vec::new(),
    };
    if old.default_profile().is_none() {
        draft.workflow.set_default_profile(Some(&base.profile))?;
    }
    let pins = converted.iter().filter_map(|pin| Some((pin.step, pin.effective(checker)?)));
    let pins = Vec::from_iter(pins);
    let session = SharedSession::new(planner, base, &pins);

    // By step; `None` for a step that isn't converted.
    let mut replacements = vec![None; old.steps().len()];
    for (pin, (step, wanted)) in converted.iter().zip(&pins) {
        let rule = session.rule_for(&pin.values(), wanted);
        replacements[*step] = Some(Replacement { rule, mode: wanted.mode.clone() });
    }
    // A turn's start switches to a pin, but runs no rule. So the step that it leaves must have the settings already.
    let mut next_replacements = vec![None; old.steps().len()];
    for edge in before.analysis().edges().filter(|edge| edge.via(old) == Via::TurnStart) {
        next_replacements[edge.from] =
            next_replacements[edge.from].or(replacements[edge.to].as_ref());
    }

    for &index in before.analysis().board_order() {
        let Some(step) = draft.workflow.step_mut(index) else { continue };
        let runs = before.at(index);
        let mut mode = common(runs.iter().map(|run| Effective::of_setup(checker, run.setup).mode));
        if let Some(replacement) = &replacements[index] {
            step.set_profile(None)?;
            if let Some(rule) = &replacement.rule {
                step.set_rule(checker.catalogue, rule)?;
            }
        } else if step.is_pinned() || step.has_session_target() {
            continue;
        } else if let Some(next) = next_replacements[index]
            && step.rules().is_none()
        {
            if let Some(rule) = &next.rule {
                step.set_rule(checker.catalogue, rule)?;
                draft.prepared.push(index);
            }
            mode.clone_from(&next.mode);
        } else if old.default_profile().is_none() {
            // The new default would take this step over. If the step always followed a pin that stays, pin it to the same.
            let stays = |&source: &usize| replacements[source].is_none();
            let pinned = runs.iter().filter(|run| !run.is_picked);
            let followed =
                common(pinned.map(|run| old.demand(run.source?.index.filter(stays)?).profile));
            if followed.is_some() && step.rules().is_none() {
                step.set_profile(followed.as_ref())?;
                draft.pinned.push(index);
            }
            continue;
        }
        if let Some(mode) = mode
            && session.may_change_mode
            && step.session_mode().is_none()
        {
            step.add_session_mode(&mode)?;
        }
        let prompts_only_on_switch = step.starts_prompt(true) && !step.starts_prompt(false);
        if prompts_only_on_switch && before.may_switch_into(index) {
            step.add_auto_start()?;
            draft.started.push(index);
        }
    }
    if let Some(back_to_default) = session.rule_for(&base.settings.values(), &session.default) {
        settle_carries(checker, before, &mut draft.workflow, &back_to_default)?;
    }
    Ok(draft)
}

/// The value that all items have; `None` if they differ, or there are none.
fn common<T: PartialEq>(mut values: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = values.next()?;
    if values.all(|other| other == first) { first } else { None }
}

/// Gives a rule to each step that changed settings would carry into. A step that followed a pin or a rule gets `keep`,
/// and any other returns to the default.
fn settle_carries(
    checker: &Checker<'_>,
    before: &Runs<'_>,
    workflow: &mut Workflow,
    back_to_default: &Rule,
) -> Result<(), EditError> {
    let catalogue = checker.catalogue;
    let name = back_to_default.agent_name();
    let analysis = Analysis::new(workflow, catalogue);
    let on_board = checker.clone().with_moves(Moves::Board);
    let tasks = Tasks::new(&analysis, on_board.assumptions());
    let family = catalogue.family_id(name);
    let can_run = |step: usize| {
        tasks.hindrance(step, family).is_none()
            && tasks.reach().is_none_or(|reach| reach.switch(step).is_none())
    };
    let carries = analysis.carries().filter(|carry| carry.family == family && can_run(carry.step));
    for index in carries.map(|carry| carry.step).collect::<Vec<_>>() {
        let follows = |run: &Run<'_>| {
            !matches!(run.basis, Basis::Picked | Basis::Default) || run.options_source().is_some()
        };
        let operation = if before.at(index).iter().any(follows) {
            Operation::Keep
        } else {
            back_to_default.operation().clone()
        };
        if let Some(step) = workflow.step_mut(index)
            && let Ok(rule) = Rule::new(name, operation)
        {
            step.set_rule(catalogue, &rule)?;
        }
    }
    Ok(())
}
