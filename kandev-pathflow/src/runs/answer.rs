//! The states of a search, as what each step may run with.

use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use super::detail::Detail;
use super::machine::{Creation, Machine};
use super::run::Way;
use super::search::{MOST_WORK, Plan, Search, Visit, budget};
use super::state::{State, StateAt};
use super::tables::PICKED;
use super::trace::Trace;
use super::{Assumptions, Basis, Id, NONE, Run, Setup, index};
use crate::Analysis;

/// Far more than any real board needs.
pub(super) const LEAST_WORK: usize = 200_000;

/// What each step of a workflow may run with, after its own rule.
///
/// It covers tasks that are created in one of the [`beginnings`](Analysis::beginnings), on the hosts and by
/// the moves of the [`Assumptions`]. A task may wait in idle columns with no session, and a person may
/// pick a profile that a step pins. Where a task is created in a step with a profile, it is given that one.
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
    assumptions: Assumptions,
    /// Each node's first state, and each state's next at the same node.
    first: Vec<Id>,
    next: Vec<Id>,
    noted: Noted,
    /// For each step, a shortest way by which a task enters it in a conversation that goes on.
    without_reset: OnceLock<(Search<'a>, Vec<Option<Way>>)>,
}

/// What tells one [`Setup`] from another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) launch: Id,
    family: Id,
    values: Id,
    mode: Id,
}

/// What happens during an entry, and so isn't in the state after it. All is by node.
#[derive(Debug, Default)]
struct Noted {
    may_switch: HashSet<Id>,
    missed_restores: HashMap<Id, Vec<(State, Trace)>>,
    before_resets: HashMap<Id, Vec<(State, Trace)>>,
    /// The node, whether it is of a reset, and the family and values of all that those lists hold.
    listed: HashSet<(Id, bool, Id, Id)>,
}

impl Noted {
    fn note(&mut self, machine: &Machine<'_>, visit: &Visit<'_>) {
        let Visit { node, entered, before, trace, .. } = *visit;
        if !entered.via.runs_on_enter() {
            return;
        }
        if entered.turn.has_switched {
            self.may_switch.insert(node);
        }
        let mut list = |is_reset: bool, state: State, trace: Trace| {
            if machine.is_shown(state)
                && self.listed.insert((node, is_reset, state.family, state.values))
            {
                let lists =
                    if is_reset { &mut self.before_resets } else { &mut self.missed_restores };
                lists.entry(node).or_default().push((state, trace));
            }
        };
        if entered.has_missed_restore {
            list(false, entered.state, *trace);
        }
        if let Some((old, old_trace)) = before
            && machine.tables.steps[trace.way.to as usize].resets
            && entered.turn.is_in_original
            && old.snapshot != NONE
        {
            let mut trace = *trace;
            (trace.original, trace.options) = (old_trace.original, old_trace.options);
            list(true, State { values: old.values, ..entered.state }, trace);
        }
    }
}

impl Machine<'_> {
    /// Whether a state says anything of what a step runs with.
    pub(super) fn is_shown(&self, state: State) -> bool {
        state.waiting_pick().is_none()
            && state.values != NONE
            && !self.router.original(state.sessions).is_unnoticed_pick
    }

    /// The active session's settings, and whether it is the original.
    pub(super) fn key(&self, state: State) -> (Key, bool) {
        let (session, is_original) = self.router.active(state.sessions);
        let launch = self.tables.launch_of(session.launch);
        let (family, values) =
            if is_original { (state.family, state.values) } else { (launch.family, launch.values) };
        (Key { launch: session.launch, family, values, mode: session.mode }, is_original)
    }

    fn is_on_first_model(&self, state: State, key: Key) -> bool {
        let (tables, first) = (&self.tables, self.router.original(state.sessions).launch);
        let Some(launch) = tables.launches.get_index(first as usize) else { return false };
        let [now, then] =
            [key.values, launch.values].map(|values| &tables.values[values as usize].model);
        now == then && (key.launch == first || now.is_some() && key.family == launch.family)
    }

    pub(super) fn setup(&self, key: Key, is_original: bool) -> Setup<'_> {
        let (tables, launch) = (&self.tables, self.tables.launch_of(key.launch));
        let values = &tables.values[key.values as usize];
        let knows_options = !is_original || self.detail != Detail::Models;
        Setup {
            family: tables.families.get_index(key.family as usize).map(String::as_str),
            model: values.model.as_deref(),
            config_options: knows_options.then_some(&values.config_options),
            mode: tables.modes.get_index(key.mode as usize).map(String::as_str),
            profile_id: launch.profile_id.as_deref().filter(|_| key.launch != PICKED),
        }
    }
}

/// A state that a step has: its settings, whether it is in the original session, and its number.
type Listed = (Key, bool, Id);

impl<'a> Runs<'a> {
    /// Works the answer out for all steps.
    pub fn new(analysis: &'a Analysis<'a>, assumptions: &Assumptions) -> Self {
        let attempt = |detail| {
            let mut noted = Noted::default();
            // Nothing coarser follows the last attempt, so it gets all the work that there may be.
            let least = if detail == Detail::Models { MOST_WORK } else { LEAST_WORK };
            let plan = Plan { detail, budget: budget(analysis, least), shares_nodes: true };
            let observe =
                &mut |machine: &Machine<'_>, visit: &Visit<'_>| noted.note(machine, visit);
            (Search::run(analysis, assumptions, plan, observe), noted)
        };
        let finer = [Detail::All, Detail::Settings]
            .into_iter()
            .map(attempt)
            .find(|(search, _)| search.is_complete);
        let (search, noted) = finer.unwrap_or_else(|| attempt(Detail::Models));
        let nodes =
            analysis.graph.steps() + search.drags.as_ref().map_or(0, |drags| drags.shared_nodes());
        let (mut first, mut next) = (vec![NONE; nodes], vec![NONE; search.found.len()]);
        for (number, &StateAt(node, state)) in search.found.keys().enumerate().rev() {
            if search.machine.is_shown(state) {
                next[number] = std::mem::replace(&mut first[node as usize], number as Id);
            }
        }
        Self {
            search,
            assumptions: assumptions.clone(),
            first,
            next,
            noted,
            without_reset: OnceLock::new(),
        }
    }

    /// The analysis that it rests on.
    pub fn analysis(&self) -> &'a Analysis<'a> {
        self.search.machine.analysis
    }

    /// What it takes as given.
    pub fn assumptions(&self) -> &Assumptions {
        &self.assumptions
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
        self.nodes(step).any(|node| self.noted.may_switch.contains(&node))
    }

    /// What a step may run with: what the most ordinary tasks do first, and then the nearest.
    ///
    /// A run without a family stands for every agent that no other run of the same session names.
    pub fn at(&self, step: usize) -> Vec<Run<'_>> {
        let machine = &self.search.machine;
        let mut states = Vec::from_iter(self.states(step));
        states.sort_unstable_by_key(|&(key, _, number)| (key, number));
        // An agent that no rule has changed by now is as any other.
        let mut is_sorted = true;
        for family in
            states.chunk_by_mut(|a, b| (a.0.launch, a.0.family) == (b.0.launch, b.0.family))
        {
            let launch = machine.tables.launch_of(family[0].0.launch);
            let is_plain = |(key, ..): &Listed| key.values == launch.values;
            if launch.family != family[0].0.family
                && machine.detail != Detail::Models
                && (family[0].0.launch != PICKED || machine.tables.pickable.is_empty())
                && family.iter().all(is_plain)
            {
                family.iter_mut().for_each(|(key, ..)| key.family = NONE);
                is_sorted = false;
            }
        }
        if !is_sorted {
            states.sort_unstable_by_key(|&(key, _, number)| (key, number));
        }
        let mut groups: Vec<&[Listed]> = states.chunk_by(|a, b| a.0 == b.0).collect();
        groups.sort_unstable_by_key(|alike| alike[0].2);
        groups.into_iter().map(|alike| self.merged(step, alike)).collect()
    }

    /// As [`Self::at`], with a run for each state that a task can have there, so that runs may repeat.
    pub fn each_way(&self, step: usize) -> impl Iterator<Item = Run<'_>> {
        let mut states = Vec::from_iter(self.states(step));
        states.sort_unstable_by_key(|&(.., number)| number);
        states.into_iter().map(move |state| self.merged(step, &[state]))
    }

    /// What a step's restore may leave on Kandev in place of the original settings.
    pub fn missed_restores(&self, step: usize) -> Vec<Run<'_>> {
        self.noted_runs(step, &self.noted.missed_restores)
    }

    /// What the original session may have as a step resets its context, which is before the step's rule.
    pub fn before_reset(&self, step: usize) -> Vec<Run<'_>> {
        self.noted_runs(step, &self.noted.before_resets)
    }

    /// The steps of a shortest way by which a task enters this one without an empty conversation. On a
    /// board with too many paths to rule that out, it may be only the step itself.
    pub fn path_without_reset(&self, step: usize) -> Option<Vec<usize>> {
        let (search, ways) = self.without_reset.get_or_init(|| {
            let exact = self.search_conversations(Detail::Conversations);
            if exact.0.is_complete { exact } else { self.search_conversations(Detail::Original) }
        });
        match ways.get(step)? {
            Some(way) => Some(search.path(*way)),
            None => (!search.is_complete).then(|| vec![step]),
        }
    }

    fn search_conversations(&self, detail: Detail) -> (Search<'a>, Vec<Option<Way>>) {
        let analysis = self.analysis();
        let mut ways = vec![None; analysis.graph.steps()];
        let plan = Plan { detail, budget: budget(analysis, LEAST_WORK), shares_nodes: false };
        let search = Search::run(analysis, &self.assumptions, plan, &mut |machine, visit| {
            let (step, entered) = (visit.node as usize, &visit.entered);
            let resets = entered.via.runs_on_enter() && machine.tables.steps[step].resets;
            if !entered.turn.is_session_new && !resets {
                ways[step].get_or_insert(visit.trace.way);
            }
        });
        (search, ways)
    }

    /// The steps of a shortest way by which a task comes to one of these runs, from where it begins.
    pub fn path(&self, run: &Run<'_>) -> Vec<usize> {
        self.search.path(run.way)
    }

    /// The step's own node, and those that it shares.
    fn nodes(&self, step: usize) -> impl Iterator<Item = Id> {
        let shared = self.search.drags.iter().flat_map(move |drags| drags.nodes_of(step));
        (step < self.analysis().graph.steps()).then_some(step as Id).into_iter().chain(shared)
    }

    fn states(&self, step: usize) -> impl Iterator<Item = Listed> {
        let numbers = self.nodes(step).flat_map(|node| {
            std::iter::successors(index(self.first[node as usize]), |&own| index(self.next[own]))
        });
        numbers.filter_map(|number| {
            let (key, is_original) =
                self.search.machine.key(self.search.found.get_index(number)?.0.1);
            Some((key, is_original, number as Id))
        })
    }

    fn noted_runs(&self, step: usize, lists: &HashMap<Id, Vec<(State, Trace)>>) -> Vec<Run<'_>> {
        let mut noted =
            Vec::from_iter(self.nodes(step).filter_map(|node| lists.get(&node)).flatten());
        noted.sort_by_key(|(_, trace)| trace.way.previous);
        let run = |&(state, trace): &(State, Trace)| {
            self.run(self.search.machine.key(state), state, trace.ending_in(step as Id))
        };
        noted.into_iter().map(run).collect()
    }

    /// One run for states with the same settings, the first found first.
    fn merged(&self, step: usize, alike: &[Listed]) -> Run<'_> {
        let machine = &self.search.machine;
        let found = |number: Id| {
            let number = number as usize;
            (self.search.found.keys()[number].1, &self.search.found[number])
        };
        // Of equally ordinary ways, one through a restore tells the most.
        let first = found(alike[0].2).1;
        let is_restored = |&&(_, is_original, number): &&Listed| {
            let trace = found(number).1;
            is_original
                && trace.original.0 == Basis::Restore
                && (trace.beginning, trace.creation, trace.quirk)
                    == (first.beginning, first.creation, first.quirk)
        };
        let (key, is_original, number) = *alike.iter().find(is_restored).unwrap_or(&alike[0]);
        let (state, trace) = found(number);
        let mut run = self.run((key, is_original), state, trace.ending_in(step as Id));
        for &(key, is_original, other) in alike.iter().filter(|own| own.2 != number) {
            if is_original && !run.in_original {
                run.setup = machine.setup(key, true);
            }
            run.in_original |= is_original;
            run.in_other |= !is_original;
            run.is_on_first_model &= machine.is_on_first_model(found(other).0, key);
        }
        run
    }

    fn run(&self, (key, is_original): (Key, bool), state: State, trace: Trace) -> Run<'_> {
        let (basis, source) = if is_original { trace.original } else { trace.other };
        Run {
            setup: self.search.machine.setup(key, is_original),
            in_original: is_original,
            in_other: !is_original,
            is_picked: key.launch == PICKED,
            is_on_first_model: self.search.machine.is_on_first_model(state, key),
            basis,
            source: index(source),
            options_source: index(trace.options).filter(|_| is_original),
            beginning: trace.beginning as usize,
            first_session: index(trace.first_session),
            has_picked_pin: trace.has_picked_pin,
            is_unprompted: trace.creation == Creation::Unprompted,
            quirk: trace.quirk,
            way: trace.way,
        }
    }
}
