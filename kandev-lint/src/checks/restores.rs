//! `restore-misses` and `restore-if-unprompted`: on Kandev, a restore returns to the wrong model.

use std::collections::HashMap;

use kandev_acp_model::Quoted;
use kandev_pathflow::{Analysis, Moves, Run, RunCause};
use kandev_rules::Operation;

use super::way::notes_of_run;
use super::{Findings, Placed, Subject, carried_values};
use crate::answers::recommended::{DefaultSet, default_command, default_set};
use crate::answers::tasks::Tasks;
use crate::lint::{RESTORE_IF_UNPROMPTED, RESTORE_MISSES};
use crate::{Checker, Finding, Lint};

/// The commonest way in which one family's restore misses.
pub(crate) struct Miss<'a> {
    pub(crate) family: &'a str,
    pub(crate) lint: Lint,
    run: Run<'a>,
}

/// How this step's restores miss. Every restore misses for some unusual task, so with drags only the tasks from
/// Kandev's dialog count.
pub(crate) fn misses<'a>(
    checker: &Checker<'_>,
    analysis: &Analysis<'_>,
    tasks: &'a Tasks<'_>,
    step: usize,
) -> Vec<Miss<'a>> {
    let mut rules =
        analysis.workflow().steps()[step].rules().into_iter().flat_map(|rules| rules.as_slice());
    let is_wanted = checker.may_report(RESTORE_MISSES) || checker.may_report(RESTORE_IF_UNPROMPTED);
    if !is_wanted || !rules.any(|rule| *rule.operation() == Operation::RestoreOriginal) {
        return Vec::new();
    }
    let mut misses: Vec<Miss<'_>> = Vec::new();
    for run in tasks.runs().map(|runs| runs.missed_restores(step)).unwrap_or_default() {
        let counts = run.cause.is_from_dialog() || checker.assumptions.moves == Moves::Board;
        let Some(family) = run.setup.family else { continue };
        if counts && misses.iter().all(|miss| miss.family != family) {
            let lint = if run.cause == RunCause::Unprompted {
                RESTORE_IF_UNPROMPTED
            } else {
                RESTORE_MISSES
            };
            misses.push(Miss { family, lint, run });
        }
    }
    misses
}

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let mut sets = HashMap::new();
    for &step in subject.steps {
        for miss in misses(subject.checker, subject.analysis, &subject.tasks, step) {
            let Some(placed) = subject.decision(step, miss.family) else { continue };
            let set = sets
                .entry(miss.family)
                .or_insert_with(|| default_set(subject.checker, subject.analysis, miss.family));
            findings.add(miss.lint, || finding(subject, placed, &miss, set.as_ref()));
        }
    }
}

fn finding(
    subject: &Subject<'_>,
    placed: Placed<'_>,
    miss: &Miss<'_>,
    set: Option<&DefaultSet>,
) -> Finding {
    let &Miss { family, lint, ref run } = miss;
    let values = carried_values(run);
    let mut sources = Vec::from_iter(values.iter().map(|value| value.source));
    sources.dedup();
    let when = if lint == RESTORE_IF_UNPROMPTED {
        "for a task that is not started as it is created, "
    } else {
        ""
    };
    let message = format!(
        "on Kandev, {when}the restore in {} may leave {} with {}",
        subject.name(placed.step),
        Quoted(family),
        subject.describe(&values)
    );
    let help = match set.map(|set| &set.unknown_options) {
        Some(None) => "replace the restore with this".to_owned(),
        Some(Some(options)) => format!(
            "replace the restore with this, and add the {options} that the step should have"
        ),
        None => format!(
            "replace the restore with a `set` of the model and options that the step should have, under a default profile: {}",
            default_command(Some(family), None)
        ),
    };
    let finding = subject.about(lint, placed, subject.rule_path(placed).key("operation"), message);
    let finding = subject.with_sources(finding, family, &sources, &values);
    Finding {
        notes: notes_of_run(run),
        help: Some(help),
        suggestion: set.map(|set| subject.pasted(&set.rule)),
        cause: subject.cause(&(lint, family, sources)),
        ..finding
    }
}
