//! `skipped-at-creation`: Kandev applies no rule or mode in the step that a task is created in.

use kandev_acp_model::{Configuration, Quoted};
use kandev_pathflow::{Analysis, Quirk};
use kandev_rules::{Descriptor, Profile};

use super::{Findings, Subject};
use crate::lint::SKIPPED_AT_CREATION;
use crate::{Checker, Finding};

/// The step's profile, if the file or the host describes it.
fn profile(checker: &Checker<'_>, analysis: &Analysis<'_>, step: usize) -> Option<Descriptor> {
    match analysis.workflow().demand(step).profile? {
        Profile::Descriptor(descriptor) => Some(descriptor),
        Profile::Id(id) => checker.assumptions.profiles.get(&id).cloned(),
    }
}

/// The families whose `set` in this step would change a task that is created there.
pub(crate) fn skipped_sets<'a>(
    checker: &Checker<'_>,
    analysis: &Analysis<'a>,
    step: usize,
) -> Vec<(&'a str, &'a Configuration)> {
    let (profile, catalogue) = (profile(checker, analysis, step), checker.catalogue);
    let has_already = profile.as_ref().map(Descriptor::values).unwrap_or_default();
    let starters = profile
        .as_ref()
        .map_or(checker.assumptions.pickable(), |own| std::slice::from_ref(&own.agent_name));
    let skipped = |family: &'a str| {
        let values = analysis.rule(step, family)?.operation().values()?;
        let may_start =
            starters.is_empty() || starters.iter().any(|name| catalogue.family_id(name) == family);
        let changes = values
            .fields()
            .any(|(field, value)| !field.is_reserved() && has_already.get(&field) != Some(value));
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
    let mut is_beginning = vec![false; subject.workflow().steps().len()];
    subject.analysis.beginnings().into_iter().for_each(|step| is_beginning[step] = true);
    for &step in subject.steps.iter().filter(|&&step| is_beginning[step]) {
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
                advised(subject.about(SKIPPED_AT_CREATION, placed, path, message), values.config_options.is_empty().then_some("model"))
            });
        }
        let has_already =
            || profile(subject.checker, subject.analysis, step).unwrap_or_default().mode;
        if let Some(mode) =
            subject.step(step).session_mode().filter(|&mode| mode != has_already().trim())
        {
            findings.add(SKIPPED_AT_CREATION, || {
                let message = format!(
                    "on Kandev, a task that is created in {name} runs in its profile's mode, and not in {}",
                    Quoted(mode)
                );
                let path = subject.workflow().events_path(step).key("on_enter");
                advised(subject.finding(SKIPPED_AT_CREATION, step, path, message), Some("mode"))
            });
        }
    }
}

/// Adds the advice. `field` is the setting to move into a default profile, if an export can hold it there.
fn advised(finding: Finding, field: Option<&str>) -> Finding {
    let default = field
        .map(|field| format!("give the workflow a default `agent_profile` with this {field}; or "));
    Finding {
        notes: vec![Quirk::Creation.to_string()],
        help: Some(format!(
            "{}put a start step without rules or a mode before this one, and use a `set` for each later restore",
            default.unwrap_or_default()
        )),
        ..finding
    }
}
