//! `partial-carry`: a `set` leaves an earlier step's other fields in force.

use kandev_acp_model::{Configuration, Quoted};
use kandev_pathflow::{CarriedValue, RunCause, Runs, Summary};

use super::{Findings, Subject};
use crate::Finding;
use crate::lint::PARTIAL_CARRY;

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    for family in subject.analysis.families() {
        if findings.is_allowed(PARTIAL_CARRY) || findings.room() == 0 {
            return;
        }
        let set_in = |step: usize| subject.analysis.rule(step, family)?.operation().values();
        let mut all_set = Configuration::new();
        for &step in subject.analysis.board_order() {
            if let Some(set) = set_in(step) {
                all_set.overlay(set);
            }
        }
        let field_count = all_set.fields().count();
        for &step in subject.steps {
            let Some(named) = set_in(step) else { continue };
            if named.fields().count() >= field_count {
                continue;
            }
            let Some(runs) = subject.tasks.runs() else { return };
            let values = left_in_force(runs, step, family, named);
            if values.is_empty() {
                continue;
            }
            let Some(placed) = subject.decision(step, family) else { continue };
            findings.add(PARTIAL_CARRY, || {
                let message = format!(
                    "{} sets only some fields, so {} may still run with {}",
                    subject.name(step),
                    Quoted(family),
                    subject.describe(&values)
                );
                let mut sources = Vec::from_iter(values.iter().map(|value| value.source));
                sources.sort_unstable();
                sources.dedup();
                let finding = subject.about(PARTIAL_CARRY, placed, subject.rule_path(placed).key("operation"), message);
                Finding {
                    help: Some("name those fields in this rule too: a full `set` holds however a card comes".to_owned()),
                    ..subject.with_sources(finding, family, &sources, &values)
                }
            });
        }
    }
}

/// The first values of other rules that tasks still have in a step, without any drag.
fn left_in_force<'a>(
    runs: &'a Runs<'_>,
    step: usize,
    family: &str,
    named: &Configuration,
) -> Vec<CarriedValue<'a>> {
    let mut values = Vec::<CarriedValue<'a>>::new();
    for run in runs.each_way(step) {
        if run.setup.family != Some(family) || run.cause >= RunCause::Drag {
            continue;
        }
        for set in run.rule_values.into_iter().filter(|set| named.get(&set.field).is_none()) {
            let Some(source) = set.source.index else { continue };
            let value = CarriedValue::new(set.field, set.value, source);
            if values.len() < Summary::MOST && !values.contains(&value) {
                values.push(value);
            }
        }
    }
    values
}
