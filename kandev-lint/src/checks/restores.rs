//! `restore-misses` and `restore-if-unprompted`: on Kandev, a restore returns to the wrong model.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};

use kandev_acp_model::{Configuration, Field, Quoted};
use kandev_pathflow::{Analysis, Arrival, Moves, Run, Runs};
use kandev_rules::{Operation, Rule, Rules, Step};

use super::{Findings, Placed, Subject};
use crate::Finding;
use crate::finding::listed;
use crate::lint::{RESTORE_IF_UNPROMPTED, RESTORE_MISSES};

/// Whether any task can meet a rule before its agent has started. It spares most boards a search.
pub(crate) fn may_miss(analysis: &Analysis<'_>, moves: Moves) -> bool {
    let steps = analysis.workflow().steps();
    let is_early = |step: usize| !steps[step].starts_prompt(false);
    moves == Moves::Any || analysis.beginnings().into_iter().any(is_early)
}

/// For each family, the most ordinary way in which this step's restore misses.
pub(crate) fn misses<'a>(runs: &'a Runs<'_>, step: usize) -> Vec<(&'a str, Run<'a>)> {
    let mut missed: Vec<(&str, Run<'_>)> = Vec::new();
    for run in runs.missed_restores(step) {
        let is_new = |family: &&str| missed.iter().all(|(known, _)| known != family);
        missed.extend(run.setup.family.filter(is_new).map(|family| (family, run)));
    }
    missed
}

/// The `set` that names what this step's restore is meant to give, if every task starts on one known model.
pub(crate) fn explicit_set(runs: &Runs<'_>, step: usize, family: &str) -> Option<Rule> {
    let restore = runs.analysis().rule(step, family)?;
    let is_restored = |run: &Run<'_>| {
        run.in_original
            && run.setup.family == Some(family)
            && run.is_on_first_model
            && run.options_source.is_none()
    };
    let mut restored = runs
        .each_way(step)
        .filter(is_restored)
        .map(|run| (run.setup.model, run.setup.config_options));
    let first = restored
        .next()
        .filter(|first| runs.is_complete() && restored.all(|other| other == *first))?;
    let mut values = Configuration::new().with_model(first.0?);
    values.config_options = first.1?.clone();
    Rule::set(restore.agent_name(), &values).ok()
}

/// The ids of the options that each family's rules set, anywhere in a workflow.
pub(crate) struct SetOptions<'a>(HashMap<&'a str, BTreeSet<&'a str>>);

impl<'a> SetOptions<'a> {
    pub(crate) fn new(analysis: &Analysis<'a>) -> Self {
        let mut ids: HashMap<&str, BTreeSet<&str>> = HashMap::new();
        for rule in
            analysis.workflow().steps().iter().filter_map(Step::rules).flat_map(Rules::as_slice)
        {
            let options =
                rule.operation().values().into_iter().flat_map(|own| own.config_options.keys());
            ids.entry(analysis.catalogue().family_id(rule.agent_name()))
                .or_default()
                .extend(options.map(String::as_str));
        }
        Self(ids)
    }

    /// The options that a restore would reset and this `set` doesn't name, as a list for a message.
    pub(crate) fn left_by(&self, family: &str, set: &Rule) -> Option<String> {
        let named = &set.operation().values()?.config_options;
        let mut left =
            self.0.get(family)?.iter().copied().filter(|&id| !named.contains_key(id)).peekable();
        left.peek().is_some().then(|| listed(left))
    }
}

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let restores = |&step: &usize| {
        subject.rules(step).any(|own| *own.rule.operation() == Operation::RestoreOriginal)
    };
    let steps: Vec<usize> = subject.steps.iter().copied().filter(restores).collect();
    let is_wanted =
        !(findings.is_allowed(RESTORE_MISSES) && findings.is_allowed(RESTORE_IF_UNPROMPTED));
    if steps.is_empty()
        || !is_wanted
        || !may_miss(subject.analysis, subject.checker.assumptions.moves)
    {
        return;
    }
    let options = LazyCell::new(|| SetOptions::new(subject.analysis));
    for step in steps {
        for (family, run) in misses(subject.runs(), step) {
            let Some(placed) = subject.decision(step, family) else { continue };
            let lint = if run.is_unprompted { RESTORE_IF_UNPROMPTED } else { RESTORE_MISSES };
            findings.add(lint, || finding(subject, placed, (family, &run), &options));
        }
    }
}

fn finding(
    subject: &Subject<'_>,
    placed: Placed<'_>,
    (family, run): (&str, &Run<'_>),
    options: &SetOptions<'_>,
) -> Finding {
    let is_set = |source: &usize| {
        subject.decision(*source, family).is_some_and(|own| own.rule.operation().values().is_some())
    };
    let model = run
        .source
        .filter(is_set)
        .zip(run.setup.model)
        .map(|(source, value)| Arrival::new(Field::Model, value, source));
    let kept = run.options_source.into_iter().flat_map(|source| {
        let options = run.setup.config_options.into_iter().flatten();
        options.map(move |(id, value)| Arrival::new(Field::option(id), value, source))
    });
    let values: Vec<_> = model.into_iter().chain(kept).collect();
    let mut sources: Vec<usize> = values.iter().map(|value| value.source).collect();
    sources.dedup();
    let (lint, when) = match run.is_unprompted {
        true => (RESTORE_IF_UNPROMPTED, "for a task that is not started as it is created, "),
        false => (RESTORE_MISSES, ""),
    };
    let message = format!(
        "on Kandev, {when}the restore in {} may leave {} with {}",
        subject.name(placed.step),
        Quoted(family),
        subject.describe(&values)
    );
    let set = explicit_set(subject.runs(), placed.step, family);
    let help = match set.as_ref().map(|set| options.left_by(family, set)) {
        Some(None) => "replace the restore with this".to_owned(),
        Some(Some(left)) => {
            format!("replace the restore with this, and add the {left} that the step should have")
        }
        None => {
            "replace the restore with a `set` of the model and options that the step should have"
                .to_owned()
        }
    };
    let finding = subject.about(lint, placed, subject.rule_path(placed).key("operation"), message);
    let finding = subject.with_sources(finding, family, &sources, &values);
    Finding {
        notes: subject.notes_of_run(run),
        help: Some(help),
        suggestion: set.map(|rule| subject.pasted(&rule)),
        cause: subject.cause(&(lint, family, sources)),
        ..finding
    }
}
