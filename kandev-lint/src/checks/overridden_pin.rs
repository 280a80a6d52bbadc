//! `pin-overridden`: a step pins the profile of a session that an earlier rule has changed.

use kandev_acp_model::Quoted;
use kandev_pathflow::{Run, RunCause};

use super::way::notes_of_run;
use super::{Findings, Subject, carried_values};
use crate::Finding;
use crate::lint::PIN_OVERRIDDEN;

pub(super) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    if findings.is_allowed(PIN_OVERRIDDEN) || subject.analysis.families().next().is_none() {
        return;
    }
    for &step in subject.steps.iter().filter(|&&step| subject.step(step).is_pinned()) {
        let Some(runs) = subject.tasks.runs() else { return };
        let Some(profile) = subject.step(step).profile() else { continue };
        let pinned_model =
            subject.checker.settings_of(&profile).and_then(|settings| settings.values().model);
        let is_overridden = |run: &Run<'_>| {
            let has_other_model = run.setup.model != pinned_model.as_deref();
            run.cause <= RunCause::BoardMove
                && run.has_profile_of_step
                && !run.rule_values.is_empty()
                && has_other_model
        };
        let Some(run) = runs.each_way(step).into_iter().find(is_overridden) else { continue };
        findings.add(PIN_OVERRIDDEN, || {
            let values = carried_values(&run);
            let family = run.setup.family.unwrap_or_default();
            let clause = format!(
                "stays in the session of its pin, which runs {} with {}",
                Quoted(family),
                subject.describe(&values)
            );
            Finding {
                family: Some(family.to_owned()),
                notes: notes_of_run(&run),
                help: Some(UNPIN.to_owned()),
                ..subject.of_step(PIN_OVERRIDDEN, step, &clause)
            }
        });
    }
}

pub(super) const UNPIN: &str = "a pin keeps what rules have set in its session; under a default profile, turn it into a `set`: `kandev-workflow set FILE --step NAME --family NAME --unpin`";
