//! `unmet-requirement`: on some path, a step doesn't run with what the policy requires. And
//! `weak-original` and `unchecked-requirement`, where passing would mean less than it seems to.

use kandev_acp_model::{Field, Quoted};
use kandev_pathflow::{Basis, Quirk, Run};
use kandev_rules::{Path, Reading};

use super::offered::refusal;
use super::{Findings, Subject, field_in};
use crate::lint::{UNCHECKED_REQUIREMENT, UNMET_REQUIREMENT, WEAK_ORIGINAL};
use crate::policy::{Ask, Facts, Key, Requirement};
use crate::{Checker, Finding, Lint};

/// One thing that a run has, or may have, and shouldn't.
struct Breach<'a> {
    /// Such as `model`.
    what: String,
    /// `None` if the file doesn't say.
    value: Option<&'a str>,
    /// Whether the value would do, but the agent doesn't offer it.
    is_refused: bool,
    wanted: String,
    /// The step that decided it, and the field of a rule there.
    source: Option<usize>,
    field: Option<Field>,
}

pub(crate) fn check_file(
    checker: &Checker<'_>,
    reading: &Reading<'_>,
    findings: &mut Findings<'_>,
) {
    const HELP: &str = "give its path from the policy's folder, as with `--stdin-name PATH`; or narrow the requirement by `workflows`";
    let Err(unplaced) = checker.check_file() else { return };
    findings.add(UNCHECKED_REQUIREMENT, || Finding {
        location: reading.locate(&Path::default()),
        help: Some(HELP.to_owned()),
        ..Finding::new(
            UNCHECKED_REQUIREMENT.code,
            UNCHECKED_REQUIREMENT.severity,
            unplaced.to_string(),
        )
    });
}

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let (checker, workflow) = (subject.checker, subject.workflow());
    for (index, requirement) in checker.policy.require.iter().enumerate() {
        let reach = requirement.reach();
        let is_covered =
            |&&step: &&usize| reach.covers(&checker.file, Some(workflow), Some(subject.step(step)));
        let mut has_step = false;
        for &step in subject.steps.iter().filter(is_covered) {
            has_step = true;
            let patterns = requirement.step_patterns(Some(subject.step(step).name()));
            findings
                .allowances
                .usage
                .requirements
                .extend(patterns.into_iter().map(|own| (index, own)));
            if !findings.is_allowed(UNMET_REQUIREMENT) {
                check_step(subject, requirement, step, findings);
            }
        }
        let is_whole = subject.reading.is_some() && subject.is_board();
        if requirement.in_every_workflow
            && !has_step
            && is_whole
            && reach.covers_workflow(&checker.file, workflow)
        {
            findings.add(UNMET_REQUIREMENT, || {
                let name = match workflow.name() {
                    "" => "the workflow".to_owned(),
                    name => format!("workflow {}", Quoted(name)),
                };
                let message = format!("{name} has no step that the requirement{} is about", reach.describe(None));
                Finding {
                    help: Some("add or rename a step; or narrow the requirement with `workflows` or `files`".to_owned()),
                    ..subject.finding(UNMET_REQUIREMENT, None, workflow.path().key("name"), message)
                }
            });
        }
    }
}

fn check_step(
    subject: &Subject<'_>,
    requirement: &Requirement,
    step: usize,
    findings: &mut Findings<'_>,
) {
    let runs = subject.runs();
    let breaches =
        || runs.each_way(step).filter_map(|run| Some((breach(subject, requirement, &run)?, run)));
    // A value that is wrong says more than one that is unknown.
    let worst = breaches().find(|(own, _)| own.value.is_some()).or_else(|| breaches().next());
    let stale = requirement.fresh_context.then(|| runs.path_without_reset(step)).flatten();
    if let Some((breach, run)) = &worst {
        findings.add(UNMET_REQUIREMENT, || of_settings(subject, step, run, breach));
    }
    if let Some(path) = &stale {
        findings.add(UNMET_REQUIREMENT, || Finding {
            notes: subject.notes_of_way(path),
            way: path.clone(),
            help: Some("add a `reset_agent_context` action to its `on_enter`, and move tasks there by `on_turn_complete`".to_owned()),
            ..finding(subject, UNMET_REQUIREMENT, step, "may go on in an earlier conversation, but the policy requires an empty one")
        });
    }
    if worst.is_none() && stale.is_none() && !runs.is_complete() {
        let clause = "is on a board with too many paths to show that it meets the policy";
        findings.add(UNMET_REQUIREMENT, || finding(subject, UNMET_REQUIREMENT, step, clause));
    }
    let is_outside = |model: &&String| {
        requirement.models.as_ref().map_or(requirement.original, |models| !models.has(model))
    };
    if let Some(model) = requirement.fallback.iter().find(is_outside) {
        findings.add(UNMET_REQUIREMENT, || Finding {
            help: Some(
                "add it to the requirement's `models`, or take it out of `fallback`".to_owned(),
            ),
            cause: subject.cause(&("fallback", model)),
            ..finding(
                subject,
                UNMET_REQUIREMENT,
                step,
                &format!(
                    "has the fallback {}, which is none of the required `models`",
                    Quoted(model)
                ),
            )
        });
    }
    let Some(models) = requirement.models.as_ref().filter(|_| requirement.original) else { return };
    let is_weak = |run: &Run<'_>| {
        run.is_on_first_model && run.setup.model.is_some_and(|model| !models.has(model))
    };
    if let Some(run) = runs.each_way(step).find(is_weak) {
        findings.add(WEAK_ORIGINAL, || {
            let clause = format!(
                "passes only by `original = true`: a task starts{} with model {}, which is not {}",
                on_agent(&run),
                Quoted(run.setup.model.unwrap_or_default()),
                models.either()
            );
            Finding {
                family: run.setup.family.map(str::to_owned),
                notes: subject.notes_of_run(&run),
                help: Some(
                    "give the step a rule with a required model, or add this one to `models`"
                        .to_owned(),
                ),
                ..finding(subject, WEAK_ORIGINAL, step, &clause)
            }
        });
    }
}

/// Such as " on `codex-acp`".
fn on_agent(run: &Run<'_>) -> String {
    match (run.setup.family, run.setup.profile_id) {
        (Some(family), _) => format!(" on {}", Quoted(family)),
        (None, Some(id)) => format!(" on profile {}", Quoted(id)),
        (None, None) => " on whichever agent a person picks".to_owned(),
    }
}

fn breach<'a>(
    subject: &Subject<'_>,
    requirement: &Requirement,
    run: &Run<'a>,
) -> Option<Breach<'a>> {
    let (setup, checker) = (&run.setup, subject.checker);
    let facts = Facts {
        family: setup.family,
        model: setup.model,
        options: setup.config_options,
        mode: setup.mode,
        is_on_first_model: run.is_on_first_model,
    };
    let offered = setup.family.and_then(|family| checker.capabilities(family));
    let breach = |ask: Ask<'a, '_>| {
        let field = if let Key::Field(field) = &ask.key { Some(field.clone()) } else { None };
        let is_original =
            field == Some(Field::Model) && requirement.original && run.is_on_first_model;
        let asked =
            offered.zip(field.as_ref()).zip(ask.value).filter(|_| ask.is_met && !is_original);
        let is_refused = asked.is_some_and(|((list, field), value)| {
            refusal(list, setup.model, field, value).is_some()
        });
        let (value, source) = match ask.key {
            // For a picked agent, the run's family is only one that the search tried, so it counts as unknown.
            Key::Agent => (
                ask.value.filter(|_| !run.is_picked || !checker.assumptions.pickable().is_empty()),
                run.source.filter(|_| matches!(run.basis, Basis::Pin | Basis::Target)),
            ),
            Key::Field(Field::Model) => (ask.value, run.source),
            _ => (ask.value, None),
        };
        (!ask.is_met || is_refused).then(|| Breach {
            what: ask.key.to_string(),
            value,
            is_refused,
            wanted: ask.wanted(),
            source,
            field,
        })
    };
    requirement
        .asks(&facts, checker.catalogue)
        .into_iter()
        .filter_map(breach)
        .min_by_key(|breach| breach.value.is_none())
}

fn of_settings(subject: &Subject<'_>, step: usize, run: &Run<'_>, breach: &Breach<'_>) -> Finding {
    let (Breach { what, value, wanted, field, .. }, path) = (breach, subject.runs().path(run));
    let ruled = |step: usize| {
        let placed = subject.decision(step, run.setup.family?)?;
        let field = field.as_ref().filter(|field| {
            placed.rule.operation().values().and_then(|own| own.get(field)) == *value
        })?;
        Some(subject.field_path(placed, field))
    };
    let source = breach
        .source
        .or_else(|| path.iter().copied().rfind(|&step| ruled(step).is_some()))
        .filter(|_| value.is_some());
    let from = source
        .filter(|&source| source != step)
        .map(|source| format!(" from {}", subject.name(source)));
    let from = from.unwrap_or_default();
    let on = if what == "agent" { String::new() } else { on_agent(run) };
    let is_other_agent = run.is_picked && run.setup.family.is_none();
    let (clause, help) = match value {
        Some(value) if breach.is_refused => (
            format!("may run with any {what}{on}, as the agent offers no {}{from}", Quoted(value)),
            "name one that is on offer, or probe the agent again",
        ),
        Some(value) => (
            format!("may run with {what} {}{from}{on}", Quoted(value)),
            if run.quirk == Some(Quirk::LateSnapshot) {
                "use a `set` in place of the restore"
            } else {
                "give the step a rule or a pin that meets the policy"
            },
        ),
        None => (
            format!("may run with any {what}{on}, which the file leaves unknown"),
            if is_other_agent && subject.step(step).rules().is_some() {
                "the step's rules leave out other agents: list those that people pick in the policy's `agents`, or give the workflow a default profile"
            } else if *field == Some(Field::Model) && run.is_on_first_model {
                "name one in a rule, a pin or the workflow's default; or accept the task's first model with `original = true`"
            } else {
                "name one in a rule, a pin or the workflow's default"
            },
        ),
    };
    let host = if run.quirk.is_some() { " (only on Kandev)" } else { "" };
    let clause = format!("{clause}{host}, but the policy requires {wanted}");
    let label = source.and_then(|source| {
        let pin = || {
            field_in(
                subject.workflow().step_path(source).key("agent_profile"),
                field.as_ref().unwrap_or(&Field::Model),
            )
        };
        subject.label(
            &ruled(source).unwrap_or_else(pin),
            format!("set here, in {}", subject.name(source)),
        )
    });
    Finding {
        family: run.setup.family.map(str::to_owned),
        sources: Vec::from_iter(source.map(|source| subject.step(source).name().to_owned())),
        labels: Vec::from_iter(label),
        help: Some(help.to_owned()),
        notes: subject.notes_of_run(run),
        way: path,
        ..finding(subject, UNMET_REQUIREMENT, step, &clause)
    }
}

fn finding(subject: &Subject<'_>, lint: Lint, step: usize, clause: &str) -> Finding {
    let path = subject.workflow().step_path(step);
    let message = format!("{} {clause}", subject.name(step));
    Finding { path: path.clone(), ..subject.finding(lint, step, path.key("name"), message) }
}
