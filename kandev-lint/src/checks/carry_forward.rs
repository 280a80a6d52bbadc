//! `carry-forward` and `carry-on-board`: a step may run with an earlier step's settings.

use std::collections::HashMap;

use kandev_acp_model::Quoted;
use kandev_pathflow::{Carry, Policy, Summary};
use kandev_rules::{Reading, Selection};

use super::agent_names::correction;
use super::rule_reach::hindrance;
use super::{Findings, Subject};
use crate::lint::{CARRY_FORWARD, CARRY_ON_BOARD};
use crate::{Finding, Lint};

pub(crate) fn check(subject: &Subject<'_>, policy: Policy, findings: &mut Findings<'_>) {
    let lint = if policy == Policy::Configured { CARRY_FORWARD } else { CARRY_ON_BOARD };
    if findings.is_allowed(lint) {
        return;
    }
    let into = |step| subject.analysis.carries_into(step).filter(|carry| carry.policy == policy);
    // What is allowed takes no room.
    let mut steps = subject.steps.to_vec();
    steps.retain(|&step| {
        into(step).next().is_some()
            && !findings.allowances.cover(lint, &subject.workflow().step_path(step), Some(step))
    });
    let mut carries = steps.into_iter().flat_map(into);
    let mut corrections = HashMap::new();
    for summary in subject.analysis.summarize(carries.by_ref().take(findings.room())) {
        let family = summary.carry.family;
        let meant = corrections.entry(family).or_insert_with(|| {
            correction(family, subject.checker.catalogue)
                .filter(|_| !subject.checker.is_custom(family))
        });
        findings.add(lint, || finding(subject, &summary, lint, meant.as_deref()));
    }
    if carries.next().is_some() {
        findings.leave_out(lint);
    }
}

fn finding(
    subject: &Subject<'_>,
    summary: &Summary<'_>,
    lint: Lint,
    meant: Option<&str>,
) -> Finding {
    let (step, family) = (summary.carry.step, summary.carry.family);
    let by_hand = if lint == CARRY_ON_BOARD { "when tasks are moved on by hand, " } else { "" };
    let message = format!(
        "{by_hand}{} may run {} with {}",
        subject.name(step),
        Quoted(family),
        subject.describe(&summary.values)
    );
    let way = match &summary.path {
        Some(path) => {
            path.iter().map(|&step| subject.name(step).to_string()).collect::<Vec<_>>().join(" → ")
        }
        None => format!("{} moves from {}", summary.moves, subject.name(summary.sources[0])),
    };
    let (help, suggestion) = match meant {
        // A rule to paste would repeat the typo.
        Some(meant) => {
            (format!("correct the agent's name first: did you mean {}?", Quoted(meant)), None)
        }
        None => advice(subject, summary),
    };
    let path = subject.workflow().step_path(step);
    let finding = subject.finding(lint, step, path.clone().key("name"), message);
    Finding {
        path,
        family: Some(family.to_owned()),
        notes: vec![format!("shortest way: {way}")],
        help: Some(help),
        suggestion,
        ..subject.with_sources(finding, family, &summary.sources, &summary.values)
    }
}

/// What to do, and the text to paste for it.
fn advice(subject: &Subject<'_>, summary: &Summary<'_>) -> (String, Option<String>) {
    let step = subject.step(summary.carry.step);
    let selection =
        step.rules().map(|rules| rules.select(subject.checker.catalogue, summary.carry.family));
    if step.has_invalid_rules()
        || matches!(selection, Some(Selection::Conflict(_) | Selection::Ambiguous(_)))
    {
        return (
            "this step's rules don't apply as they stand: correct them first".to_owned(),
            None,
        );
    }
    let Carry { step: index, family, .. } = summary.carry;
    if let Some(why) = hindrance(subject.workflow(), subject.reach(), index, family) {
        return (format!("no restore can run here: {why}"), None);
    }
    let rule = summary.resolutions().restore;
    let (place, text) = match (step.rules(), subject.reading.is_some_and(Reading::is_json)) {
        (Some(_), true) => ("`rules`", format!("{rule:#}")),
        (Some(_), false) => ("`rules`", format!("- {rule}")),
        (None, true) => (
            "`events.on_enter`",
            format!(r#"{{"type": "configure_session", "config": {{"rules": [{rule:#}]}}}}"#),
        ),
        (None, false) => (
            "`events.on_enter`",
            format!("- type: configure_session\n  config:\n    rules:\n      - {rule}"),
        ),
    };
    (
        format!(
            "add this to the step's {place}; or use `keep` to accept the values, or `set` to choose others"
        ),
        Some(text),
    )
}
