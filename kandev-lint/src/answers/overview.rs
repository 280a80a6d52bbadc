//! What each step of a workflow runs with, by name.

use std::collections::BTreeMap;

use kandev_pathflow::{Analysis, Assumptions, Basis, Quirk, Run, Runs};
use kandev_rules::{Ledger, Via};
use serde::Serialize;

use crate::{Checker, Row};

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
    /// That depends on the way that the task took.
    Either,
}

/// One thing that a step may run with. What is absent is the agent's or the profile's own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct MayRunWith {
    /// The family's id; none for the agent that a person picks, unless another entry names it.
    pub family: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// The options that the file shows; none on a board where they combine in too many ways.
    pub config_options: Option<BTreeMap<String, String>>,
    /// The permission mode.
    pub mode: Option<String>,
    /// The id of the profile that launched the session, in stored steps.
    pub profile_id: Option<String>,
    /// The session.
    pub session: InSession,
    /// Whether a person picked the session's profile.
    pub is_picked: bool,
    /// What decided the model.
    pub basis: Basis,
    /// The step where it did; where no step did, the one that set the options.
    pub source: Option<String>,
    /// The step that last set options.
    pub options_source: Option<String>,
    /// Where the task was created, if one from the start step doesn't run with this.
    pub begins_in: Option<String>,
    /// A shortest way from where the task begins, if one step was asked about.
    pub path: Vec<String>,
    /// `kandev` if only the released Kandev runs with this, and the engine never does.
    pub only_on: Option<&'static str>,
    /// What Kandev does there that the engine doesn't.
    pub quirk: Option<Quirk>,
    /// The step that opened the task's first session, if it must have waited without one until then.
    pub first_session_in: Option<String>,
    /// Whether the person must have picked a profile that a step pins.
    pub has_picked_pin: bool,
    /// Whether the task must not have been started as it was created, though that step is no idle column.
    pub is_unprompted: bool,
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
    /// Its session's number for a task that goes from the start step through each later one.
    /// None before the start step, and in the idle columns that a task waits in first.
    pub conversation: Option<usize>,
    /// Whether it empties its conversation first.
    pub resets_context: bool,
    /// What the most ordinary tasks run with comes first.
    pub may_run_with: Vec<MayRunWith>,
    /// Whether it may run with more than is listed.
    pub has_more: bool,
    /// False on a board so tangled that it may run with less than is listed.
    pub is_exact: bool,
}

/// What every step of one workflow may run with, as [`Runs`] works it out.
#[derive(Debug)]
pub struct Overview<'a> {
    pub(crate) runs: Runs<'a>,
    conversations: Vec<Option<usize>>,
}

impl Checker<'_> {
    /// What each step of an analysed workflow may run with.
    pub fn overview<'a>(&self, analysis: &'a Analysis<'a>) -> Overview<'a> {
        Overview::new(analysis, &self.assumptions)
    }
}

/// The steps that a task works in, if it is moved from `first` through each later one.
pub(crate) fn forward_path<'a>(
    analysis: &'a Analysis<'_>,
    first: Option<usize>,
) -> impl Iterator<Item = usize> + 'a {
    let workflow = analysis.workflow();
    let ahead = analysis.board_order().iter().copied().skip_while(move |&step| Some(step) != first);
    let is_idle = |step: usize| {
        let step = &workflow.steps()[step];
        step.is_idle() && step.prompt().is_empty()
    };
    // On a board of only idle columns, a person starts the agent somewhere.
    let has_work = !ahead.clone().all(is_idle);
    ahead.skip_while(move |&step| has_work && is_idle(step))
}

/// Each step's session on the [`forward_path`], from 1.
pub(crate) fn conversations(analysis: &Analysis<'_>, first: Option<usize>) -> Vec<Option<usize>> {
    let (mut ledger, mut numbers) = (Ledger::default(), vec![None; analysis.board_order().len()]);
    for step in forward_path(analysis, first) {
        let admission = ledger.enter(analysis.workflow(), analysis.catalogue(), step, Via::Move);
        numbers[step] = admission.map(|admission| admission.session + 1);
    }
    numbers
}

pub(crate) fn count(conversations: &[Option<usize>]) -> usize {
    conversations.iter().flatten().copied().max().unwrap_or(0)
}

impl<'a> Overview<'a> {
    /// Works the answer out for all steps.
    pub fn new(analysis: &'a Analysis<'a>, assumptions: &Assumptions) -> Self {
        let conversations = conversations(analysis, analysis.workflow().start_step());
        Self { runs: Runs::new(analysis, assumptions), conversations }
    }

    /// The answer without names, which is cheaper to go through.
    pub fn runs(&self) -> &Runs<'a> {
        &self.runs
    }

    /// How many sessions a task has that goes from the start step through each later one.
    pub fn conversations(&self) -> usize {
        count(&self.conversations)
    }

    /// Every step in board order, or only the one with this index, with its paths.
    pub fn steps(&self, only_step: Option<usize>) -> impl Iterator<Item = StepOverview<'a>> {
        let steps = self.runs.analysis().board_order().iter().copied();
        let most = if only_step.is_some() { usize::MAX } else { MOST_RUNS };
        steps
            .filter(move |&step| only_step.is_none_or(|only| only == step))
            .map(move |step| self.step(step, &self.runs.at(step), most, only_step.is_some()))
    }

    /// One family's [`explain`](crate::explain()) rows.
    pub fn rows(&self, family: &'a str, only_step: Option<usize>) -> Vec<Row<'a>> {
        super::explain::rows(self.runs.analysis(), Some(&self.runs), family, only_step)
    }

    pub(crate) fn step(
        &self,
        index: usize,
        runs: &[Run<'_>],
        most: usize,
        has_paths: bool,
    ) -> StepOverview<'a> {
        let workflow = self.runs.analysis().workflow();
        let name = |step: usize| workflow.steps()[step].name().to_owned();
        let describe = |(number, run): (usize, &Run<'_>)| MayRunWith {
            family: run.setup.family.map(str::to_owned),
            model: run.setup.model.map(str::to_owned),
            config_options: run.setup.config_options.cloned(),
            mode: run.setup.mode.map(str::to_owned),
            profile_id: run.setup.profile_id.map(str::to_owned),
            session: match (run.in_original, run.in_other) {
                (true, true) => InSession::Either,
                (true, false) => InSession::Original,
                (false, _) => InSession::Other,
            },
            is_picked: run.is_picked,
            basis: run.basis,
            source: run.source.or(run.options_source).map(name),
            options_source: run.options_source.map(name),
            begins_in: (Some(run.beginning) != self.runs.start_step()).then(|| name(run.beginning)),
            path: if has_paths && number < MOST_RUNS {
                self.runs.path(run).into_iter().map(name).collect()
            } else {
                Vec::new()
            },
            only_on: run.quirk.map(|_| "kandev"),
            quirk: run.quirk,
            first_session_in: run.first_session.map(name),
            has_picked_pin: run.has_picked_pin,
            is_unprompted: run.is_unprompted,
        };
        StepOverview {
            workflow: workflow.name(),
            step: workflow.steps()[index].name(),
            step_index: index,
            conversation: self.conversations[index],
            resets_context: workflow.steps()[index].resets_context(),
            may_run_with: runs.iter().take(most).enumerate().map(describe).collect(),
            has_more: runs.len() > most || !self.runs.is_complete(),
            is_exact: self.runs.is_exact(),
        }
    }
}
