//! `skipped-at-creation`: Kandev applies no rule or mode in the step that a task is created in.

use kandev_acp_model::{Configuration, Field, Quoted};
use kandev_pathflow::{Analysis, Quirk};
use kandev_rules::Descriptor;

use super::{Findings, Subject};
use crate::answers::effective::Effective;
use crate::answers::recommended::default_command;
use crate::lint::SKIPPED_AT_CREATION;
use crate::{Checker, Finding};

/// The step's profile, if the file or the host describes it.
fn profile(checker: &Checker<'_>, analysis: &Analysis<'_>, step: usize) -> Option<Descriptor> {
    checker.settings_of(&analysis.workflow().demand(step).profile?).cloned()
}

/// The values and the mode that a task has as it is created in a step, as far as they are known.
fn at_creation(
    checker: &Checker<'_>,
    analysis: &Analysis<'_>,
    step: usize,
) -> Option<(Configuration, Option<String>)> {
    let profile = analysis.workflow().demand(step).profile?;
    let Effective { values, mode, .. } =
        Effective::of_profile(checker, &profile, checker.settings_of(&profile)?);
    Some((values, mode))
}

/// The families whose `set` in this step would change a task that is created there. Options that its profile
/// doesn't show are taken to be the same.
pub(crate) fn skipped_sets<'a>(
    checker: &Checker<'_>,
    analysis: &Analysis<'a>,
    step: usize,
) -> Vec<(&'a str, &'a Configuration)> {
    let profile = profile(checker, analysis, step);
    let catalogue = checker.catalogue;
    let (initial_values, _) = at_creation(checker, analysis, step).unwrap_or_default();
    // The agents that a task may be created on. An empty list means any.
    let starters = match &profile {
        Some(profile) => std::slice::from_ref(&profile.agent_name),
        None => checker.assumptions.pickable(),
    };
    let skipped = |family: &'a str| {
        let values = analysis.rule(step, family)?.operation().values()?;
        let may_start =
            starters.is_empty() || starters.iter().any(|name| catalogue.family_id(name) == family);
        let is_shown = |field: &Field| {
            *field == Field::Model
                || profile.as_ref().is_none_or(|settings| settings.config_options.is_some())
        };
        let changes = values.fields().any(|(field, value)| {
            !field.is_reserved() && is_shown(&field) && initial_values.get(&field) != Some(value)
        });
        (may_start && changes).then_some((family, values))
    };
    analysis.families().filter_map(skipped).collect()
}

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let has_entry = |&step: &usize| {
        subject.step(step).rules().is_some() || subject.step(step).session_mode().is_some()
    };
    if findings.is_allowed(SKIPPED_AT_CREATION)
        || !subject.is_board()
        || !subject.steps.iter().any(has_entry)
    {
        return;
    }
    let dialog_steps = subject.analysis.dialog_steps();
    for &step in subject.steps.iter().filter(|step| dialog_steps.contains(step)) {
        let name = subject.name(step);
        for (family, values) in skipped_sets(subject.checker, subject.analysis, step) {
            let Some(placed) = subject.decision(step, family) else { continue };
            findings.add(SKIPPED_AT_CREATION, || {
                let message = format!(
                    "on Kandev, a task that is created in {name} runs {} as its profile is, without {}",
                    Quoted(family),
                    Quoted(&values.to_string())
                );
                let path = subject.rule_path(placed).key("operation");
                let help = format!("give the workflow a default profile with these settings: {}", default_command(Some(family), values.model.as_deref()));
                advised(subject, step, subject.about(SKIPPED_AT_CREATION, placed, path, message), help)
            });
        }
        let Some(mode) = subject.step(step).session_mode() else { continue };
        let (_, initial_mode) =
            at_creation(subject.checker, subject.analysis, step).unwrap_or_default();
        if initial_mode.as_deref() != Some(mode) {
            findings.add(SKIPPED_AT_CREATION, || {
                let message = format!(
                    "on Kandev, a task that is created in {name} runs in its profile's mode, and not in {}",
                    Quoted(mode)
                );
                let path = subject.workflow().events_path(step).key("on_enter");
                let help = "give the workflow a default profile with this mode, and each later step a mode of its own".to_owned();
                advised(subject, step, subject.finding(SKIPPED_AT_CREATION, step, path, message), help)
            });
        }
    }
}

/// This finding with its help, and with notes on why Kandev creates a task in this step.
fn advised(subject: &Subject<'_>, step: usize, finding: Finding, help: String) -> Finding {
    let mut notes = vec![Quirk::Creation.to_string()];
    if subject.workflow().start_step() != Some(step)
        && subject.analysis.start_task_step() == Some(step)
    {
        notes.push("Start task passes over the start step, and creates the task in the first step that starts an agent".to_owned());
    }
    Finding { notes, help: Some(help), ..finding }
}
