//! The states of a search, as what each step may run with.

use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use super::detail::Detail;
use super::entries::{ByNode, Entries};
use super::listing::{Key, Listed, Listing};
use super::machine::Creation;
use super::run::Way;
use super::search::{MOST_WORK, Plan, Search, budget};
use super::tables::PICKED;
use super::trace::Trace;
use super::{Assumptions, Basis, Id, NONE, Run, index};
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
    listing: Listing,
    entries: Entries,
    /// For each step, a shortest way by which a task enters it in a conversation that goes on.
    without_reset: OnceLock<(Search<'a>, Vec<Option<Way>>)>,
}

impl<'a> Runs<'a> {
    /// Works the answer out for all steps.
    pub fn new(analysis: &'a Analysis<'a>, assumptions: &Assumptions) -> Self {
        let attempt = |detail| {
            let mut entries = Entries::default();
            // Nothing coarser follows the last attempt, so it gets all the work that there may be.
            let least = if detail == Detail::Models { MOST_WORK } else { LEAST_WORK };
            let plan = Plan { detail, budget: budget(analysis, least), shares_nodes: true };
            (Search::run(analysis, assumptions, plan, &mut |visit| entries.note(visit)), entries)
        };
        // Forgetting parked sessions saves nothing where no step asks for a session of its own.
        let may_park = || {
            analysis
                .workflow
                .demands()
                .any(|own| own.profile.is_some() || own.target.is_some() || own.is_fresh)
        };
        let finer = [Detail::All, Detail::Settings]
            .into_iter()
            .filter(|&detail| detail == Detail::All || may_park())
            .map(attempt)
            .find(|(search, _)| search.is_complete);
        let (search, entries) = finer.unwrap_or_else(|| attempt(Detail::Models));
        let (listing, assumptions) = (Listing::new(&search), assumptions.clone());
        Self { search, assumptions, listing, entries, without_reset: OnceLock::new() }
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
        self.search
            .nodes(step)
            .any(|node| self.entries.may_switch.get(node as usize) == Some(&true))
    }

    /// What a step may run with: what the most ordinary tasks do first, and then the nearest.
    ///
    /// A run without a family stands for every agent that no other run of the same session names.
    pub fn at(&self, step: usize) -> Vec<Run<'_>> {
        let (machine, states) = (&self.search.machine, self.states(step));
        let first_values = |key: Key| machine.tables.launch_of(key.launch).values;
        let agent = |key: Key| Key { values: NONE, mode: NONE, ..key }.packed();
        let changed: HashSet<u128> = states
            .iter()
            .filter(|own| own.key.values != first_values(own.key))
            .map(|own| agent(own.key))
            .collect();
        let mut runs: Vec<Run<'_>> = Vec::with_capacity(states.len());
        let mut places = HashMap::with_capacity_and_hasher(states.len(), Default::default());
        for mut listed in states {
            // An agent that no rule has changed by now is as any other.
            let key = &mut listed.key;
            let is_named = key.launch == PICKED && !machine.tables.pickable.is_empty();
            if !is_named && machine.detail != Detail::Models && !changed.contains(&agent(*key)) {
                key.family = machine.tables.launch_of(key.launch).family;
            }
            let run = self.run(step, listed, &self.search.found[listed.number as usize]);
            let place = *places.entry(listed.key.packed()).or_insert(runs.len());
            match runs.get_mut(place) {
                Some(earlier) => *earlier = merged(*earlier, run),
                None => runs.push(run),
            }
        }
        runs
    }

    /// As [`Self::at`], with a run for each way in which a task can have those settings, so that runs may repeat.
    pub fn each_way(&self, step: usize) -> impl Iterator<Item = Run<'_>> {
        self.states(step)
            .into_iter()
            .map(move |own| self.run(step, own, &self.search.found[own.number as usize]))
    }

    /// What a step's restore may leave on Kandev in place of the original settings.
    pub fn missed_restores(&self, step: usize) -> Vec<Run<'_>> {
        self.runs_of(step, &self.entries.missed_restores)
    }

    /// What the original session may have as a step resets its context, which is before the step's rule.
    pub fn before_reset(&self, step: usize) -> Vec<Run<'_>> {
        self.runs_of(step, &self.entries.before_resets)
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
        let search = Search::run(analysis, &self.assumptions, plan, &mut |visit| {
            let (step, entered) = (visit.node as usize, visit.entered);
            let resets = entered.via.runs_on_enter() && visit.machine.tables.steps[step].resets;
            if !entered.turn.is_session_new && !resets {
                ways[step].get_or_insert(visit.way);
            }
        });
        (search, ways)
    }

    /// The steps of a shortest way by which a task comes to one of these runs, from where it begins.
    pub fn path(&self, run: &Run<'_>) -> Vec<usize> {
        self.search.path(run.way)
    }

    /// In the order found.
    fn states(&self, step: usize) -> Vec<Listed> {
        let mut states = Vec::new();
        self.search.nodes(step).for_each(|node| states.extend_from_slice(self.listing.at(node)));
        if self.search.drags.is_some() {
            states.sort_by_cached_key(|own| own.number as usize);
        }
        states
    }

    fn runs_of(&self, step: usize, lists: &ByNode) -> Vec<Run<'_>> {
        let mut noted =
            Vec::from_iter(self.search.nodes(step).filter_map(|node| lists.get(&node)).flatten());
        noted.sort_by_cached_key(|(_, trace)| trace.way.previous as usize);
        noted.into_iter().map(|(listed, trace)| self.run(step, *listed, trace)).collect()
    }

    fn run(&self, step: usize, listed: Listed, trace: &Trace) -> Run<'_> {
        let (trace, is_original) = (trace.ending_in(step as Id), listed.is_original);
        let (basis, source) = if is_original { trace.original } else { trace.other };
        Run {
            setup: self.search.machine.setup(listed),
            in_original: is_original,
            in_other: !is_original,
            is_picked: listed.key.launch == PICKED,
            is_on_first_model: listed.is_on_first_model,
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

/// One run for two with the same settings.
fn merged<'a>(first: Run<'a>, later: Run<'a>) -> Run<'a> {
    let task = |run: &Run<'_>| {
        (run.beginning, run.first_session, run.has_picked_pin, run.is_unprompted, run.quirk)
    };
    // Of equally ordinary ways, one through a restore tells the most.
    let tells_more = later.basis == Basis::Restore
        && first.basis != Basis::Restore
        && task(&later) == task(&first);
    Run {
        setup: if later.in_original { later.setup } else { first.setup },
        in_original: first.in_original || later.in_original,
        in_other: first.in_other || later.in_other,
        is_on_first_model: first.is_on_first_model && later.is_on_first_model,
        ..if tells_more { later } else { first }
    }
}
