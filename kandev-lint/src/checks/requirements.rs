//! `unmet-requirement`: on some path, a step doesn't run with what the policy requires. And
//! `weak-original` and `unchecked-requirement`, where passing would mean less than it seems to.

use kandev_acp_model::{Field, Quoted};
use kandev_pathflow::{Basis, NamedStep, Quirk, Run, RunCause, Runs};
use kandev_rules::{Path, Reading};

use super::offered::refusal;
use super::overridden_pin::UNPIN;
use super::way::{notes_of_run, notes_of_way};
use super::{Findings, Subject, field_in};
use crate::answers::recommended::default_command;
use crate::answers::tasks::quoted;
use crate::finding::{Gravity, Unmet};
use crate::lint::{UNCHECKED_REQUIREMENT, UNMET_REQUIREMENT, WEAK_ORIGINAL};
use crate::policy::{Ask, Facts, Key, Requirement};
use crate::{Checker, Finding};

/// Something that a run has, or may have, and shouldn't.
struct Breach<'a> {
    /// What the requirement is about, such as `model`.
    what: String,
    /// `None` if the file doesn't say.
    value: Option<&'a str>,
    /// Whether the value would do, but the agent doesn't offer it.
    is_refused: bool,
    wanted: String,
    /// The step that decided the value.
    source: Option<NamedStep<'a>>,
    /// The field of a rule that holds such a value; `None` for the agent and the mode.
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
    let checker = subject.checker;
    let workflow = subject.workflow();
    for (index, requirement) in checker.policy.require.iter().enumerate() {
        let reach = requirement.reach();
        let is_covered =
            |&&step: &&usize| reach.covers(&checker.file, Some(workflow), Some(subject.step(step)));
        let mut has_step = false;
        for &step in subject.steps.iter().filter(is_covered) {
            has_step = true;
            let patterns = requirement.step_patterns(Some(subject.step(step).name()));
            for pattern in patterns {
                findings.allowances.usage.requirements.insert((index, pattern));
            }
            if !findings.is_allowed(UNMET_REQUIREMENT) {
                StepCheck { subject, index, requirement, step }.run(findings);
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

/// A requirement, checked in one step that it covers.
struct StepCheck<'a, 's> {
    subject: &'a Subject<'s>,
    /// The requirement's index in the policy.
    index: usize,
    requirement: &'a Requirement,
    step: usize,
}

impl StepCheck<'_, '_> {
    fn run(&self, findings: &mut Findings<'_>) {
        let Some(runs) = self.subject.tasks.runs() else { return };
        let ways = runs.each_way(self.step);
        self.check_settings(&ways, findings);
        self.check_fresh_context(runs, findings);
        self.check_fallbacks(findings);
        self.check_weak_original(&ways, findings);
    }

    fn unmet(&self, key: &'static str, gravity: Gravity) -> Unmet {
        Unmet { requirement: self.index, key, gravity }
    }

    /// The agent, the model, the options and the mode.
    fn check_settings(&self, ways: &[Run<'_>], findings: &mut Findings<'_>) {
        let Self { subject, requirement, step, .. } = *self;
        let breaches =
            || ways.iter().filter_map(|run| Some((breach(subject, requirement, run)?, run)));
        // A value that is wrong says more than one that is unknown.
        let wrong = breaches().find(|(breach, _)| breach.value.is_some());
        let Some((breach, run)) = wrong.or_else(|| breaches().next()) else { return };
        findings.add(UNMET_REQUIREMENT, || {
            let gravest = breaches().map(|(breach, run)| gravity(&breach, run)).max();
            let unmet = self.unmet("models", gravest.unwrap_or(Gravity::Unusual));
            of_settings(subject, requirement, step, run, &breach).breaking(unmet, &run.path)
        });
    }

    fn check_fresh_context(&self, runs: &Runs<'_>, findings: &mut Findings<'_>) {
        const CLAUSE: &str =
            "may go on in an earlier conversation, but the policy requires an empty one";
        const HELP: &str = "add a `reset_agent_context` action to its `on_enter`, and move tasks there by `on_turn_complete`";
        if !self.requirement.fresh_context {
            return;
        }
        let Some(path) = runs.path_without_reset(self.step) else { return };
        findings.add(UNMET_REQUIREMENT, || {
            let finding = Finding {
                notes: notes_of_way(&path),
                help: Some(HELP.to_owned()),
                ..self.subject.of_step(UNMET_REQUIREMENT, self.step, CLAUSE)
            };
            finding.breaking(self.unmet("fresh_context", Gravity::Ordinary), &path)
        });
    }

    /// A fallback must itself be a model that the requirement allows.
    fn check_fallbacks(&self, findings: &mut Findings<'_>) {
        const HELP: &str = "add it to the requirement's `models`, or take it out of `fallback`";
        let Self { subject, requirement, step, .. } = *self;
        let is_outside = |model: &&String| !requirement.allows_model(model, false);
        let Some(model) = requirement.fallback.iter().find(is_outside) else { return };
        findings.add(UNMET_REQUIREMENT, || {
            let clause = format!(
                "has the fallback {}, which is none of the required `models`",
                Quoted(model)
            );
            Finding {
                help: Some(HELP.to_owned()),
                cause: subject.cause(&("fallback", model)),
                ..subject.of_step(UNMET_REQUIREMENT, step, &clause)
            }
        });
    }

    /// Reports a step that passes only because `original = true` accepts whichever model a task starts with.
    fn check_weak_original(&self, ways: &[Run<'_>], findings: &mut Findings<'_>) {
        const HELP: &str =
            "give the step a rule with a required model, or add this one to `models`";
        if !self.requirement.original {
            return;
        }
        let Some(models) = &self.requirement.models else { return };
        let is_weak = |run: &&Run<'_>| {
            run.is_on_first_model && run.setup.model.is_some_and(|model| !models.has(model))
        };
        let Some(run) = ways.iter().find(is_weak) else { return };
        findings.add(WEAK_ORIGINAL, || {
            let clause = format!(
                "passes only by `original = true`: a task starts{} with model {}, which is not {}",
                on_agent(run),
                Quoted(run.setup.model.unwrap_or_default()),
                models.either()
            );
            Finding {
                family: run.setup.family.map(str::to_owned),
                notes: notes_of_run(run),
                help: Some(HELP.to_owned()),
                ..self.subject.of_step(WEAK_ORIGINAL, self.step, &clause)
            }
        });
    }
}

fn gravity(breach: &Breach<'_>, run: &Run<'_>) -> Gravity {
    if run.cause > RunCause::BoardMove {
        Gravity::Unusual
    } else if breach.value.is_none() {
        Gravity::DependsOnPick
    } else {
        Gravity::Ordinary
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

/// How a run breaks a requirement: its first wrong value, or else its first unknown one.
fn breach<'a>(
    subject: &Subject<'_>,
    requirement: &Requirement,
    run: &Run<'a>,
) -> Option<Breach<'a>> {
    let setup = &run.setup;
    let checker = subject.checker;
    let facts = Facts {
        family: setup.family,
        model: setup.model,
        options: Some(setup.config_options),
        mode: setup.mode,
        is_on_first_model: run.is_on_first_model,
    };
    let offered = setup.family.and_then(|family| checker.capabilities(family));
    let breach = |ask: Ask<'a, '_>| {
        let field = if let Key::Field(field) = &ask.key { Some(field.clone()) } else { None };
        let is_original =
            field == Some(Field::Model) && requirement.original && run.is_on_first_model;
        let mut is_refused = false;
        if ask.is_met
            && !is_original
            && let (Some(list), Some(field), Some(value)) = (offered, &field, ask.value)
        {
            is_refused = refusal(list, setup.model, field, value).is_some();
        }
        if ask.is_met && !is_refused {
            return None;
        }
        // For a freely picked agent, the run's family is only one that the search tried, so it counts as unknown.
        let is_free_pick = run.is_picked && checker.assumptions.pickable().is_empty();
        let value = if matches!(ask.key, Key::Agent) && is_free_pick { None } else { ask.value };
        let source = source_of(&ask.key, run);
        Some(Breach {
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

/// The step that decided this part of a run, if any did.
fn source_of<'a>(key: &Key, run: &Run<'a>) -> Option<NamedStep<'a>> {
    match key {
        Key::Agent if matches!(run.basis, Basis::Pin | Basis::Target) => run.source,
        Key::Agent | Key::Mode => None,
        Key::Field(Field::Model) => run.source,
        Key::Field(option) => {
            run.rule_values.iter().find(|set| set.field == *option).map(|set| set.source)
        }
    }
}

/// The finding for a breach.
fn of_settings(
    subject: &Subject<'_>,
    requirement: &Requirement,
    step: usize,
    run: &Run<'_>,
    breach: &Breach<'_>,
) -> Finding {
    let Breach { what, value, wanted, field, .. } = breach;
    let source = if value.is_some() { breach.source } else { None };
    let from = match source {
        Some(source) if source.index != Some(step) => format!(" from {}", quoted(source)),
        _ => String::new(),
    };
    let on = if what == "agent" { String::new() } else { on_agent(run) };
    let clause = match value {
        Some(value) if breach.is_refused => {
            format!("may run with any {what}{on}, as the agent offers no {}{from}", Quoted(value))
        }
        Some(value) => format!("may run with {what} {}{from}{on}", Quoted(value)),
        None => format!("may run with any {what}{on}, which the file leaves unknown"),
    };
    let host = if run.is_only_on_kandev { " (only on Kandev)" } else { "" };
    let clause = format!("{clause}{host}, but the policy requires {wanted}");
    let label = source.and_then(|source| source.index).and_then(|source| {
        let field = field.as_ref().unwrap_or(&Field::Model);
        let rule = run.setup.family.and_then(|family| subject.decision(source, family));
        let path = match rule {
            Some(placed) => subject.field_path(placed, field),
            None => field_in(subject.workflow().step_path(source).key("agent_profile"), field),
        };
        subject.label(&path, format!("set here, in {}", subject.name(source)))
    });
    let help = advice(subject, requirement, step, run, breach);
    Finding {
        family: run.setup.family.map(str::to_owned),
        sources: Vec::from_iter(source.map(|source| source.name.to_owned())),
        labels: Vec::from_iter(label),
        cause: subject.cause(&(what, value, source, wanted, &help)),
        help: Some(help),
        required: Some(wanted.clone()),
        notes: notes_of_run(run),
        ..subject.of_step(UNMET_REQUIREMENT, step, &clause)
    }
}

/// The next step towards a default profile that meets the policy, and a full `set` on each step that prompts.
fn advice(
    subject: &Subject<'_>,
    requirement: &Requirement,
    step: usize,
    run: &Run<'_>,
    breach: &Breach<'_>,
) -> String {
    let model = requirement.models.as_ref().and_then(|models| models.patterns().next());
    // The model may be another agent's than the one that breaks the requirement.
    let sets_model = |family: &&str| {
        let mut rules = subject
            .analysis
            .board_order()
            .iter()
            .filter_map(|&step| subject.analysis.rule(step, family));
        rules.any(|rule| {
            rule.operation().values().is_some_and(|values| values.model.as_deref() == model)
        })
    };
    let command =
        default_command(subject.analysis.families().find(sets_model).or(run.setup.family), model);
    let has_default = subject.workflow().default_profile().is_some();
    let is_decided_here = breach.source.is_some_and(|source| source.index == Some(step))
        && run.basis != Basis::Restore;
    let is_from_profile = breach.source.is_none() || run.basis == Basis::Restore;
    if breach.is_refused {
        "name one that is on offer, or probe the agent again".to_owned()
    } else if run.cause == RunCause::FallbackModel {
        "take the profile's fallback model away, or choose one that meets the policy".to_owned()
    } else if run.quirk == Some(Quirk::DroppedProfile) {
        "name each profile's agent by its display name".to_owned()
    } else if run.is_terminal {
        format!(
            "no rule applies to a terminal; give the workflow a default profile that isn't one: {command}"
        )
    } else if is_decided_here {
        "change the step's rule or pin to meet the policy".to_owned()
    } else if run.quirk == Some(Quirk::LateSnapshot) {
        "replace the restore with a `set` of the model, and of every option that any step sets"
            .to_owned()
    } else if breach.what == "mode" {
        "give the workflow a default profile with that mode, and the step a `set_session_mode` action".to_owned()
    } else if subject.step(step).is_pinned() {
        UNPIN.to_owned()
    } else if is_from_profile && has_default && breach.value.is_none() {
        "a task can skip any rule, so the default profile must have it too; a version 1 or 2 file can't show a profile's options, so set it on Kandev's page and check that Kandev: `kandev-workflow check URL`".to_owned()
    } else if is_from_profile || !has_default {
        format!(
            "a task can skip any rule, so give the workflow a default profile that meets the policy, and each step that prompts a full `set`: {command}"
        )
    } else if subject.step(step).rules().is_some() && run.skips_rule {
        "move tasks here only by `on_turn_complete`, or by hand: other moves skip the step's rule"
            .to_owned()
    } else {
        "give the step a full `set` that meets the policy: `kandev-workflow set FILE --step NAME`, or `fix` if it has no rule".to_owned()
    }
}
