//! The states of a search, as what each step may run with.

use std::collections::BTreeMap;

use serde::Serialize;

use super::machine::{Detail, Machine, State};
use super::search::{Search, budget};
use super::terrain::PICKED;
use super::{Assumptions, Id, NONE};
use crate::Analysis;

/// Far more than any real board needs.
pub(super) const LEAST_WORK: usize = 200_000;

/// An agent and its settings. What is absent is the agent's or the profile's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Setup<'a> {
    /// The family's id; `None` for the agent that a person picks, or that of an unknown profile.
    pub family: Option<&'a str>,
    /// The model.
    pub model: Option<&'a str>,
    /// The options; `None` on a board where they combine in too many ways to follow.
    pub config_options: Option<&'a BTreeMap<String, String>>,
    /// The permission mode.
    pub mode: Option<&'a str>,
    /// The id of the profile that launched the session, in stored steps.
    pub profile_id: Option<&'a str>,
}

/// What decided a step's model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// The person who started the task.
    Picked,
    /// The workflow's default profile.
    Default,
    /// A pinned profile.
    Pin,
    /// A `session_target`.
    Target,
    /// A `set` rule.
    Set,
    /// A `restore_original` rule.
    Restore,
}

/// One thing that a step may run with. Its steps are indices, and those of one shortest way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run<'a> {
    /// The agent and its settings.
    pub setup: Setup<'a>,
    /// Whether this can be in the task's original session.
    pub in_original: bool,
    /// Whether it can be in another.
    pub in_other: bool,
    /// Whether a person picked the session's profile.
    pub is_picked: bool,
    /// Whether the agent and model are known to be those that the task started with.
    pub is_on_first_model: bool,
    /// What decided the model.
    pub basis: Basis,
    /// The step where it did; none for a person or the workflow's default.
    pub source: Option<usize>,
    /// The step whose rule last set options that are in force.
    pub options_source: Option<usize>,
    /// Where the task began: in the start step, unless only other tasks run with this.
    pub beginning: usize,
    found: usize,
}

/// What each step of a workflow may run with, after its own rule.
///
/// It covers tasks that begin in the start step, or in one that can't be reached from there, and follow
/// the edges of [`Policy::Board`](crate::Policy). Whatever the engine does with those is in it.
///
/// ```
/// # use kandev_acp_model::Catalogue;
/// # use kandev_pathflow::{Analysis, Assumptions, Runs};
/// let document: kandev_rules::Document = "
/// - {name: Plan, position: 0, agent_profile: {agent_name: Claude, model: opus}}
/// - {name: Implement, position: 1}
/// ".parse()?;
/// let analysis = Analysis::new(&document.workflows()[0], Catalogue::builtin());
/// let runs = Runs::new(&analysis, &Assumptions::default());
///
/// let [run] = runs.at(1)[..] else { panic!() };
/// assert_eq!((run.setup.model, run.source), (Some("opus"), Some(0)));
/// # Ok::<(), kandev_rules::Invalid>(())
/// ```
#[derive(Debug)]
pub struct Runs<'a> {
    search: Search<'a>,
    /// Each step's first state, and each state's next in the same step.
    first: Vec<Id>,
    next: Vec<Id>,
    may_switch: Vec<bool>,
    /// For each step, the nearest state from which a task enters it in a conversation that goes on.
    goes_on_from: Vec<Id>,
}

/// What tells one [`Setup`] from another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) launch: Id,
    family: Id,
    values: Id,
    mode: Id,
}

impl Machine<'_> {
    /// The active session's settings, and whether it is the original.
    pub(super) fn key(&self, state: State) -> (Key, bool) {
        let (session, is_original) = self.router.active(state.sessions);
        let launch = self.terrain.launch_of(session.launch);
        let (family, values) =
            if is_original { (state.family, state.values) } else { (launch.family, launch.values) };
        (Key { launch: session.launch, family, values, mode: session.mode }, is_original)
    }

    fn is_on_first_model(&self, state: State, key: Key) -> bool {
        let (terrain, first) = (&self.terrain, self.router.original(state.sessions).launch);
        let Some(launch) = terrain.launches.get_index(first as usize) else { return false };
        let [now, then] =
            [key.values, launch.values].map(|values| &terrain.values[values as usize].model);
        now == then && (key.launch == first || now.is_some() && key.family == launch.family)
    }

    pub(super) fn setup(&self, key: Key, is_original: bool) -> Setup<'_> {
        let (terrain, launch) = (&self.terrain, self.terrain.launch_of(key.launch));
        let values = &terrain.values[key.values as usize];
        let knows_options = !is_original || self.detail != Detail::Models;
        Setup {
            family: terrain.families.get_index(key.family as usize).map(String::as_str),
            model: values.model.as_deref(),
            config_options: knows_options.then_some(&values.config_options),
            mode: terrain.modes.get_index(key.mode as usize).map(String::as_str),
            profile_id: launch.profile_id.as_deref().filter(|_| key.launch != PICKED),
        }
    }
}

impl<'a> Runs<'a> {
    /// Works the answer out for all steps.
    pub fn new(analysis: &'a Analysis<'a>, assumptions: &Assumptions) -> Self {
        let steps = analysis.graph.steps();
        let mut may_switch = vec![false; steps];
        let mut goes_on_from = vec![NONE; steps];
        let mut attempt = |detail| {
            goes_on_from.fill(NONE);
            Search::run(
                analysis,
                assumptions,
                (detail, budget(analysis, LEAST_WORK)),
                &mut |_, visit| {
                    may_switch[visit.step] |=
                        visit.entered.turn.has_switched && visit.via.runs_on_enter();
                    let resets = || {
                        visit.via.runs_on_enter()
                            && analysis.workflow.steps()[visit.step].resets_context()
                    };
                    if goes_on_from[visit.step] == NONE
                        && !visit.entered.turn.is_session_new
                        && !resets()
                    {
                        goes_on_from[visit.step] = visit.trace.previous;
                    }
                },
            )
        };
        let finer = [Detail::All, Detail::Settings]
            .into_iter()
            .map(&mut attempt)
            .find(|search| search.is_complete);
        let search = finer.unwrap_or_else(|| attempt(Detail::Models));
        let (mut first, mut next) = (vec![NONE; steps], vec![NONE; search.found.len()]);
        for (index, &(step, _)) in search.found.keys().enumerate().rev() {
            next[index] = std::mem::replace(&mut first[step as usize], index as Id);
        }
        Self { search, first, next, may_switch, goes_on_from }
    }

    /// The analysis that it rests on.
    pub fn analysis(&self) -> &'a Analysis<'a> {
        self.search.machine.analysis
    }

    /// The workflow's start step.
    pub fn start_step(&self) -> Option<usize> {
        self.search.machine.start
    }

    /// False for a board so tangled that the answer may hold too much, or leaves options unknown.
    pub fn is_exact(&self) -> bool {
        self.search.machine.detail == Detail::All
    }

    /// False where even the models are too many, so that a step may run with more than is listed.
    pub fn is_complete(&self) -> bool {
        self.search.is_complete
    }

    /// Whether an arrival that runs the step's `on_enter` may change the task's session.
    pub fn may_switch_into(&self, step: usize) -> bool {
        self.may_switch.get(step).is_some_and(|&may| may)
    }

    /// What a step may run with, nearest first.
    ///
    /// A run without a family stands for every agent that no other run of the same session names.
    pub fn at(&self, step: usize) -> Vec<Run<'_>> {
        let machine = &self.search.machine;
        let mut states = Vec::from_iter(self.states(step));
        states.sort_unstable_by_key(|&(key, _, found)| (key, found));
        // An agent that no rule has changed by now is as any other.
        let mut is_sorted = true;
        for family in
            states.chunk_by_mut(|a, b| (a.0.launch, a.0.family) == (b.0.launch, b.0.family))
        {
            let launch = machine.terrain.launch_of(family[0].0.launch);
            let is_plain = |(key, ..): &(Key, bool, usize)| key.values == launch.values;
            if launch.family != family[0].0.family
                && machine.detail != Detail::Models
                && family.iter().all(is_plain)
            {
                family.iter_mut().for_each(|(key, ..)| key.family = NONE);
                is_sorted = false;
            }
        }
        if !is_sorted {
            states.sort_unstable_by_key(|&(key, _, found)| (key, found));
        }
        let mut runs: Vec<Run<'_>> =
            states.chunk_by(|a, b| a.0 == b.0).map(|alike| self.run(alike)).collect();
        runs.sort_unstable_by_key(|run| run.found);
        runs
    }

    /// As [`Self::at`], with a run for each state that a task can have there, so that runs may repeat.
    pub fn each_way(&self, step: usize) -> impl Iterator<Item = Run<'_>> {
        self.states(step).map(|state| self.run(&[state]))
    }

    /// The steps of a shortest way by which a task enters this one without an empty conversation.
    pub fn path_without_reset(&self, step: usize) -> Option<Vec<usize>> {
        let from = self.goes_on_from.get(step).filter(|&&from| from != NONE)?;
        Some([self.path_to(*from as usize), vec![step]].concat())
    }

    /// Each state's settings, whether it is in the original session, and its number; nearest first.
    fn states(&self, step: usize) -> impl Iterator<Item = (Key, bool, usize)> {
        let linked =
            |number: Option<&Id>| number.filter(|&&own| own != NONE).map(|&own| own as usize);
        let numbers = std::iter::successors(linked(self.first.get(step)), move |&own| {
            linked(self.next.get(own))
        });
        numbers.filter_map(|found| {
            let (key, is_original) =
                self.search.machine.key(self.search.found.get_index(found)?.0.1);
            Some((key, is_original, found))
        })
    }

    fn run(&self, alike: &[(Key, bool, usize)]) -> Run<'_> {
        let trace_of = |found: usize| self.search.found[found];
        let is_restored = |(_, is_original, found): &&(Key, bool, usize)| {
            let trace = trace_of(*found);
            *is_original
                && trace.original.0 == Basis::Restore
                && trace.beginning == trace_of(alike[0].2).beginning
        };
        let (key, is_original, found) = *alike.iter().find(is_restored).unwrap_or(&alike[0]);
        let (trace, step) = (trace_of(found), |step: Id| (step != NONE).then_some(step as usize));
        let (basis, source) = if is_original { trace.original } else { trace.other };
        let in_original = alike.iter().any(|&(_, is_original, _)| is_original);
        Run {
            setup: self.search.machine.setup(key, in_original),
            in_original,
            in_other: alike.iter().any(|&(_, is_original, _)| !is_original),
            is_picked: key.launch == PICKED,
            is_on_first_model: alike.iter().all(|&(key, _, found)| {
                let state = self.search.found.get_index(found).map(|((_, state), _)| *state);
                state.is_some_and(|state| self.search.machine.is_on_first_model(state, key))
            }),
            basis,
            source: step(source),
            options_source: step(trace.options).filter(|_| is_original),
            beginning: trace.beginning as usize,
            found,
        }
    }

    /// The steps of a shortest way by which a task comes to one of these runs, from where it begins.
    pub fn path(&self, run: &Run<'_>) -> Vec<usize> {
        self.path_to(run.found)
    }

    fn path_to(&self, state: usize) -> Vec<usize> {
        let found = &self.search.found;
        let backwards = std::iter::successors(found.get_index(state), |(_, trace)| {
            found.get_index(trace.previous as usize)
        });
        let mut path: Vec<usize> = backwards.map(|(&(step, _), _)| step as usize).collect();
        path.reverse();
        path
    }
}
