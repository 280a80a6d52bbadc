//! `unmet-requirement`, for `sees`: on some path, a step's conversation lacks an earlier step's turns.

use kandev_pathflow::Seen;

use super::{Findings, Subject};
use crate::Finding;
use crate::lint::UNMET_REQUIREMENT;

pub(super) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let (checker, workflow) = (subject.checker, subject.workflow());
    for (index, requirement) in checker.policy.require.iter().enumerate() {
        let Some(sees) = requirement
            .sees
            .as_ref()
            .filter(|_| requirement.reach().covers_workflow(&checker.file, workflow))
        else {
            continue;
        };
        let mut origins = Vec::new();
        for &step in subject.analysis.board_order() {
            let patterns = Vec::from_iter(sees.matching(subject.step(step).name()));
            origins.extend((!patterns.is_empty()).then_some(step));
            findings.allowances.usage.sights.extend(patterns.into_iter().map(|own| (index, own)));
        }
        let is_covered = |&step: &usize| {
            requirement.reach().covers(&checker.file, Some(workflow), Some(subject.step(step)))
        };
        // A step gets one finding, for the first turn that it lacks.
        let mut unbroken = Vec::from_iter(subject.steps.iter().copied().filter(is_covered));
        let mut sights = subject.analysis.sights(&checker.assumptions, &origins);
        while !unbroken.is_empty()
            && let Some(sight) = sights.next()
        {
            unbroken.retain(|&step| {
                let finding = |clause: String| {
                    let (path, message) = (workflow.step_path(step), format!("{} {clause}", subject.name(step)));
                    Finding { path: path.clone(), ..subject.finding(UNMET_REQUIREMENT, step, path.key("name"), message) }
                };
                let Some(sight) = &sight else {
                    let clause = "is on a board with too many paths to show what it has seen";
                    findings.add(UNMET_REQUIREMENT, || finding(clause.to_owned()));
                    return false;
                };
                let verb = match sight.from(step) {
                    Some(Seen::Never) => "has not",
                    Some(Seen::Sometimes) => "may not have",
                    _ => return true,
                };
                findings.add(UNMET_REQUIREMENT, || { let way = sight.path_without(step).unwrap_or_default(); Finding {
                    sources: vec![subject.step(sight.origin()).name().to_owned()],
                    notes: subject.notes_of_way(&way),
                    way,
                    help: Some("run both in one session, with no `reset_agent_context` between; `migrate` turns pins into rules".to_owned()),
                    ..finding(format!("{verb} seen the turns of {}, but the policy requires that", subject.name(sight.origin())))
                }});
                false
            });
        }
    }
}
