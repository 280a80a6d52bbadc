//! `carry-forward`, `carry-on-board` and `carry-on-drag`: a step may run with an earlier step's settings.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use kandev_acp_model::Quoted;
use kandev_pathflow::{Carry, EdgePolicy, Moves, Summary};
use kandev_rules::{Reading, Selection};

use super::agent_names::correction;
use super::{Findings, Subject};
use crate::answers::recommended::{DefaultSet, default_set, is_recommended};
use crate::lint::{CARRY_ON_BOARD, CARRY_ON_DRAG};
use crate::{Finding, Lint};

/// How a finding of this kind begins.
pub(crate) fn condition(code: &str) -> &'static str {
    if code == CARRY_ON_BOARD.code {
        "when tasks are moved on by hand, "
    } else if code == CARRY_ON_DRAG.code {
        "when a card is dragged there, "
    } else {
        ""
    }
}

/// The families that really run with changed settings in this step. The carry analysis assumes that every rule
/// applies, so on a board with pins it may name more.
fn changed_families<'a>(subject: &'a Subject<'_>, step: usize) -> Option<HashSet<&'a str>> {
    let changed =
        subject.tasks.runs()?.each_way(step).into_iter().filter(|run| !run.rule_values.is_empty());
    Some(changed.filter_map(|run| run.setup.family).collect())
}

pub(crate) fn check(subject: &Subject<'_>, policy: EdgePolicy, findings: &mut Findings<'_>) {
    let lint = Lint::of_carry(policy);
    let analysis = subject.analysis;
    if findings.is_allowed(lint) {
        return;
    }
    // Where every step that prompts has its own `set`, what a card brings to an idle column does no harm.
    let settled = LazyCell::new(|| {
        HashSet::<&str>::from_iter(
            analysis.families().filter(|family| is_recommended(subject.checker, analysis, family)),
        )
    });
    let matters = |carry: &Carry<'_>| {
        policy != EdgePolicy::Board
            || subject.step(carry.step).has_work()
            || !settled.contains(carry.family)
    };
    let carries_into = |step| {
        let drags = (policy == EdgePolicy::Any).then(|| analysis.drag_carries_into(step));
        analysis
            .carries_into(step)
            .filter(|carry| carry.policy == policy && matters(carry))
            .chain(drags.into_iter().flatten())
    };
    // Drop the steps where the finding is allowed first, so that they don't count towards the limit on findings.
    let mut steps = subject.steps.to_vec();
    steps.retain(|&step| {
        carries_into(step).next().is_some()
            && !findings.allowances.cover(lint, &subject.workflow().step_path(step), Some(step))
    });
    let mut carries = steps.into_iter().flat_map(carries_into);
    let mut corrections = HashMap::new();
    let dragged = subject.tasks.dragged();
    let dragged = dragged.as_ref().unwrap_or(&subject.tasks);
    let mut sets = HashMap::new();
    let mut changed = HashMap::new();
    for summary in analysis.summarize(carries.by_ref().take(findings.room())) {
        let family = summary.carry.family;
        let meant = corrections.entry(family).or_insert_with(|| {
            if subject.checker.is_custom(family) {
                None
            } else {
                correction(family, subject.checker.catalogue)
            }
        });
        let set =
            sets.entry(family).or_insert_with(|| default_set(subject.checker, analysis, family));
        let found = || finding(subject, &summary, lint, meant.as_deref(), set.as_ref());
        let step = summary.carry.step;
        if meant.is_some() || !subject.tasks.has_profiles() {
            findings.add(lint, found);
        } else if policy == EdgePolicy::Any {
            // A disproved `carry-forward` is still reported, as the specification requires. A disproved note is not.
            if dragged.reach().is_none_or(|reach| reach.obstacle(step, family).is_none()) {
                findings.add(lint, found);
            }
        } else {
            match changed.entry(step).or_insert_with(|| changed_families(subject, step)) {
                Some(families) if !families.contains(family) => {
                    findings.add(lint, || disproved(subject, summary.carry, found()))
                }
                _ => findings.add(lint, found),
            }
        }
    }
    if carries.next().is_some() {
        findings.leave_out(lint);
    }
}

/// Rewords a finding that holds by the rules alone, though no task really runs with the carried values.
fn disproved(
    subject: &Subject<'_>,
    Carry { step, family, .. }: Carry<'_>,
    mut finding: Finding,
) -> Finding {
    let hindrance = subject.tasks.hindrance(step, family);
    let why = hindrance.as_deref().unwrap_or("no rule has changed the session that runs there");
    finding.message =
        format!("going by the rules alone, {}; in fact it never does, as {why}", finding.message);
    if subject.checker.assumptions.moves == Moves::Board {
        finding.notes.push(
            "that holds for the board's own moves; `--moves any` follows drags too".to_owned(),
        );
    }
    Finding {
        help: Some(format!("the step needs no rule; allow `{}` for it", finding.code)),
        suggestion: None,
        cause: finding.cause.map(|cause| format!("{cause} {why}")),
        ..finding
    }
}

fn finding(
    subject: &Subject<'_>,
    summary: &Summary<'_>,
    lint: Lint,
    meant: Option<&str>,
    set: Option<&DefaultSet>,
) -> Finding {
    let Carry { step, family, .. } = summary.carry;
    let message = format!(
        "{}{} may run {} with {}",
        condition(lint.code),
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
        None => advice(subject, summary, set),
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
fn advice(
    subject: &Subject<'_>,
    summary: &Summary<'_>,
    set: Option<&DefaultSet>,
) -> (String, Option<String>) {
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
    let hindrance = match summary.carry.policy {
        // The board's own moves say nothing of where a drag finds the task.
        EdgePolicy::Any if !step.has_session_target() => None,
        _ => subject.tasks.hindrance(index, family),
    };
    if let Some(why) = hindrance {
        return (format!("no restore can run here: {why}"), None);
    }
    let rule = match set {
        Some(set) => set.rule.clone(),
        None => summary.resolutions().restore,
    };
    let (place, text) = match (step.rules(), subject.reading.is_some_and(Reading::is_json)) {
        (Some(_), _) => ("`rules`", subject.pasted(&rule)),
        (None, true) => (
            "`events.on_enter`",
            format!(r#"{{"type": "configure_session", "config": {{"rules": [{rule:#}]}}}}"#),
        ),
        (None, false) => (
            "`events.on_enter`",
            format!("- type: configure_session\n  config:\n    rules:\n      - {rule}"),
        ),
    };
    let help = match set.map(|set| &set.unknown_options) {
        Some(None) => format!("add this to the step's {place}; or use `keep` to accept the values"),
        Some(Some(options)) => {
            format!(
                "add this to the step's {place}, with the {options} that it should have; or use `keep` to accept the values"
            )
        }
        None => format!(
            "give the step a full `set` under a default profile, or `keep` to accept the values; or add this to its {place}"
        ),
    };
    (help, Some(text))
}
