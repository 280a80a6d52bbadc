//! `too-many-paths` and `unchecked-requirement`: a check needed to follow a workflow's tasks, and could not.

use super::{Findings, Subject};
use crate::Finding;
use crate::lint::{TOO_MANY_PATHS, UNCHECKED_REQUIREMENT};

pub(super) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let Some(refusal) = subject.tasks.refusal() else { return };
    let workflow = subject.workflow();
    let has_requirement = subject.steps.iter().any(|&step| subject.is_required(step));
    let (lint, consequence) = if has_requirement {
        (UNCHECKED_REQUIREMENT, "no requirement can be shown to hold")
    } else {
        (TOO_MANY_PATHS, "it isn't checked whether its rules run")
    };
    // An editor shows a finding only with a step.
    let step = if subject.reading.is_none() { subject.steps.first().copied() } else { None };
    findings.add(lint, || {
        let message =
            format!("the workflow is too large to follow its tasks, so {consequence}: {refusal}");
        Finding {
            help: Some("split it, or let each `set` name the same fields".to_owned()),
            ..subject.finding(lint, step, workflow.path().key("name"), message)
        }
    });
}
