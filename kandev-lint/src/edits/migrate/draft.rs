//! Writes one attempt at a migration, which may not hold.

use std::collections::BTreeSet;

use kandev_acp_model::Field;
use kandev_pathflow::{Analysis, Basis, Moves, Run, Runs};
use kandev_rules::{Descriptor, EditError, Operation, Rule, Rules, Settings, Via, Workflow};

use crate::Checker;
use crate::answers::pins::Base;
use crate::answers::recommended::default_set;
use crate::answers::tasks::Tasks;
use crate::edits::rule::spelling;

pub(crate) struct Draft {
    pub(super) workflow: Workflow,
    /// The steps that have gained a pin.
    pub(super) pinned: Vec<usize>,
    /// The steps that have gained `auto_start_agent`.
    pub(super) started: Vec<usize>,
    /// The steps without a pin that have gained the rule of the step that their `on_turn_start` leads to.
    pub(super) prepared: Vec<usize>,
}

pub(super) fn write(
    checker: &Checker<'_>,
    before: &Runs<'_>,
    base: &Base,
    converted: &[(usize, &Descriptor)],
) -> Result<Draft, EditError> {
    let (old, catalogue) = (before.analysis().workflow(), checker.catalogue);
    let (pinned, started, prepared) = Default::default();
    let mut draft = Draft { workflow: old.clone(), pinned, started, prepared };
    if old.default_profile().is_none() {
        draft.workflow.set_default_profile(Some(&base.profile))?;
    }
    let name = spelling(old, catalogue, None, &base.settings.agent_name);
    let pins = || converted.iter().map(|(_, pin)| pin);
    let has_rules = pins().any(|pin| pin.values() != base.settings.values())
        || old.steps().iter().any(|step| step.rules().is_some());
    let has_modes = pins().any(|pin| pin.mode != base.settings.mode)
        || old.steps().iter().any(|step| step.session_mode().is_some());
    let rules = old.steps().iter().filter_map(|step| step.rules()).flat_map(Rules::as_slice);
    let ruled =
        rules.filter(|rule| catalogue.family_id(rule.agent_name()) == catalogue.family_id(name));
    let mut changed = BTreeSet::<Field>::new();
    for values in pins()
        .map(|pin| pin.values())
        .chain(ruled.filter_map(|rule| rule.operation().values().cloned()))
    {
        changed.extend(values.fields().map(|(field, _)| field));
    }
    // A restore can miss on Kandev, so it is used only where a `set` couldn't name every field that other steps change.
    let rule_for = |pin: &Descriptor| {
        let values = pin.values();
        let restores = values == base.settings.values()
            && changed.iter().any(|field| values.get(field).is_none());
        let settings = Settings::new(&values).ok().filter(|_| !restores);
        Rule::new(name, settings.map_or(Operation::RestoreOriginal, Operation::Set))
            .ok()
            .filter(|_| has_rules)
    };
    let mut pin_of = vec![None; old.steps().len()];
    converted.iter().for_each(|&(step, pin)| pin_of[step] = Some(pin));
    // A turn's start switches to a pin, but runs no rule. So the step that it leaves must have the settings already.
    let mut next_pin = vec![None; old.steps().len()];
    for edge in before.analysis().edges().filter(|edge| edge.via(old) == Via::TurnStart) {
        next_pin[edge.from] = next_pin[edge.from].or(pin_of[edge.to]);
    }

    for &index in before.analysis().board_order() {
        let (Some(step), runs) = (draft.workflow.step_mut(index), before.at(index)) else {
            continue;
        };
        let mut mode = common(runs.iter().map(|run| run.setup.mode));
        if let Some(pin) = pin_of[index] {
            step.set_profile(None)?;
            rule_for(pin).iter().try_for_each(|rule| step.set_rule(catalogue, rule))?;
        } else if step.is_pinned() || step.has_session_target() {
            continue;
        } else if let Some(pin) = next_pin[index].filter(|_| step.rules().is_none()) {
            rule_for(pin).iter().try_for_each(|rule| step.set_rule(catalogue, rule))?;
            draft.prepared.extend(has_rules.then_some(index));
            mode = Some(pin.mode.trim()).filter(|mode| !mode.is_empty());
        } else if old.default_profile().is_none() {
            let stays = |&source: &usize| pin_of[source].is_none();
            let pinned = runs.iter().filter(|run| !run.is_picked);
            let followed =
                common(pinned.map(|run| old.demand(run.source?.index.filter(stays)?).profile));
            if followed.is_some() && step.rules().is_none() {
                step.set_profile(followed.as_ref())?;
                draft.pinned.push(index);
            }
            continue;
        }
        if let Some(mode) = mode.filter(|_| has_modes && step.session_mode().is_none()) {
            step.add_session_mode(mode)?;
        }
        if step.starts_prompt(true) && !step.starts_prompt(false) && before.may_switch_into(index) {
            step.add_auto_start()?;
            draft.started.push(index);
        }
    }
    if has_rules {
        settle_carries(checker, before, &mut draft.workflow, name)?;
    }
    Ok(draft)
}

/// The value that all have.
fn common<T: PartialEq>(mut values: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = values.next()?;
    values.all(|other| other == first).then_some(first)?
}

/// A step that followed a pin keeps what arrives, and any other returns to the default.
fn settle_carries(
    checker: &Checker<'_>,
    before: &Runs<'_>,
    workflow: &mut Workflow,
    name: &str,
) -> Result<(), EditError> {
    let catalogue = checker.catalogue;
    let analysis = Analysis::new(workflow, catalogue);
    let on_board = checker.clone().with_moves(Moves::Board);
    let (tasks, family) =
        (Tasks::new(&analysis, on_board.assumptions()), catalogue.family_id(name));
    let can_run = |step: usize| {
        tasks.hindrance(step, family).is_none()
            && tasks.reach().is_none_or(|reach| reach.switch(step).is_none())
    };
    let full_set =
        default_set(checker, &analysis, family).filter(|set| set.unknown_options.is_none());
    let back_to_default =
        full_set.map_or(Operation::RestoreOriginal, |set| set.rule.operation().clone());
    let carries = analysis.carries().filter(|carry| carry.family == family && can_run(carry.step));
    for index in carries.map(|carry| carry.step).collect::<Vec<_>>() {
        let follows = |run: &Run<'_>| {
            !matches!(run.basis, Basis::Picked | Basis::Default) || run.options_source().is_some()
        };
        let operation = if before.at(index).iter().any(follows) {
            Operation::Keep
        } else {
            back_to_default.clone()
        };
        if let (Some(step), Ok(rule)) = (workflow.step_mut(index), Rule::new(name, operation)) {
            step.set_rule(catalogue, &rule)?;
        }
    }
    Ok(())
}
