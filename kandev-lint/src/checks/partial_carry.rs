//! `partial-carry`: a `set` leaves an earlier step's other fields in force.

use kandev_acp_model::Quoted;
use kandev_pathflow::{Policy, Summary};

use super::{Findings, Subject};
use crate::Finding;
use crate::lint::PARTIAL_CARRY;

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    for family in subject.analysis.families() {
        if findings.is_allowed(PARTIAL_CARRY) || findings.room() == 0 {
            return;
        }
        let sets = |&step: &usize| {
            subject
                .analysis
                .rule(step, family)
                .is_some_and(|rule| rule.operation().values().is_some())
        };
        let steps: Vec<usize> = subject.steps.iter().copied().filter(sets).collect();
        for (&step, values) in steps.iter().zip(subject.analysis.inherited(
            &steps,
            family,
            Policy::Board,
            Summary::MOST,
        )) {
            let Some(placed) = subject.decision(step, family).filter(|_| !values.is_empty()) else {
                continue;
            };
            findings.add(PARTIAL_CARRY, || {
                let message = format!(
                    "{} sets only some fields, so {} may still run with {}",
                    subject.name(step),
                    Quoted(family),
                    subject.describe(&values)
                );
                let mut sources: Vec<usize> = values.iter().map(|value| value.source).collect();
                sources.sort_by_cached_key(|&step| step);
                sources.dedup();
                let finding = subject.about(
                    PARTIAL_CARRY,
                    placed,
                    subject.rule_path(placed).key("operation"),
                    message,
                );
                let help =
                    "name those fields in this rule too, or restore in a step before it".to_owned();
                Finding {
                    help: Some(help),
                    ..subject.with_sources(finding, family, &sources, &values)
                }
            });
        }
    }
}
