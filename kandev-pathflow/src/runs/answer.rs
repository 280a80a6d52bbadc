//! A search of one workflow, as what each step may run with.

use std::sync::OnceLock;

use foldhash::HashSet;
use indexmap::IndexMap;
use kandev_rules::Via;

use super::columns::Runner;
use super::search::{Entry, Search};
use super::task::RuleFate;
use super::{
    Assumptions, Basis, Host, Moves, NamedStep, Quirk, RuleReach, Run, RunCause, TooLarge,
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
        let workspace = analysis.workspace.as_ref().filter(|_| assumptions.moves == Moves::Any);
        let others = Vec::from_iter(
            workspace
                .into_iter()
                .flat_map(|workspace| workspace.steps_outside(analysis.workflow))
                .cloned(),
        );
        let mut search = Search::new([analysis], &[], &others, assumptions)?;
        let watched = Vec::from_iter(search.machine.columns.launches.ids().map(|launch| [launch]));
        search.explore(&watched, assumptions.host, RunCause::OtherWorkflow)?;

        let mut entries_by_step = vec![Vec::new(); analysis.graph.steps()];
        for (number, entry) in
            (0..).zip(&search.entries).filter(|(_, entry)| entry.effects[0].is_in_followed)
        {
            if let Some(entries) = search.node(entry).at[0]
                .and_then(|column| entries_by_step.get_mut(usize::from(column)))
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
        let launches = &self.search.machine.columns.launches;
        let unknown_profiles =
            launches.ids().map(|launch| launches[launch]).filter(|launch| launch.family.is_none());
        let unknown_profiles = Vec::from_iter(
            unknown_profiles
                .map(|launch| (launch.profile.is_none(), self.search.machine.profile_id(&launch))),
        );

        let mut runs = IndexMap::<_, Run<'_>, foldhash::fast::RandomState>::default();
        for mut run in ways {
            // The search tries each agent that has rules. One that no rule has changed here is as any other.
            let agent = (run.setup.profile_id, run.setup.family);
            if unknown_profiles.contains(&(run.is_picked, agent.0))
                && !changed_agents.contains(&agent)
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
                (earlier.basis, earlier.source) = (run.basis, run.source);
            }
            earlier.in_original |= run.in_original;
            earlier.in_other |= run.in_other;
            earlier.is_on_first_model &= run.is_on_first_model;
            earlier.is_only_on_kandev &= run.is_only_on_kandev;
            earlier.is_only_on_engine &= run.is_only_on_engine;
        }
        runs.into_values().collect()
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
        runs.iter_mut().for_each(|run| run.path.push(self.search.machine.columns.all[step].named));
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

    /// One run for each different result of these entries, the commonest first.
    fn runs_of(&self, entries: impl Iterator<Item = u32>) -> Vec<Run<'_>> {
        let mut firsts = IndexMap::<_, FirstEntries, foldhash::fast::RandomState>::default();
        for number in entries {
            let [task] = self.search.node(&self.search.entries[number as usize]).tasks;
            let (Some(started), Some(followed)) = (task.started(), task.followed()) else {
                continue;
            };
            let (settings, session) = (
                (task.watched, followed.values, followed.mode),
                (followed.is_original, started.starts_alike),
            );
            let first = firsts.entry((settings, session)).or_default();
            let known = match task.runner {
                Runner::Kandev => first.on_kandev.get_or_insert(number),
                Runner::Engine => first.on_engine.get_or_insert(number),
            };
            let rank = |number: u32| {
                let entry = &self.search.entries[number as usize];
                (entry.cause, entry.depth)
            };
            if rank(number) < rank(*known) {
                *known = number;
            }
        }
        let cause = |number: u32| self.search.entries[number as usize].cause;
        let mut runs = Vec::new();
        for (&(settings, _), first) in &firsts {
            let Some(mut run) =
                first.on_kandev.or(first.on_engine).and_then(|number| self.search.run(number))
            else {
                continue;
            };
            // Which session has the settings makes no difference between the hosts.
            let sessions = [(true, true), (true, false), (false, true), (false, false)];
            let alike = sessions.map(|session| firsts.get(&(settings, session)));
            let on_engine =
                alike.iter().flatten().filter_map(|first| first.on_engine).map(cause).min();
            run.is_only_on_kandev = on_engine.is_none();
            run.is_only_on_engine = self.host == Host::Both
                && alike.iter().flatten().all(|first| first.on_kandev.is_none());
            if on_engine.is_some_and(|cause| cause <= run.cause) {
                run.quirk = None;
            } else if run.is_only_on_kandev {
                // That is the only difference between the hosts that no single action shows.
                run.quirk.get_or_insert(Quirk::LastUsed);
            }
            runs.push((first.on_kandev.is_none(), run));
        }
        runs.sort_by_key(|(is_of_engine, run)| (*is_of_engine, run.cause));
        runs.into_iter().map(|(_, run)| run).collect()
    }
}

/// The number of the commonest entry with some result, on each host.
#[derive(Default)]
struct FirstEntries {
    on_kandev: Option<u32>,
    on_engine: Option<u32>,
}
