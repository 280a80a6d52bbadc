//! Writes one attempt at a migration, which may not hold.

use kandev_pathflow::{Analysis, Basis, RuleReach, Run, Runs};
use kandev_rules::{Descriptor, EditError, Operation, Profile, Rule, Settings, Workflow};

use crate::Checker;
use crate::answers::pins::Base;
use crate::checks::rule_reach::hindrance;
use crate::edits::rule::spelling;

pub(crate) struct Draft {
    pub(super) workflow: Workflow,
    /// The steps that have gained a pin.
    pub(super) pinned: Vec<usize>,
    /// The steps that have gained `auto_start_agent`.
    pub(super) started: Vec<usize>,
}

pub(super) fn write(
    checker: &Checker<'_>,
    before: &Runs<'_>,
    base: &Base,
    converted: &[(usize, &Descriptor)],
) -> Result<Draft, EditError> {
    let (old, catalogue) = (before.analysis().workflow(), checker.catalogue);
    let mut draft = Draft { workflow: old.clone(), pinned: Vec::new(), started: Vec::new() };
    if base.is_new_default {
        draft.workflow.set_default_profile(Some(&Profile::Descriptor(base.profile.clone())))?;
    }
    let name = spelling(old, catalogue, None, &base.profile.agent_name);
    let pins = || converted.iter().map(|(_, pin)| pin);
    // Each converted step names all that its pin did, so that most drags to it come out right too.
    let has_rules = pins().any(|pin| pin.values() != base.profile.values())
        || old.steps().iter().any(|step| step.rules().is_some());
    let has_modes = pins().any(|pin| pin.mode != base.profile.mode)
        || old.steps().iter().any(|step| step.session_mode().is_some());
    let has_options = pins().any(|pin| !pin.values().config_options.is_empty());
    let mut pin_of = vec![None; old.steps().len()];
    converted.iter().for_each(|&(step, pin)| pin_of[step] = Some(pin));

    for &index in before.analysis().board_order() {
        let (Some(step), runs) = (draft.workflow.step_mut(index), before.at(index)) else {
            continue;
        };
        if let Some(pin) = pin_of[index] {
            step.set_profile(None)?;
            let restores = pin.values() == base.profile.values() && has_options;
            let settings = Settings::new(&pin.values()).ok().filter(|_| !restores);
            let rule = Rule::new(name, settings.map_or(Operation::RestoreOriginal, Operation::Set));
            rule.iter()
                .filter(|_| has_rules)
                .try_for_each(|rule| step.set_rule(catalogue, rule))?;
        } else if step.is_pinned() || step.has_session_target() {
            continue;
        } else if old.default_profile().is_none() {
            let stays = |source: usize| {
                pin_of[source].is_none()
                    && (base.is_new_default || Some(source) != before.start_step())
            };
            let followed = common(
                runs.iter()
                    .filter(|run| !run.is_picked)
                    .map(|run| old.demand(run.source.filter(|&source| stays(source))?).profile),
            );
            if followed.is_some() && step.rules().is_none() {
                step.set_profile(followed.as_ref())?;
                draft.pinned.push(index);
            }
            continue;
        }
        let mode = common(runs.iter().map(|run| run.setup.mode));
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
    let (reach, family) =
        (RuleReach::new(&analysis, &checker.assumptions), catalogue.family_id(name));
    let can_run = |step: usize| {
        hindrance(workflow, &reach, step, family).is_none() && reach.switch(step).is_none()
    };
    let carries = analysis.carries().filter(|carry| carry.family == family && can_run(carry.step));
    for index in carries.map(|carry| carry.step).collect::<Vec<_>>() {
        let follows = |run: &Run<'_>| {
            !matches!(run.basis, Basis::Picked | Basis::Default) || run.options_source.is_some()
        };
        let operation = if before.at(index).iter().any(follows) {
            Operation::Keep
        } else {
            Operation::RestoreOriginal
        };
        if let (Some(step), Ok(rule)) = (workflow.step_mut(index), Rule::new(name, operation)) {
            step.set_rule(catalogue, &rule)?;
        }
    }
    Ok(())
}
