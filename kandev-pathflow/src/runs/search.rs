//! Tries every action on every task that can be reached: the commonest causes first, and within one the shortest ways.

use foldhash::HashMap;
use indexmap::IndexMap;
use kandev_rules::Via;

use super::columns::{Column, Columns, Launch, Runner};
use super::machine::Machine;
use super::pool::Id;
use super::task::{Action, Creation, Effect, Outcome, Progress, Task};
use super::ways::{Exit, Stop, Ways};
use super::workspace::PlacedStep;
use super::{Assumptions, Host, Moves, RunCause};
use crate::Analysis;

const MOST_STEPS: usize = 500;
const MOST_OTHER_STEPS: usize = 2_000;
const MOST_BYTES: usize = 128 << 20;

/// Why the tasks of a workflow are not followed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TooLarge {
    /// The workflow has this many steps.
    #[error("it has {0} steps, and at most {MOST_STEPS} are followed")]
    Steps(usize),
    /// The workflows that its cards can come from have too many.
    #[error("the workflows beside it have more than {MOST_OTHER_STEPS} different steps")]
    OtherSteps,
    /// Its settings combine in so many ways that following them would take more than 128 MiB.
    #[error("its models, options, modes and sessions combine in too many ways")]
    Combinations,
}

/// A task in each version, and where it is. It is in no column while its card is being dragged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Node<const N: usize> {
    pub(super) at: Stop<N>,
    pub(super) tasks: [Task; N],
}

/// One action that has led to a node.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry<const N: usize> {
    /// The number of the entry that led to where this one starts; `None` if this one creates the task.
    pub(super) previous: Option<u32>,
    pub(super) node: u32,
    /// How many entries lead to this one.
    pub(super) depth: u16,
    pub(super) cause: RunCause,
    pub(super) effects: [Effect; N],
}

/// Where a card was first picked up. It is dropped there only once it has been picked up in another step too.
#[derive(Debug, Clone, Copy)]
struct FirstLift<const N: usize> {
    from: Stop<N>,
    is_only: bool,
}

#[derive(Debug)]
pub(super) struct Search<'a, const N: usize> {
    pub(super) machine: Machine<'a>,
    pub(super) ways: Ways<'a, N>,
    /// Each with the number of the entry by which it is reached soonest.
    pub(super) nodes: IndexMap<Node<N>, u32, foldhash::fast::RandomState>,
    /// In the order made.
    pub(super) entries: Vec<Entry<N>>,
    /// The cause whose turn it is.
    cause: RunCause,
    /// For each launch, the steps of other workflows that are worth trying.
    outside: HashMap<Id<Launch>, Vec<Stop<N>>>,
    /// By the number of a dragged card's node.
    first_lifts: HashMap<u32, FirstLift<N>>,
    outcomes: [Vec<Outcome>; N],
}

impl<'a, const N: usize> Search<'a, N> {
    /// A search that has found nothing yet. See [`Ways::new`] for `same`.
    pub(super) fn new(
        versions: [&'a Analysis<'a>; N],
        same: &[[usize; N]],
        others: &[PlacedStep<'a>],
        assumptions: &Assumptions,
    ) -> Result<Self, TooLarge> {
        if let Some(steps) =
            versions.iter().map(|analysis| analysis.graph.steps()).find(|&steps| steps > MOST_STEPS)
        {
            return Err(TooLarge::Steps(steps));
        }
        if others.len() > MOST_OTHER_STEPS {
            return Err(TooLarge::OtherSteps);
        }
        let columns = Columns::new(&versions, others, assumptions);
        Ok(Self {
            ways: Ways::new(versions, same, others, assumptions.moves),
            machine: Machine::new(columns),
            nodes: IndexMap::default(),
            entries: Vec::new(),
            cause: RunCause::StartTask,
            outside: HashMap::default(),
            first_lifts: HashMap::default(),
            outcomes: std::array::from_fn(|_| Vec::new()),
        })
    }

    /// Follows the sessions of these launches, through every cause up to `rarest`.
    pub(super) fn explore(
        &mut self,
        watched: &[[Id<Launch>; N]],
        host: Host,
        rarest: RunCause,
    ) -> Result<(), TooLarge> {
        let mut exits = Vec::new();
        for cause in RunCause::SEARCHED.into_iter().filter(|&cause| cause <= rarest) {
            self.cause = cause;
            let known = self.nodes.len();
            let mut creations = self.ways.creations(cause);
            for &runner in host.runners() {
                for &launches in watched {
                    if cause == RunCause::OtherWorkflow {
                        creations = self.creations_outside(launches[0]);
                    }
                    self.create(runner, launches, &creations);
                    self.check_size()?;
                }
            }
            // The nodes of earlier causes get only the actions that this one adds.
            let mut number = 0;
            while number < self.nodes.len() {
                let commonest = if number < known { cause } else { RunCause::StartTask };
                self.expand(number, commonest, &mut exits);
                self.check_size()?;
                number += 1;
            }
        }
        Ok(())
    }

    fn check_size(&self) -> Result<(), TooLarge> {
        let nodes = self.nodes.len() * (size_of::<Node<N>>() + 32);
        let bytes = self.machine.bytes + nodes + self.entries.len() * size_of::<Entry<N>>();
        if bytes > MOST_BYTES { Err(TooLarge::Combinations) } else { Ok(()) }
    }

    /// The ways to create a task in another workflow.
    fn creations_outside(&mut self, launch: Id<Launch>) -> Vec<(Creation, Stop<N>)> {
        let columns = &self.machine.columns;
        let stops = self
            .outside
            .entry(launch)
            .or_insert_with(|| self.ways.outside_for(columns, &columns.launches[launch]));
        let creations =
            [Creation::Started, Creation::Prepared, Creation::WithoutSession, Creation::ByAgent];
        creations
            .into_iter()
            .flat_map(|creation| stops.iter().map(move |&stop| (creation, stop)))
            .collect()
    }

    /// Creates the tasks that the present cause adds.
    fn create(
        &mut self,
        runner: Runner,
        watched: [Id<Launch>; N],
        creations: &[(Creation, Stop<N>)],
    ) {
        // Picking any other profile that a step names is, for this one's sessions, like picking one that none does.
        // Two versions are compared without such picks, which mean nothing in a version that lacks the step.
        let launch = self.machine.columns.launches[watched[0]];
        let is_pickable = launch.is_pickable && !(launch.is_terminal && runner == Runner::Engine);
        let pick = launch.profile.filter(|_| N == 1 && is_pickable);
        let planned = |creation, pick| {
            let progress = Progress::Planned { creation, pick };
            Node { at: [None; N], tasks: watched.map(|watched| Task { runner, watched, progress }) }
        };
        for &(creation, stop) in creations {
            if self.cause != RunCause::PickedProfile {
                self.enter(None, planned(creation, None), stop, Via::Move);
            }
            let may_pick =
                self.column(stop[0]).is_some_and(|column| column.routing(runner).default.is_none());
            if may_pick && pick.is_some() && self.cause >= RunCause::PickedProfile {
                self.enter(None, planned(creation, pick), stop, Via::Move);
            }
        }
        if self.cause == RunCause::OtherProfile && self.ways.moves == Moves::Any {
            let known = self.entries.len();
            for pick in [None, pick.filter(|_| !launch.is_terminal)] {
                self.apply(
                    None,
                    planned(Creation::Started, pick),
                    [None; N],
                    [Some(Action::RunElsewhere); N],
                );
            }
            for entry in known..self.entries.len() {
                self.drop_where_first_lifted(entry as u32);
            }
        }
    }

    /// Tries the actions that belong to the causes from `commonest` to the present one.
    fn expand(&mut self, number: usize, commonest: RunCause, exits: &mut Vec<Exit<N>>) {
        let causes = commonest..=self.cause;
        let Some((&node, &entry)) = self.nodes.get_index(number) else { return };
        let may_drag = self.ways.moves == Moves::Any;
        let drags = may_drag && causes.contains(&RunCause::Drag);
        if node.at == [None; N] {
            let left = self.first_lifts.get(&(number as u32)).map(|first| first.from);
            let inside = if drags { &self.ways.shared[..] } else { &[] };
            let outside = self.outside.get(&node.tasks[0].watched).map_or(&[][..], Vec::as_slice);
            for stop in [inside, outside].concat() {
                if Some(stop) != left {
                    self.enter(Some(entry), node, stop, Via::Move);
                }
            }
            return;
        }
        let adds_moves =
            [RunCause::StartTask, RunCause::BoardMove, RunCause::NotStarted, RunCause::Drag]
                .iter()
                .any(|cause| causes.contains(cause));
        let is_crowded = |task: &Task| {
            task.started()
                .is_some_and(|started| self.machine.sessions[started.sessions].is_crowded())
        };
        if !adds_moves
            || may_drag && self.cause > RunCause::StartTask && node.tasks.iter().any(is_crowded)
        {
            return;
        }

        // To leave a step that has work with no session is to skip it, as only a drag does.
        let is_idle =
            |&column: &Option<u16>| self.column(column).is_none_or(|column| column.is_idle);
        let skips_work =
            node.tasks.iter().any(|task| task.is_waiting()) && !node.at.iter().any(is_idle);
        self.ways.exits(node.at, exits);
        for Exit { to, via, cause } in exits.drain(..) {
            let is_due = if skips_work { drags } else { causes.contains(&cause) };
            if is_due {
                self.enter(Some(entry), node, to, via);
                if via == Via::TurnStart && node.tasks[0].runner == Runner::Kandev {
                    let actions = to.map(|column| {
                        column.map(|column| Action::MoveWhileAnswering { column: column.into() })
                    });
                    self.apply(Some(entry), node, to, actions);
                }
            }
        }
        if causes.contains(&RunCause::NotStarted)
            && node.tasks.iter().any(|task| task.may_be_started())
        {
            let actions =
                node.at.map(|column| column.map(|column| Action::Start { column: column.into() }));
            self.apply(Some(entry), node, node.at, actions);
        }
        // Within one workflow, this gives the same as creating the task in the step.
        if self.cause == RunCause::OtherWorkflow && node.tasks[0].runner == Runner::Kandev {
            let actions = node
                .at
                .map(|column| column.map(|column| Action::OpenPage { column: column.into() }));
            self.apply(Some(entry), node, node.at, actions);
        }
        if drags && self.ways.is_one_step(node.at) {
            self.lift(node, entry);
        }
    }

    /// Picks a card up. Where it can be dropped doesn't depend on where it was, so many steps share one such node.
    fn lift(&mut self, node: Node<N>, entry: u32) {
        let (lifted, lift_entry, known) =
            (Node { at: [None; N], ..node }, self.entries.len() as u32, self.nodes.len());
        let number = self.record(Some(entry), lifted, [Effect::default(); N]);
        if number as usize == known {
            self.first_lifts.insert(number, FirstLift { from: node.at, is_only: true });
        } else {
            self.drop_where_first_lifted(lift_entry);
        }
    }

    /// This entry leads to a dragged card by a second way, so the card can enter the step that it first came from too.
    fn drop_where_first_lifted(&mut self, entry: u32) {
        let Entry { node: number, .. } = self.entries[entry as usize];
        if let Some(first) = self.first_lifts.get_mut(&number).filter(|first| first.is_only) {
            first.is_only = false;
            let (lifted, left_out) = (self.nodes.keys()[number as usize], first.from);
            self.enter(Some(entry), lifted, left_out, Via::Move);
        }
    }

    fn enter(&mut self, previous: Option<u32>, node: Node<N>, to: Stop<N>, via: Via) {
        self.apply(
            previous,
            node,
            to,
            to.map(|column| column.map(|column| Action::Move { column: column.into(), via })),
        );
    }

    /// Applies each version's action, and records every combination of their outcomes.
    fn apply(
        &mut self,
        previous: Option<u32>,
        node: Node<N>,
        to: Stop<N>,
        actions: [Option<Action>; N],
    ) {
        for (side, outcomes) in self.outcomes.iter_mut().enumerate() {
            outcomes.clear();
            match actions[side] {
                Some(action) => self.machine.act(node.tasks[side], action, outcomes),
                None => outcomes.push((node.tasks[side], Effect::default())),
            }
        }
        let at = std::array::from_fn(|side| to[side].or(node.at[side]));
        for mut combination in 0..self.outcomes.iter().map(Vec::len).product() {
            let chosen = self.outcomes.each_ref().map(|outcomes| {
                let outcome = outcomes[combination % outcomes.len()];
                combination /= outcomes.len();
                outcome
            });
            self.record(
                previous,
                Node { at, tasks: chosen.map(|(task, _)| task) },
                chosen.map(|(_, effect)| effect),
            );
        }
    }

    fn record(&mut self, previous: Option<u32>, node: Node<N>, effects: [Effect; N]) -> u32 {
        let depth =
            previous.map_or(0, |previous| self.entries[previous as usize].depth.saturating_add(1));
        let (slot, entry) = (self.nodes.entry(node), self.entries.len() as u32);
        let number = slot.index() as u32;
        let soonest = slot.or_insert(entry);
        self.entries.push(Entry { previous, node: number, depth, cause: self.cause, effects });
        // A configured move may be a shortcut. Rarer causes are none: a way has as few of those as it can.
        if depth < self.entries[*soonest as usize].depth && self.cause <= RunCause::BoardMove {
            *soonest = entry;
        }
        number
    }

    pub(super) fn column(&self, column: Option<u16>) -> Option<&Column<'a>> {
        column.map(|column| &self.machine.columns.all[usize::from(column)])
    }

    /// The node that an entry leads to.
    pub(super) fn node(&self, entry: &Entry<N>) -> Node<N> {
        self.nodes.keys()[entry.node as usize]
    }

    pub(super) fn previous(&self, entry: &Entry<N>) -> Option<&Entry<N>> {
        entry.previous.map(|number| &self.entries[number as usize])
    }

    /// The entries that lead to the one with this number, from the task's creation on, and that one.
    pub(super) fn way(&self, last: u32) -> Vec<&Entry<N>> {
        let mut way =
            Vec::from_iter(std::iter::successors(Some(&self.entries[last as usize]), |entry| {
                self.previous(entry)
            }));
        way.reverse();
        way
    }

    /// The columns along a way in one version.
    pub(super) fn columns_along<'e>(
        &self,
        way: impl IntoIterator<Item = &'e Entry<N>>,
        side: usize,
    ) -> Vec<&Column<'a>> {
        let mut columns = Vec::from_iter(
            way.into_iter().filter_map(|entry| self.column(self.node(entry).at[side])),
        );
        columns.dedup_by(|a, b| std::ptr::eq(*a, *b));
        columns
    }
}
