//! `rule-skipped`: a move enters a step without running its `on_enter`.

use std::collections::HashSet;

use kandev_acp_model::Quoted;
use kandev_pathflow::EdgeKind;
use kandev_rules::{Move, Operation};

use super::{Findings, SOURCES_LABELLED, Subject};
use crate::Finding;
use crate::lint::RULE_SKIPPED;

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let first_change = |&step: &usize| {
        subject.rules(step).find(|placed| *placed.rule.operation() != Operation::Keep)
    };
    let skipping =
        subject.analysis.edges().filter(|edge| !edge.via(subject.workflow()).runs_on_enter());
    let skipped = HashSet::<usize>::from_iter(skipping.map(|edge| edge.to));
    for placed in
        subject.steps.iter().filter(|step| skipped.contains(step)).filter_map(first_change)
    {
        let Some(runs) = subject.tasks.runs() else { return };
        let mut moves: Vec<(usize, &Move)> = Vec::new();
        for edge in runs.reach().skipping(placed.step) {
            if let EdgeKind::Move(number) = edge.kind {
                moves.push((edge.from, &subject.step(edge.from).moves()[number]));
            }
        }
        let Some(&(from, action)) = moves.first() else { continue };
        findings.add(RULE_SKIPPED, || {
            let step = subject.name(placed.step);
            let trigger = Quoted(action.trigger());
            let message = format!("Kandev does not apply the rules of {step} to a task that {trigger} moves there from {}", subject.name(from));
            let label = |&(from, action): &(usize, &Move)| subject.label(&subject.workflow().move_path(from, action), "this move does not run `on_enter`".to_owned());
            Finding {
                labels: moves.iter().take(SOURCES_LABELLED).filter_map(label).collect(),
                help: Some("remove each such move, or put it under `on_turn_complete`; if the task may keep the settings that it has, allow `rule-skipped`".to_owned()),
                ..subject.finding(RULE_SKIPPED, placed.step, subject.rule_path(placed).key("operation"), message)
            }
        });
    }
}
