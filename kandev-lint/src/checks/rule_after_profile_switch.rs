//! `rule-after-profile-switch`: a step with rules can be reached while another session is active.

use std::collections::VecDeque;

use kandev_rules::{ActiveSession, Step};

use super::{Findings, Subject};
use crate::Finding;
use crate::lint::RULE_AFTER_PROFILE_SWITCH as LINT;

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    if !subject.workflow().steps().iter().any(Step::is_pinned) {
        return;
    }
    let switches = switches(subject);
    for placed in subject.steps.iter().filter_map(|&step| subject.rules(step).next()) {
        let Some(&(_, switch)) =
            switches[placed.step].iter().find(|(active, _)| *active != ActiveSession::ORIGINAL)
        else {
            continue;
        };
        findings.add(LINT, || {
            let message = format!("the rules of {} may not apply: {} switches the task to another session", subject.name(placed.step), subject.name(switch));
            let label = subject.label(&subject.workflow().step_path(switch).key("name"), "the switch happens here".to_owned());
            Finding {
                labels: label.into_iter().filter(|_| switch != placed.step).collect(),
                notes: vec!["rules configure only the task's original session".to_owned()],
                help: Some("replace the pinned profile with a `set` rule, or pin a profile here too and remove the rules".to_owned()),
                ..subject.finding(LINT, placed.step, subject.rule_path(placed), message)
            }
        });
    }
}

/// For each step, the sessions that may be active in it, each with the step that left the original.
///
/// Tasks begin in the start step, may be dragged from there to any other, and then follow the board.
fn switches(subject: &Subject<'_>) -> Vec<Vec<(ActiveSession, usize)>> {
    let workflow = subject.workflow();
    let (count, start) = (workflow.steps().len(), workflow.start_step().unwrap_or(0));
    let routing = workflow.routing(start);
    let mut successors = vec![Vec::new(); count];
    subject.analysis.edges().for_each(|edge| successors[edge.from].push(edge.to));

    let mut reached: Vec<Vec<(ActiveSession, usize)>> = vec![Vec::new(); count];
    let mut queue: VecDeque<_> = (0..count)
        .map(|step| (routing.after(ActiveSession::ORIGINAL, start, step), step, step))
        .collect();
    while let Some((active, step, switch)) = queue.pop_front() {
        if reached[step].iter().all(|&(seen, _)| seen != active) {
            reached[step].push((active, switch));
            let follow = |&next: &usize| {
                (
                    routing.after(active, step, next),
                    next,
                    if active == ActiveSession::ORIGINAL { next } else { switch },
                )
            };
            queue.extend(successors[step].iter().map(follow));
        }
    }
    reached
}
