//! `rule-after-profile-switch` and `rule-never-runs`: a rule isn't for the session that the task is in.

use kandev_acp_model::{Family, Quoted, Resolution};
use kandev_pathflow::{Departure, Obstacle, RunCause};

use super::{Findings, Placed, Subject};
use crate::Finding;
use crate::lint::{RULE_AFTER_PROFILE_SWITCH, RULE_NEVER_RUNS};

const ONLY_ORIGINAL: &str = "rules configure only the task's original session";
const NO_DYNAMIC: &str = "no rule can match a `Dynamic` profile: start tasks on a profile of one agent, or pin a profile here in place of the rule";

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let catalogue = subject.checker.catalogue;
    for &step in subject.steps.iter().filter(|&&step| !subject.step(step).has_session_target()) {
        let Some(first) = subject.rules(step).next() else { continue };
        let mut is_always_switched = false;
        for placed in subject.rules(step) {
            let name = placed.rule.agent_name();
            if !Family::takes_rules(catalogue.family_id(name)) {
                findings.add(RULE_NEVER_RUNS, || dynamic(subject, placed));
                continue;
            }
            let Some(reach) = subject.tasks.reach() else { continue };
            match reach.obstacle(step, catalogue.family_id(name)) {
                Some(Obstacle::Switched(_)) => is_always_switched = true,
                // A name that matches no agent has a finding of its own.
                Some(Obstacle::OtherFamily { family, beginning })
                    if matches!(catalogue.resolve(name), Resolution::Known(_))
                        || subject.checker.is_custom(name) =>
                {
                    findings
                        .add(RULE_NEVER_RUNS, || other_family(subject, placed, family, beginning));
                }
                Some(Obstacle::Terminal) => {
                    findings.add(RULE_NEVER_RUNS, || terminal(subject, placed))
                }
                _ => {}
            }
        }
        if let Some(switch) = subject.tasks.reach().and_then(|reach| reach.switch(step)) {
            findings.add(RULE_AFTER_PROFILE_SWITCH, || {
                switched(subject, first, switch, is_always_switched)
            });
        }
    }
}

fn terminal(subject: &Subject<'_>, placed: Placed<'_>) -> Finding {
    const HELP: &str = "start tasks on a profile that isn't a terminal";
    let message = format!(
        "the rule for {} never runs: a task's original session is a terminal here",
        Quoted(placed.rule.agent_name())
    );
    Finding {
        help: Some(HELP.to_owned()),
        cause: subject.cause(&HELP),
        ..subject.about(
            RULE_NEVER_RUNS,
            placed,
            subject.rule_path(placed).key("agent_name"),
            message,
        )
    }
}

fn dynamic(subject: &Subject<'_>, placed: Placed<'_>) -> Finding {
    let message = format!(
        "the rule for {} never runs: once Kandev has routed such a profile, its session has no agent name",
        Quoted(placed.rule.agent_name())
    );
    Finding {
        help: Some(NO_DYNAMIC.to_owned()),
        cause: subject.cause(&NO_DYNAMIC),
        ..subject.about(
            RULE_NEVER_RUNS,
            placed,
            subject.rule_path(placed).key("agent_name"),
            message,
        )
    }
}

/// `original` is the family of the task's original session, and `beginning` the step where the task begins.
fn other_family(
    subject: &Subject<'_>,
    placed: Placed<'_>,
    original: &str,
    beginning: usize,
) -> Finding {
    let workflow = subject.workflow();
    let name = placed.rule.agent_name();
    let message = format!(
        "the rule for {} never runs: a task's original session is {} here",
        Quoted(name),
        Quoted(original)
    );
    let owner = if subject.step(beginning).is_pinned() {
        workflow.step_path(beginning)
    } else {
        workflow.path()
    };
    let label = subject.label(
        &owner.key("agent_profile").key("agent_name"),
        "this profile starts the task".to_owned(),
    );
    let help = if Family::takes_rules(original) {
        "write the rule for that agent, or pin a profile here in its place"
    } else {
        NO_DYNAMIC
    };
    Finding {
        labels: Vec::from_iter(label),
        notes: vec![ONLY_ORIGINAL.to_owned()],
        help: Some(help.to_owned()),
        cause: subject.cause(&(
            RULE_NEVER_RUNS,
            subject.checker.catalogue.family_id(name),
            original,
        )),
        ..subject.about(
            RULE_NEVER_RUNS,
            placed,
            subject.rule_path(placed).key("agent_name"),
            message,
        )
    }
}

fn switched(
    subject: &Subject<'_>,
    placed: Placed<'_>,
    switch: Departure,
    is_always: bool,
) -> Finding {
    let workflow = subject.workflow();
    let verdict = if is_always { "never apply" } else { "may not apply" };
    let message = format!(
        "the rules of {} {verdict}: {} switches the task to another session",
        subject.name(placed.step),
        subject.name(switch.step)
    );
    let label = subject
        .label(&workflow.step_path(switch.step).key("name"), "the switch happens here".to_owned());
    let mut notes = vec![ONLY_ORIGINAL.to_owned()];
    if switch.cause == RunCause::Drag {
        notes.push("this is so for a card that is dragged".to_owned());
    }
    let help = if switch.cause == RunCause::CreatedElsewhere {
        notes.push(format!(
            "this is so for a task that is created in {}",
            subject.name(switch.beginning)
        ));
        "make that profile the workflow's default, so that every task starts on it"
    } else if let Some(first) = switch.first_session {
        notes.push(format!(
            "this is so for a task that has no session until {}",
            subject.name(first)
        ));
        "let a step on the rules' agent start it first, or pin a profile here and remove the rules"
    } else if workflow.demand(switch.step).is_fresh {
        "change that step's `profile_session_start_policy` to `reuse`, or pin a profile here and remove the rules"
    } else {
        "replace the pin with a `set` rule under a default profile, or pin a profile here too and remove the rules"
    };
    Finding {
        labels: if switch.step == placed.step { Vec::new() } else { Vec::from_iter(label) },
        notes,
        help: Some(help.to_owned()),
        cause: subject.cause(&(RULE_AFTER_PROFILE_SWITCH, switch.step)),
        ..subject.finding(
            RULE_AFTER_PROFILE_SWITCH,
            placed.step,
            subject.rule_path(placed),
            message,
        )
    }
}
