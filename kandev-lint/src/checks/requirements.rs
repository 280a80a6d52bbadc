//! `unmet-requirement`: on some path, a step doesn't run with what the policy requires.

use std::cell::LazyCell;

use kandev_acp_model::{Field, Quoted};
use kandev_pathflow::{Basis, Run, Runs};

use super::offered::refusal;
use super::{Findings, Subject, field_in, listed};
use crate::Finding;
use crate::lint::UNMET_REQUIREMENT;
use crate::policy::{Globs, Requirement};

const STEPS_NAMED: usize = 24;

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

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let (checker, workflow) = (subject.checker, subject.workflow());
    let runs = LazyCell::new(|| Runs::new(subject.analysis, &checker.assumptions));
    for (index, requirement) in checker.policy.require.iter().enumerate() {
        let is_covered = |&&step: &&usize| {
            requirement.reach().covers(&checker.file, Some(workflow), Some(subject.step(step)))
        };
        for &step in subject.steps.iter().filter(is_covered) {
            let patterns = requirement.step_patterns(Some(subject.step(step).name()));
            findings
                .allowances
                .usage
                .requirements
                .extend(patterns.into_iter().map(|own| (index, own)));
            if findings.is_allowed(UNMET_REQUIREMENT) {
                break;
            }
            let breaches = || {
                runs.each_way(step)
                    .filter_map(|run| Some((breach(subject, requirement, &run)?, run)))
            };
            // A value that is wrong says more than one that is unknown.
            let worst =
                breaches().find(|(own, _)| own.value.is_some()).or_else(|| breaches().next());
            let stale = requirement.fresh_context.then(|| runs.path_without_reset(step)).flatten();
            if let Some((breach, run)) = &worst {
                findings.add(UNMET_REQUIREMENT, || of_settings(subject, step, &runs, run, breach));
            }
            if let Some(path) = &stale {
                findings.add(UNMET_REQUIREMENT, || Finding {
                    help: Some("add a `reset_agent_context` action to its `on_enter`, and move tasks there by `on_turn_complete`".to_owned()),
                    ..finding(subject, step, &runs, path, "may go on in an earlier conversation, but the policy requires an empty one")
                });
            }
            if worst.is_none() && stale.is_none() && !runs.is_complete() {
                findings.add(UNMET_REQUIREMENT, || {
                    finding(
                        subject,
                        step,
                        &runs,
                        &[],
                        "is on a board with too many paths to show that it meets the policy",
                    )
                });
            }
        }
    }
}

fn breach<'a>(
    subject: &Subject<'_>,
    requirement: &Requirement,
    run: &Run<'a>,
) -> Option<Breach<'a>> {
    let (setup, catalogue) = (&run.setup, subject.checker.catalogue);
    let offered = setup.family.and_then(|family| subject.checker.capabilities(family));
    let unless = |globs: Option<&Globs>,
                  what: String,
                  value: Option<&'a str>,
                  source,
                  field: Option<Field>| {
        let is_wanted = globs.zip(value).is_some_and(|(globs, value)| globs.has(value));
        let is_refused = is_wanted
            && offered.zip(field.as_ref()).zip(value).is_some_and(|((list, field), value)| {
                refusal(list, setup.model, field, value).is_some()
            });
        let wanted =
            || listed(globs.into_iter().flat_map(Globs::patterns)).replace("`, `", "` or `");
        (!is_wanted || is_refused).then(|| Breach {
            what,
            value,
            is_refused,
            wanted: wanted(),
            source,
            field,
        })
    };
    let is_named =
        |globs: &&Globs| globs.patterns().any(|own| Some(catalogue.family_id(own)) == setup.family);
    let pin = run.source.filter(|_| matches!(run.basis, Basis::Pin | Basis::Target));
    let family = requirement.families.as_ref().filter(|globs| !is_named(globs)).and_then(|globs| {
        // The search tries each family that has rules, but the file names none.
        unless(
            Some(globs),
            "agent".to_owned(),
            setup.family.filter(|_| !run.is_picked || subject.checker.assumptions.family.is_some()),
            pin,
            None,
        )
    });
    let model = || {
        let globs =
            requirement.models.as_ref().map(Some).or(requirement.original.then_some(None))?;
        let mut breach =
            unless(globs, "model".to_owned(), setup.model, run.source, Some(Field::Model))?;
        if requirement.original {
            let others =
                if globs.is_none() { String::new() } else { format!("{} or ", breach.wanted) };
            breach.wanted = format!("{others}the model that the task started with");
        }
        Some(breach).filter(|_| !(requirement.original && run.is_on_first_model))
    };
    let option = |(id, globs): (&String, &Globs)| {
        let value = setup.config_options.and_then(|options| options.get(id)).map(String::as_str);
        unless(Some(globs), Quoted(id).to_string(), value, None, Some(Field::option(id)))
    };
    let mode =
        || unless(Some(requirement.modes.as_ref()?), "mode".to_owned(), setup.mode, None, None);
    let all =
        [family, model()].into_iter().chain(requirement.options.iter().map(option)).chain([mode()]);
    all.flatten().min_by_key(|breach| breach.value.is_none())
}

fn of_settings(
    subject: &Subject<'_>,
    step: usize,
    runs: &Runs<'_>,
    run: &Run<'_>,
    breach: &Breach<'_>,
) -> Finding {
    let (Breach { what, value, wanted, field, .. }, path) = (breach, runs.path(run));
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
    let (clause, help) = match value {
        Some(value) if breach.is_refused => (
            format!(
                "may run with any {what}, as the agent offers no {}{}, but the policy requires {wanted}",
                Quoted(value),
                from.unwrap_or_default()
            ),
            "name one that is on offer, or probe the agent again",
        ),
        Some(value) => (
            format!(
                "may run with {what} {}{}, but the policy requires {wanted}",
                Quoted(value),
                from.unwrap_or_default()
            ),
            "give the step a rule or a pin that meets the policy",
        ),
        None => (
            format!(
                "may run with any {what}, which the file leaves unknown, but the policy requires {wanted}"
            ),
            if *field == Some(Field::Model) && run.is_on_first_model {
                "name one in a rule, a pin or the workflow's default; or accept the task's first model with `original = true`"
            } else {
                "name one in a rule, a pin or the workflow's default"
            },
        ),
    };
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
        ..finding(subject, step, runs, &path, &clause)
    }
}

fn finding(
    subject: &Subject<'_>,
    step: usize,
    runs: &Runs<'_>,
    way: &[usize],
    clause: &str,
) -> Finding {
    let skipped = way.len().saturating_sub(STEPS_NAMED);
    let names = way[skipped..].iter().map(|&step| subject.name(step).to_string());
    let names =
        Vec::from_iter((skipped > 0).then(|| format!("{skipped} steps")).into_iter().chain(names));
    let notes = [
        (!way.is_empty()).then(|| format!("shortest way: {}", names.join(" → "))),
        way.first().filter(|&&first| Some(first) != runs.start_step()).map(|&first| {
            format!(
                "no move leads from the start step to {}, so a task is taken to be created there",
                subject.name(first)
            )
        }),
        (!runs.is_exact()).then(|| {
            "the board has too many paths to follow each, so this may never happen".to_owned()
        }),
    ];
    let path = subject.workflow().step_path(step);
    let finding = subject.finding(
        UNMET_REQUIREMENT,
        step,
        path.clone().key("name"),
        format!("{} {clause}", subject.name(step)),
    );
    Finding { path, notes: notes.into_iter().flatten().collect(), ..finding }
}
