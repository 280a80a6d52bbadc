//! `split-conversation`: `migrate` would join conversations that pins of one agent keep apart.

use kandev_acp_model::Quoted;
use kandev_rules::{Severity, Step, Workflow};

use super::{Findings, Subject};
use crate::Finding;
use crate::edits::migrate::{Gain, gain};
use crate::lint::SPLIT_CONVERSATION;

// Proving a migration takes several times as long as a check. A mere note is worth that only on a small board.
const MOST_STEPS: usize = 16;
const MOST_STEPS_OF_DOCUMENT: usize = 100;

pub(super) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let workflow = subject.workflow();
    let steps = workflow.steps();
    if findings.is_allowed(SPLIT_CONVERSATION)
        || steps.len() > MOST_STEPS
        || !steps.iter().any(Step::is_pinned)
    {
        return;
    }
    let Some(reading) = subject.reading else { return };
    // `migrate` declines a document with errors.
    if reading.problems().iter().any(|problem| problem.severity == Severity::Error) {
        return;
    }
    let Some(document) = reading.document() else { return };
    let workflows = document.workflows();
    let mut all_steps = workflows.iter().flat_map(Workflow::steps);
    if all_steps.nth(MOST_STEPS_OF_DOCUMENT).is_some() {
        return;
    }
    let Some(index) = workflows.iter().position(|other| std::ptr::eq(other, workflow)) else {
        return;
    };
    let Some(gain) = gain(subject.checker, workflows, index) else { return };
    let Gain { step, agent_name, conversations_before: before, conversations_after: after } = gain;
    findings.add(SPLIT_CONVERSATION, || {
        let message = format!(
            "pins of {} split the task: it has {before} conversations, and with rules it could have {after}",
            Quoted(&agent_name)
        );
        let path = workflow.step_path(step).key("agent_profile").key("model");
        Finding {
            family: Some(subject.checker.catalogue.family_id(&agent_name).to_owned()),
            notes: vec!["each profile has a session of its own, which has seen nothing of the others".to_owned()],
            help: Some("`migrate` turns the pins into rules, which a task can't replace as it can a pin".to_owned()),
            ..subject.finding(SPLIT_CONVERSATION, step, path, message)
        }
    });
}
