//! Searches one workflow, and reads the record as what each step may run with.
//!
//! [`Runs::new`] runs the whole search, and lists for each step the entries that leave a task there in its followed
//! session. A question about a step then picks some of those entries. Entries with the same settings in the same kind
//! of session make one [`Run`], which is told by the commonest way there.

use std::sync::OnceLock;

use foldhash::HashSet;
use indexmap::IndexMap;
use kandev_acp_model::Configuration;
use kandev_rules::Via;

use super::columns::{Launch, Runner};
use super::pool::Id;
use super::search::{Entry, Search};
use super::task::RuleFate;
use super::{
    Assumptions, Basis, Host, Moves, NamedStep, Quirk, RuleReach, Run, RunCause, Setup, TooLarge,
};
use crate::Analysis;

/// What each step of a workflow may run with, after its own rule, for the tasks that the [`Assumptions`] cover.
///
/// ```
/// # use kandev_acp_model::Catalogue;
/// # use kandev_pathflow::{Analysis, Assumptions, RunCause, Runs};
/// let document: kandev_rules::Document = "
/// - {name: Plan, position: 0, agent_profile: {agent_name: Claude, model: opus}}
/// - {name: Implement, position: 1}
/// ".parse()?;
/// let analysis = Analysis::new(&document.workflows()[0], Catalogue::builtin());
/// let runs = Runs::new(&analysis, &Assumptions::default())?;
///
/// let [usual, other] = &runs.at(1)[..] else { panic!() };
/// assert_eq!((usual.setup.model, usual.cause), (Some("opus"), RunCause::StartTask));
/// assert!(other.is_picked);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Runs<'a> {
    pub(super) search: Search<'a, 1>,
    host: Host,
    /// By step, the numbers of the entries after which it is in the followed session.
    entries_by_step: Vec<Vec<u32>>,
    reach: OnceLock<RuleReach>,
}

impl<'a> Runs<'a> {
    /// Works the answer out for all steps.
    pub fn new(analysis: &'a Analysis<'a>, assumptions: &Assumptions) -> Result<Self, TooLarge> {
        let mut others = Vec::new();
        if assumptions.moves == Moves::Any
            && let Some(workspace) = &analysis.workspace
        {
            others.extend(workspace.steps_outside(analysis.workflow).cloned());
        }
        let mut search = Search::new([analysis], &[], &others, assumptions)?;
        let watched = Vec::from_iter(search.machine.columns.launches.ids().map(|launch| [launch]));
        search.explore(&watched, assumptions.host, RunCause::OtherWorkflow)?;

        let mut entries_by_step = vec![Vec::new(); analysis.graph.steps()];
        for (number, entry) in (0..).zip(&search.entries) {
            // The columns of other workflows lie beyond `entries_by_step`.
            if entry.effects[0].is_in_followed
                && let Some(column) = search.node(entry).stop[0]
                && let Some(entries) = entries_by_step.get_mut(usize::from(column))
            {
                entries.push(number);
            }
        }
        Ok(Self { search, host: assumptions.host, entries_by_step, reach: OnceLock::new() })
    }

    /// The analysis that it rests on.
    #[doc(hidden)]
    pub fn analysis(&self) -> &'a Analysis<'a> {
        self.search.ways.versions[0]
    }

    /// Where rules run.
    #[doc(hidden)]
    pub fn reach(&self) -> &RuleReach {
        self.reach.get_or_init(|| RuleReach::new(self))
    }

    /// The entries after which a step is in the followed session, each with its number.
    pub(super) fn entries(&self, step: usize) -> impl Iterator<Item = (u32, &Entry<1>)> {
        let numbers = self.entries_by_step.get(step).into_iter().flatten();
        numbers.map(|&number| (number, &self.search.entries[number as usize]))
    }

    /// What a step may run with, the commonest first.
    ///
    /// A run without a family stands for every agent that no other run of the same profile names.
    pub fn at(&self, step: usize) -> Vec<Run<'_>> {
        let ways = self.each_way(step);
        let changed_agents = HashSet::from_iter(
            ways.iter()
                .filter(|run| !run.rule_values.is_empty())
                .map(|run| (run.setup.profile_id, run.setup.family)),
        );
        let unknown_profiles = self.profiles_of_unknown_agents();

        let mut runs = IndexMap::<_, Run<'_>, foldhash::fast::RandomState>::default();
        for mut run in ways {
            // For an unknown agent, the search tries each family that has rules. A family that no rule has changed by
            // this step is like any other, so it isn't named.
            let Setup { profile_id, family, .. } = run.setup;
            if unknown_profiles.contains(&(run.is_picked, profile_id))
                && !changed_agents.contains(&(profile_id, family))
            {
                run.setup.family = None;
            }
            let Some(earlier) = runs.get_mut(&(run.setup, run.is_picked)) else {
                runs.insert((run.setup, run.is_picked), run);
                continue;
            };
            // Of equally common ways, one through a restore tells the most.
            if run.basis == Basis::Restore
                && earlier.basis != Basis::Restore
                && run.path == earlier.path
                && run.cause == earlier.cause
            {
                earlier.basis = run.basis;
                earlier.source = run.source;
            }
            earlier.in_original |= run.in_original;
            earlier.in_other |= run.in_other;
            earlier.is_on_first_model &= run.is_on_first_model;
            earlier.is_only_on_kandev &= run.is_only_on_kandev;
            earlier.is_only_on_engine &= run.is_only_on_engine;
        }
        runs.into_values().collect()
    }

    /// The profiles whose agent may be any: for each, whether a person picks it, and its id.
    fn profiles_of_unknown_agents(&self) -> Vec<(bool, Option<&str>)> {
        let machine = &self.search.machine;
        let mut profiles = Vec::new();
        for id in machine.columns.launches.ids() {
            let launch = &machine.columns.launches[id];
            if launch.family.is_none() {
                profiles.push((launch.profile.is_none(), machine.profile_id(launch)));
            }
        }
        profiles
    }

    /// As [`Self::at`], but with each agent that has rules by name, and with a run of its own for each kind of session.
    #[doc(hidden)]
    pub fn each_way(&self, step: usize) -> Vec<Run<'_>> {
        self.runs_of(
            self.entries(step)
                .filter(|(_, entry)| entry.effects[0].is_listed)
                .map(|(number, _)| number),
        )
    }

    /// What a step's restore may leave on Kandev in place of the original settings.
    #[doc(hidden)]
    pub fn missed_restores(&self, step: usize) -> Vec<Run<'_>> {
        let missed = self.entries(step).filter(|(_, entry)| {
            entry.effects[0].rule == RuleFate::Missed && entry.effects[0].is_listed
        });
        self.runs_of(missed.map(|(number, _)| number))
    }

    /// What the original session may have as a step resets its context, which is before the step's rule. Each path ends in
    /// that step.
    #[doc(hidden)]
    pub fn before_reset(&self, step: usize) -> Vec<Run<'_>> {
        let resets = self.entries(step).filter(|(_, entry)| {
            entry.effects[0].resets_context && !entry.effects[0].is_session_new
        });
        let mut runs = self.runs_of(resets.filter_map(|(_, entry)| entry.previous));
        runs.retain(|run| run.in_original);
        for run in &mut runs {
            run.path.push(self.search.machine.columns.all[step].named);
        }
        runs
    }

    /// The commonest way by which a task enters a step without an empty conversation.
    #[doc(hidden)]
    pub fn path_without_reset(&self, step: usize) -> Option<Vec<NamedStep<'_>>> {
        let (number, _) = self.entries(step).find(|(_, entry)| {
            let [effect] = entry.effects;
            effect.via.is_some() && !effect.is_session_new && !effect.resets_context
        })?;
        Some(self.search.run(number)?.path)
    }

    /// Whether an arrival that runs the step's `on_enter` may change the task's session.
    #[doc(hidden)]
    pub fn may_switch_into(&self, step: usize) -> bool {
        self.entries(step).any(|(_, entry)| {
            entry.effects[0].has_switched && entry.effects[0].via == Some(Via::Move)
        })
    }

    /// Makes one run for each different result of these entries, the commonest first.
    fn runs_of(&self, entries: impl Iterator<Item = u32>) -> Vec<Run<'_>> {
        let commonest = self.commonest_entries(entries);
        let mut runs = Vec::new();
        for (&(settings, _), entries) in &commonest {
            let Some(number) = entries.on_kandev.or(entries.on_engine) else { continue };
            let Some(mut run) = self.search.run(number) else { continue };
            self.compare_hosts(&mut run, settings, &commonest);
            let is_of_engine = entries.on_kandev.is_none();
            runs.push((is_of_engine, run));
        }
        runs.sort_by_key(|(is_of_engine, run)| (*is_of_engine, run.cause));
        runs.into_iter().map(|(_, run)| run).collect()
    }

    /// Groups entries by their result, and keeps the commonest of each group on each host.
    fn commonest_entries(&self, entries: impl Iterator<Item = u32>) -> EntriesByResult {
        let rank = |number: u32| {
            let entry = &self.search.entries[number as usize];
            (entry.cause, entry.depth)
        };
        let mut by_result = EntriesByResult::default();
        for number in entries {
            let [task] = self.search.node(&self.search.entries[number as usize]).tasks;
            let Some(started) = task.started() else { continue };
            let Some(followed) = started.followed else { continue };
            let settings =
                Settings { launch: task.watched, values: followed.values, mode: followed.mode };
            let session = SessionKind {
                is_original: followed.is_original,
                starts_alike: started.starts_alike,
            };
            let commonest = by_result.entry((settings, session)).or_default();
            let known = match task.runner {
                Runner::Kandev => commonest.on_kandev.get_or_insert(number),
                Runner::Engine => commonest.on_engine.get_or_insert(number),
            };
            if rank(number) < rank(*known) {
                *known = number;
            }
        }
        by_result
    }

    /// Notes in a run whether only one host has its settings. Its quirk stays only if the engine doesn't get to the
    /// same settings as commonly.
    fn compare_hosts(&self, run: &mut Run<'_>, settings: Settings, commonest: &EntriesByResult) {
        // Which kind of session has the settings makes no difference between the hosts.
        let alike = SessionKind::ALL.map(|session| commonest.get(&(settings, session)));
        let cause_on_engine = alike
            .iter()
            .flatten()
            .filter_map(|entries| entries.on_engine)
            .map(|number| self.search.entries[number as usize].cause)
            .min();
        run.is_only_on_kandev = cause_on_engine.is_none();
        run.is_only_on_engine = self.host == Host::Both
            && alike.iter().flatten().all(|entries| entries.on_kandev.is_none());
        if cause_on_engine.is_some_and(|cause| cause <= run.cause) {
            run.quirk = None;
        } else if run.is_only_on_kandev {
            // `LastUsed` is the only quirk that no single action shows.
            run.quirk.get_or_insert(Quirk::LastUsed);
        }
    }
}

/// What a followed session runs with.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Settings {
    launch: Id<Launch>,
    values: Id<Configuration>,
    mode: Option<Id<String>>,
}

/// What else sets two runs apart, where their settings are the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SessionKind {
    is_original: bool,
    starts_alike: bool,
}

impl SessionKind {
    const ALL: [Self; 4] = [
        Self { is_original: true, starts_alike: true },
        Self { is_original: true, starts_alike: false },
        Self { is_original: false, starts_alike: true },
        Self { is_original: false, starts_alike: false },
    ];
}

/// The number of the commonest entry with some result, on each host.
#[derive(Default)]
struct CommonestEntries {
    on_kandev: Option<u32>,
    on_engine: Option<u32>,
}

type EntriesByResult =
    IndexMap<(Settings, SessionKind), CommonestEntries, foldhash::fast::RandomState>;
