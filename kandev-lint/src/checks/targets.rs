//! `target-finished`: a `session_target` doesn't do what it says.

use kandev_rules::Earlier;

use super::{Findings, Subject};
use crate::Finding;
use crate::lint::TARGET_FINISHED;

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let workflow = subject.workflow();
    for &step in subject.steps.iter().filter(|&&step| subject.step(step).has_session_target()) {
        if !subject.tasks.reach().is_some_and(|reach| reach.is_target_finished(step)) {
            continue;
        }
        let demand = workflow.demand(step);
        if demand.is_fresh {
            continue;
        }
        findings.add(TARGET_FINISHED, || {
            let session = match demand.target {
                Some(Earlier::Step(source)) => format!("the session of {}", subject.name(source)),
                _ => "the original session".to_owned(),
            };
            let message = format!(
                "{session} is always finished by now, so {} gets an empty conversation",
                subject.name(step)
            );
            let path = workflow.step_path(step).key("session_target");
            Finding {
                help: Some(
                    "give the step that leaves that session `profile_session_end_policy: park`"
                        .to_owned(),
                ),
                cause: subject.cause(&demand.target),
                ..subject.finding(TARGET_FINISHED, step, path, message)
            }
        });
    }
}
