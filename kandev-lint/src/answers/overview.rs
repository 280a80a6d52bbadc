//! What each step of a workflow runs with, by name.

use std::collections::BTreeMap;

use kandev_acp_model::{Capabilities, Field, RunsWith};
use kandev_pathflow::{
    Analysis, Basis, NamedStep, Quirk, Run, RunCause, Runs, Seen, Sights, TooLarge,
};
use kandev_rules::Step;
use kandev_session::Gate;
use serde::Serialize;

use super::conversations::{count, numbers};
use super::tasks::named;
use crate::{Checker, FamilyRow};

/// How many runs of one step are listed.
const MOST_RUNS: usize = 256;

/// Which of a task's sessions a step runs in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum InSession {
    /// The one that it started with, which rules configure.
    Original,
    /// Another.
    Other,
    /// The session depends on the way that the task took.
    Either,
}

/// Settings that a step may run with. What is absent is the agent's or the profile's own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct MayRunWith {
    /// The agent and its settings. There is no family for the agent that a person picks, unless another entry names it.
    #[serde(flatten)]
    pub runs_with: RunsWith,
    /// The id of the profile that launched the session, in stored steps.
    pub profile_id: Option<String>,
    /// The name of the profile that launched the session, if it is known.
    pub profile_name: Option<String>,
    /// The session.
    pub session: InSession,
    /// Whether a person picked the session's profile.
    pub is_picked: bool,
    /// Whether the session is a terminal, to which no rule applies.
    pub is_terminal: bool,
    /// The commonest thing that leads to it.
    pub cause: RunCause,
    /// Whether the step's own rule is skipped on that way.
    pub skips_rule: bool,
    /// What decided the model.
    pub basis: Basis,
    /// The step where it did; where no step did, the one that set the options.
    pub source: Option<String>,
    /// The workflow of the `source` step, if that step is in another workflow.
    pub source_workflow: Option<String>,
    /// The step that last set options.
    pub options_source: Option<String>,
    /// Where the task was created, if none from Kandev's dialog runs with this.
    pub begins_in: Option<String>,
    /// The step that the task has just left.
    pub comes_from: Option<String>,
    /// The commonest way from where the task begins, if one step was asked about.
    pub path: Vec<String>,
    /// `kandev` if only the released Kandev runs with this, and the engine never does.
    pub only_on: Option<&'static str>,
    /// Whether only the engine runs with this, though the released Kandev is covered too.
    pub is_only_on_engine: bool,
    /// What Kandev does there that the engine doesn't.
    pub quirk: Option<Quirk>,
    /// The step that opened the task's first session, if it must have waited without one until then.
    pub first_session_in: Option<String>,
    /// Whether the person must have picked a profile that a step pins.
    pub has_picked_pin: bool,
    /// Whether the task must not have been started as it was created, though that step is no idle column.
    pub is_unprompted: bool,
}

/// Whether a step's conversation holds the turns of an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SeenStep<'a> {
    /// The earlier step's name.
    pub step: &'a str,
    /// On which ways it does.
    pub when: Seen,
}

/// What one step may run with, after its own rule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StepOverview<'a> {
    /// The workflow's name.
    pub workflow: &'a str,
    /// The step's name.
    pub step: &'a str,
    /// The step's index in its workflow.
    pub step_index: usize,
    /// The number of the step's conversation, for a task that goes from the start step through each later one.
    /// None before the start step, and in the idle columns that a task waits in first.
    pub conversation: Option<usize>,
    /// Whether it empties its conversation first.
    pub resets_context: bool,
    /// The steps with work that a task can have been in before, in board order, and whether this one's conversation
    /// holds their turns. None unless that was asked for, and could be worked out.
    pub sees: Option<Vec<SeenStep<'a>>>,
    /// What the most ordinary tasks run with comes first.
    pub may_run_with: Vec<MayRunWith>,
    /// Whether it may run with more than is listed.
    pub has_more: bool,
    /// False for a workflow that is too large to follow. Nothing is listed then.
    pub is_exact: bool,
}

/// What every step of one workflow may run with, as [`Runs`] works it out.
#[derive(Debug)]
pub struct Overview<'a> {
    pub(crate) analysis: &'a Analysis<'a>,
    runs: Result<Runs<'a>, TooLarge>,
    profile_names: BTreeMap<String, String>,
    conversations: Vec<Option<usize>>,
    sights: Option<Sights>,
    /// For each step, the policy's fallbacks; empty if the policy enforces nothing.
    fallbacks: Vec<Vec<String>>,
    offered: BTreeMap<String, Capabilities>,
}

impl Checker<'_> {
    /// What each step of an analysed workflow may run with.
    pub fn overview<'a>(&self, analysis: &'a Analysis<'a>) -> Overview<'a> {
        let workflow = analysis.workflow();
        let mut overview = Overview {
            analysis,
            runs: Runs::new(analysis, &self.assumptions),
            profile_names: self.assumptions.profile_names.clone(),
            conversations: numbers(analysis, workflow.start_step()),
            sights: None,
            fallbacks: Vec::new(),
            offered: BTreeMap::new(),
        };
        if self.policy.enforces() {
            let fallbacks = |step: &Step| {
                self.requirements(Some(workflow.name()), step.name())
                    .fallbacks()
                    .into_iter()
                    .map(str::to_owned)
                    .collect()
            };
            overview.fallbacks = workflow.steps().iter().map(fallbacks).collect();
            overview.offered = self.offered.clone();
        }
        overview
    }
}

impl<'a> Overview<'a> {
    /// This overview with each step's [`sees`](StepOverview::sees).
    #[must_use]
    pub fn with_sights(self) -> Self {
        let has_work = |&step: &usize| self.analysis.workflow().steps()[step].has_work();
        let origins = Vec::from_iter(self.analysis.board_order().iter().copied().filter(has_work));
        Self { sights: self.runs().ok().map(|runs| runs.sights(&origins)), ..self }
    }

    /// The answer with borrowed names, which is cheaper to go through.
    pub fn runs(&self) -> Result<&Runs<'a>, TooLarge> {
        self.runs.as_ref().map_err(|&refusal| refusal)
    }

    /// [`Runs::at`]; nothing for a workflow that is too large.
    pub(crate) fn at(&self, step: usize) -> Vec<Run<'_>> {
        self.runs().map(|runs| runs.at(step)).unwrap_or_default()
    }

    fn indices(&self, only_step: Option<usize>) -> impl Iterator<Item = usize> {
        self.analysis
            .board_order()
            .iter()
            .copied()
            .filter(move |&step| only_step.is_none_or(|only| only == step))
    }

    /// How many conversations a task has that goes from the start step through each later one. A new session
    /// begins one, and so does a context reset.
    pub fn conversations(&self) -> usize {
        count(&self.conversations)
    }

    /// Every step in board order, or only the one with this index, with its paths.
    pub fn steps(&self, only_step: Option<usize>) -> impl Iterator<Item = StepOverview<'a>> {
        let most = if only_step.is_some() { usize::MAX } else { MOST_RUNS };
        self.indices(only_step)
            .map(move |step| self.step(step, &self.at(step), most, only_step.is_some()))
    }

    /// The same for one family, field by field: a row for each step in board order, or the full row of `only_step`.
    pub fn rows<'s>(&'s self, family: &'s str, only_step: Option<usize>) -> Vec<FamilyRow<'s>> {
        let row = |step| {
            let ways = self.runs().ok().map(|runs| runs.each_way(step));
            super::explain::row(self.analysis, step, family, ways.as_deref(), only_step.is_some())
        };
        self.indices(only_step).map(row).collect()
    }

    /// A run with owned names. Its path is listed only with `has_path`.
    pub(crate) fn describe(&self, run: &Run<'_>, has_path: bool) -> MayRunWith {
        let name = |step: NamedStep<'_>| step.name.to_owned();
        let source = run.source.or(run.options_source());
        let is_created_apart =
            matches!(run.cause, RunCause::CreatedElsewhere | RunCause::CreatedByAgent);
        MayRunWith {
            runs_with: run.setup.into(),
            profile_id: run.setup.profile_id.map(str::to_owned),
            profile_name: run.setup.profile_id.and_then(|id| self.profile_names.get(id)).cloned(),
            session: match (run.in_original, run.in_other) {
                (true, true) => InSession::Either,
                (true, false) => InSession::Original,
                (false, _) => InSession::Other,
            },
            is_picked: run.is_picked,
            is_terminal: run.is_terminal,
            cause: run.cause,
            skips_rule: run.skips_rule,
            basis: run.basis,
            source: source.map(name),
            source_workflow: source
                .filter(|source| source.index.is_none())
                .map(|source| source.workflow.to_owned()),
            options_source: run.options_source().map(name),
            begins_in: if is_created_apart { run.path.first().copied().map(name) } else { None },
            comes_from: run.path.iter().rev().nth(1).copied().map(named),
            path: if has_path { run.path.iter().copied().map(named).collect() } else { Vec::new() },
            only_on: run.is_only_on_kandev.then_some("kandev"),
            is_only_on_engine: run.is_only_on_engine,
            quirk: run.quirk,
            first_session_in: run.first_session.map(named),
            has_picked_pin: run.cause == RunCause::PickedProfile,
            is_unprompted: run.cause == RunCause::Unprompted,
        }
    }

    /// Each of a step's runs may be on a fallback instead, unless its agent is known to lack that model.
    fn add_fallbacks(&self, step: usize, runs: &mut Vec<MayRunWith>) {
        let Some(models) = self.fallbacks.get(step).filter(|models| !models.is_empty()) else {
            return;
        };
        let step_name = self.analysis.workflow().steps()[step].name();
        // Only the engine falls back.
        let on_engine = Vec::from_iter(runs.iter().filter(|run| run.only_on.is_none()).cloned());
        for model in models {
            for run in &on_engine {
                let mut fallback = MayRunWith {
                    basis: Basis::Fallback,
                    source: Some(step_name.to_owned()),
                    source_workflow: None,
                    ..run.clone()
                };
                fallback.runs_with.model = Some(model.clone());
                let list =
                    run.runs_with.family.as_ref().and_then(|family| self.offered.get(family));
                let is_lacking = list.is_some_and(|list| list.rules_out(&Field::Model, model));
                let is_listed = runs.iter().any(|listed| listed.runs_with == fallback.runs_with);
                if !is_lacking && !is_listed {
                    runs.push(fallback);
                }
            }
        }
    }

    /// A single step's overview, with the first `most` of its `runs` and their fallbacks.
    pub(crate) fn step(
        &self,
        index: usize,
        runs: &[Run<'_>],
        most: usize,
        has_paths: bool,
    ) -> StepOverview<'a> {
        let workflow = self.analysis.workflow();
        let describe = |(number, run)| self.describe(run, has_paths && number < MOST_RUNS);
        let seen =
            |&(step, when): &(usize, Seen)| SeenStep { step: workflow.steps()[step].name(), when };
        let mut may_run_with = runs.iter().take(most).enumerate().map(describe).collect();
        self.add_fallbacks(index, &mut may_run_with);
        StepOverview {
            workflow: workflow.name(),
            step: workflow.steps()[index].name(),
            step_index: index,
            conversation: self.conversations[index],
            resets_context: workflow.steps()[index].resets_context(),
            sees: self.sights.as_ref().map(|sights| sights.of(index).iter().map(seen).collect()),
            may_run_with,
            has_more: runs.len() > most || self.runs.is_err(),
            is_exact: self.runs.is_ok(),
        }
    }
}
