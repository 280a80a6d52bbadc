//! `unmet-requirement`, for `sees`: on some path, a step's conversation lacks an earlier step's turns.

use kandev_pathflow::Seen;

use super::way::notes_of_way;
use super::{Findings, Subject};
use crate::Finding;
use crate::finding::{Gravity, Unmet};
use crate::lint::UNMET_REQUIREMENT;

const HELP: &str = "run both in one session, with no `reset_agent_context` between; `migrate` turns pins into rules";

pub(super) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let checker = subject.checker;
    let workflow = subject.workflow();
    for (index, requirement) in checker.policy.require.iter().enumerate() {
        let reach = requirement.reach();
        let Some(sees) = &requirement.sees else { continue };
        if !reach.covers_workflow(&checker.file, workflow) {
            continue;
        }
        // The steps whose turns must have been seen.
        let mut origins = Vec::new();
        for &step in subject.analysis.board_order() {
            let patterns = Vec::from_iter(sees.matching(subject.step(step).name()));
            if !patterns.is_empty() {
                origins.push(step);
            }
            for pattern in patterns {
                findings.allowances.usage.sights.insert((index, pattern));
            }
        }
        let is_covered =
            |&step: &usize| reach.covers(&checker.file, Some(workflow), Some(subject.step(step)));
        let steps = Vec::from_iter(subject.steps.iter().copied().filter(is_covered));
        if steps.is_empty() {
            continue;
        }
        let Some(runs) = subject.tasks.runs() else { continue };
        let sights = runs.sights(&origins);
        for step in steps {
            // A step gets one finding, for the first turn that it lacks.
            let is_lacked =
                |(_, seen): &&(usize, Seen)| matches!(seen, Seen::Never | Seen::Sometimes);
            let Some(&(origin, seen)) = sights.of(step).iter().find(is_lacked) else { continue };
            findings.add(UNMET_REQUIREMENT, || {
                let verb = if seen == Seen::Never { "has not" } else { "may not have" };
                let clause = format!(
                    "{verb} seen the turns of {}, but the policy requires that",
                    subject.name(origin)
                );
                let way = runs.path_without_turn(origin, step);
                Finding {
                    sources: vec![subject.step(origin).name().to_owned()],
                    notes: notes_of_way(&way),
                    help: Some(HELP.to_owned()),
                    ..subject.of_step(UNMET_REQUIREMENT, step, &clause)
                }
                .breaking(
                    Unmet { requirement: index, key: "sees", gravity: Gravity::Ordinary },
                    &way,
                )
            });
        }
    }
}
