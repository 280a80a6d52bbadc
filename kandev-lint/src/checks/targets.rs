//! `target-finished` and `rules-with-target`: a `session_target` doesn't do what it says.

use kandev_rules::{Earlier, Shape};

use super::{Findings, Subject};
use crate::Finding;
use crate::lint::{RULES_WITH_TARGET, TARGET_FINISHED};

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let workflow = subject.workflow();
    let is_export = subject
        .reading
        .and_then(|reading| reading.document())
        .is_some_and(|document| document.shape() == Shape::Export);
    for &step in subject.steps.iter().filter(|&&step| subject.step(step).has_session_target()) {
        let path = || workflow.step_path(step).key("session_target");
        // Reading an export reports it as a `version-rule`.
        if subject.step(step).rules().is_some() && !is_export {
            findings.add(RULES_WITH_TARGET, || Finding {
                help: Some("remove one of them, or move the rules to the next step".to_owned()),
                ..subject.finding(
                    RULES_WITH_TARGET,
                    step,
                    path(),
                    "Kandev rejects a step that has both a `session_target` and session rules"
                        .to_owned(),
                )
            });
        }
        let Some(demand) = subject
            .reach()
            .is_target_finished(step)
            .then(|| workflow.demand(step))
            .filter(|demand| !demand.is_fresh)
        else {
            continue;
        };
        findings.add(TARGET_FINISHED, || {
            let session = match demand.target {
                Some(Earlier::Step(source)) => format!("the session of {}", subject.name(source)),
                _ => "the original session".to_owned(),
            };
            let message = format!(
                "{session} is always finished by now, so {} gets an empty conversation",
                subject.name(step)
            );
            Finding {
                help: Some(
                    "give the step that leaves that session `profile_session_end_policy: park`"
                        .to_owned(),
                ),
                cause: subject.cause(&demand.target),
                ..subject.finding(TARGET_FINISHED, step, path(), message)
            }
        });
    }
}
