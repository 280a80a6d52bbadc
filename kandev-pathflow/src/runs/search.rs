//! Tries every action on every task that can be reached, and records what happens.
//!
//! A *node* is a task at a stop. An *entry* records one action: the node that it leads to, its effects, and the entry
//! before it. Many entries can lead to one node, but each action is tried on a node only once. Nodes and entries are
//! known by their *numbers*, which are their indices in [`Search::nodes`] and [`Search::entries`].
//!
//! The search makes one breadth-first round for each [`RunCause`], the commonest first. A round creates the tasks that its
//! cause adds, and tries the cause's new actions on the nodes of earlier rounds. So each node is first reached by its
//! commonest cause.
//!
//! A drag can lead from any step to any other, which would take an entry for each pair of steps. So a drag is split in
//! two: the card is *lifted* to a node that is in no column, and *dropped* from there into each step.

use foldhash::HashMap;
use kandev_rules::Via;

use super::columns::{Column, Columns, Launch, Runner};
use super::machine::Machine;
use super::nodes::{Node, Nodes};
use super::pool::Id;
use super::task::{Action, Creation, Effect, Outcome, Progress, Task};
use super::ways::{Exit, Layout, Stop};
use super::workspace::PlacedStep;
use super::{Assumptions, Host, Moves, RunCause};
use crate::Analysis;

const MOST_STEPS: usize = 500;
const MOST_OTHER_STEPS: usize = 2_000;
const MOST_BYTES: usize = 128 << 20;

/// The causes that add something to do with a task that is in a step. The others add new tasks, or steps to drop into.
const CAUSES_WITH_MOVES: [RunCause; 4] =
    [RunCause::StartTask, RunCause::BoardMove, RunCause::NotStarted, RunCause::Drag];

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
    /// The workflow's settings combine in so many ways that following them would take more than 128 MiB.
    #[error("its models, options, modes and sessions combine in too many ways")]
    Combinations,
}

/// An action that has led to a node.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry<const N: usize> {
    /// The number of the entry that led to where this one starts; `None` if this one creates the task.
    pub(super) previous: Option<u32>,
    /// The number of the node that this entry leads to.
    pub(super) node: u32,
    /// How many entries lead to this one.
    pub(super) depth: u16,
    pub(super) cause: RunCause,
    pub(super) effects: [Effect; N],
}

/// Where a card was first lifted. A card can't be dropped where it came from, so that step is left out until a second
/// way leads to the same lifted card.
#[derive(Debug, Clone, Copy)]
struct FirstLift<const N: usize> {
    from: Stop<N>,
    /// True until a second way is found.
    is_only: bool,
}

/// A search over `N` versions of a workflow, and its record.
#[derive(Debug)]
pub(super) struct Search<'a, const N: usize> {
    pub(super) machine: Machine<'a>,
    pub(super) ways: Layout<'a, N>,
    pub(super) nodes: Nodes<N>,
    /// By node, the number of the entry that reaches it soonest.
    soonest: Vec<u32>,
    /// Every action that had an outcome, in the order tried.
    pub(super) entries: Vec<Entry<N>>,
    /// The cause of the present round.
    cause: RunCause,
    /// For each launch, the steps of other workflows that are worth trying.
    outside: HashMap<Id<Launch>, Vec<Stop<N>>>,
    /// By the number of a lifted card's node.
    first_lifts: HashMap<u32, FirstLift<N>>,
    /// Buffers for [`Self::apply`], kept so that an action allocates nothing.
    outcomes: [Vec<Outcome>; N],
}

impl<'a, const N: usize> Search<'a, N> {
    /// A search that has found nothing yet. See [`Layout::new`] for `same`.
    pub(super) fn new(
        versions: [&'a Analysis<'a>; N],
        same: &[[usize; N]],
        others: &[PlacedStep<'a>],
        assumptions: &Assumptions,
    ) -> Result<Self, TooLarge> {
        for analysis in versions {
            let steps = analysis.graph.steps();
            if steps > MOST_STEPS {
                return Err(TooLarge::Steps(steps));
            }
        }
        if others.len() > MOST_OTHER_STEPS {
            return Err(TooLarge::OtherSteps);
        }
        let columns = Columns::new(&versions, others, assumptions);
        Ok(Self {
            ways: Layout::new(versions, same, others, assumptions.moves),
            machine: Machine::new(columns),
            nodes: Nodes::default(),
            soonest: Vec::new(),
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
            let earlier_nodes = self.nodes.len();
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
                let commonest = if number < earlier_nodes { cause } else { RunCause::StartTask };
                self.expand(number, commonest, &mut exits);
                self.check_size()?;
                number += 1;
            }
        }
        Ok(())
    }

    fn check_size(&self) -> Result<(), TooLarge> {
        let entries = self.entries.len() * size_of::<Entry<N>>();
        let bytes = self.machine.bytes + self.nodes.bytes() + entries;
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
        // Only the watched profile is tried as a pick. For its sessions, a pick of any other profile that a step names
        // is like a pick of one that no step names. Two versions are compared without picks, since a pick means nothing
        // in a version that lacks the step.
        let launch = self.machine.columns.launches[watched[0]];
        let is_terminal_on_engine = launch.is_terminal && runner == Runner::Engine;
        let is_pickable = N == 1 && launch.is_pickable && !is_terminal_on_engine;
        let pick = if is_pickable { launch.profile } else { None };
        let planned = |creation, pick| {
            let progress = Progress::Planned { creation, pick };
            Node {
                stop: [None; N],
                tasks: watched.map(|watched| Task { runner, watched, progress }),
            }
        };
        for &(creation, stop) in creations {
            if self.cause != RunCause::PickedProfile {
                self.enter(None, planned(creation, None), stop, Via::Move);
            }
            // A workflow's default profile takes the place of a pick.
            let may_pick =
                self.column(stop[0]).is_some_and(|column| column.routing(runner).default.is_none());
            if may_pick && pick.is_some() && self.cause >= RunCause::PickedProfile {
                self.enter(None, planned(creation, pick), stop, Via::Move);
            }
        }
        if self.cause == RunCause::OtherProfile && self.ways.moves == Moves::Any {
            // A task that has run elsewhere comes to the board as a lifted card.
            let first_new = self.entries.len();
            let pick_elsewhere = if launch.is_terminal { None } else { pick };
            for pick in [None, pick_elsewhere] {
                let node = planned(Creation::Started, pick);
                self.apply(None, node, [None; N], [Some(Action::RunElsewhere); N]);
            }
            for entry in first_new..self.entries.len() {
                self.drop_where_first_lifted(entry as u32);
            }
        }
    }

    /// Tries on one node the actions that belong to the causes from `commonest` to the present one.
    /// `exits` is an empty buffer.
    fn expand(&mut self, number: usize, commonest: RunCause, exits: &mut Vec<Exit<N>>) {
        let causes = commonest..=self.cause;
        let node = self.nodes.get(number as u32);
        let entry = self.soonest[number];
        let tries_drags = self.ways.moves == Moves::Any && causes.contains(&RunCause::Drag);
        if node.stop == [None; N] {
            self.drop_everywhere(number as u32, node, entry, tries_drags);
            return;
        }
        let adds_moves = CAUSES_WITH_MOVES.iter().any(|cause| causes.contains(cause));
        if !adds_moves || self.is_too_crowded(&node) {
            return;
        }
        let is_on_kandev = node.tasks[0].runner == Runner::Kandev;

        // A task that leaves a working step before it has a session has skipped that step, which counts as a drag.
        let is_idle =
            |&column: &Option<u16>| self.column(column).is_none_or(|column| column.is_idle);
        let skips_work =
            node.tasks.iter().any(|task| task.is_waiting()) && !node.stop.iter().any(is_idle);
        self.ways.exits(node.stop, exits);
        for Exit { to, via, cause } in exits.drain(..) {
            let is_due = if skips_work { tries_drags } else { causes.contains(&cause) };
            if !is_due {
                continue;
            }
            self.enter(Some(entry), node, to, via);
            if via == Via::TurnStart && is_on_kandev {
                let actions = actions_at(to, |column| Action::MoveWhileAnswering { column });
                self.apply(Some(entry), node, to, actions);
            }
        }
        if causes.contains(&RunCause::NotStarted)
            && node.tasks.iter().any(|task| task.may_be_started())
        {
            let actions = actions_at(node.stop, |column| Action::Start { column });
            self.apply(Some(entry), node, node.stop, actions);
        }
        // Within one workflow, opening a task's page gives the same as creating the task in that step.
        if self.cause == RunCause::OtherWorkflow && is_on_kandev {
            let actions = actions_at(node.stop, |column| Action::OpenPage { column });
            self.apply(Some(entry), node, node.stop, actions);
        }
        if tries_drags && self.ways.is_one_step(node.stop) {
            self.lift(node, entry);
        }
    }

    /// Whether a node can be left unexplored, since drags lead to the same with fewer sessions.
    /// See [`Sessions::is_crowded`](super::sessions::Sessions::is_crowded).
    fn is_too_crowded(&self, node: &Node<N>) -> bool {
        let is_crowded = |task: &Task| {
            task.started()
                .is_some_and(|started| self.machine.sessions[started.sessions].is_crowded())
        };
        self.ways.moves == Moves::Any
            && self.cause > RunCause::StartTask
            && node.tasks.iter().any(is_crowded)
    }

    /// Lifts a card. Where it can be dropped doesn't depend on where it was, so many steps share one lifted node.
    fn lift(&mut self, node: Node<N>, entry: u32) {
        let lifted = Node { stop: [None; N], ..node };
        let lift_entry = self.entries.len() as u32;
        let next_number = self.nodes.len();
        let number = self.record(Some(entry), lifted, [Effect::default(); N]);
        let is_new_node = number as usize == next_number;
        if is_new_node {
            self.first_lifts.insert(number, FirstLift { from: node.stop, is_only: true });
        } else {
            self.drop_where_first_lifted(lift_entry);
        }
    }

    /// Drops a lifted card into each step but the one where it was first lifted. The steps of other workflows count
    /// once their round has begun, and this workflow's only if `tries_drags`.
    fn drop_everywhere(&mut self, number: u32, lifted: Node<N>, entry: u32, tries_drags: bool) {
        let lifted_from = self.first_lifts.get(&number).map(|first| first.from);
        let inside = if tries_drags { &self.ways.shared[..] } else { &[] };
        let outside = self.outside.get(&lifted.tasks[0].watched).map_or(&[][..], Vec::as_slice);
        for stop in [inside, outside].concat() {
            if Some(stop) != lifted_from {
                self.enter(Some(entry), lifted, stop, Via::Move);
            }
        }
    }

    /// Makes the drop that [`Self::drop_everywhere`] leaves out, once `entry` is a second way to the lifted card.
    fn drop_where_first_lifted(&mut self, entry: u32) {
        let number = self.entries[entry as usize].node;
        if let Some(first) = self.first_lifts.get_mut(&number)
            && first.is_only
        {
            first.is_only = false;
            let stop = first.from;
            let lifted = self.nodes.get(number);
            self.enter(Some(entry), lifted, stop, Via::Move);
        }
    }

    /// Moves the task to a stop, in each version that has the step.
    fn enter(&mut self, previous: Option<u32>, node: Node<N>, to: Stop<N>, via: Via) {
        self.apply(previous, node, to, actions_at(to, |column| Action::Move { column, via }));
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
        // In a version that lacks the step, the task stays where it was.
        let stop = std::array::from_fn(|side| to[side].or(node.stop[side]));
        let combinations: usize = self.outcomes.iter().map(Vec::len).product();
        for mut combination in 0..combinations {
            // The number of a combination has one digit for each version, which says which of its outcomes is chosen.
            let chosen = self.outcomes.each_ref().map(|outcomes| {
                let outcome = outcomes[combination % outcomes.len()];
                combination /= outcomes.len();
                outcome
            });
            let tasks = chosen.map(|(task, _)| task);
            let effects = chosen.map(|(_, effect)| effect);
            self.record(previous, Node { stop, tasks }, effects);
        }
    }

    /// Adds an entry, and its node if that is new. Returns the node's number.
    fn record(&mut self, previous: Option<u32>, node: Node<N>, effects: [Effect; N]) -> u32 {
        let depth =
            previous.map_or(0, |previous| self.entries[previous as usize].depth.saturating_add(1));
        let entry = self.entries.len() as u32;
        let number = self.nodes.number(node);
        self.entries.push(Entry { previous, node: number, depth, cause: self.cause, effects });
        let Some(soonest) = self.soonest.get_mut(number as usize) else {
            self.soonest.push(entry);
            return number;
        };
        // A shorter way by a configured move replaces the known way. A shorter way by a rarer cause doesn't, so that
        // a way has as few rare actions as it can.
        if self.cause <= RunCause::BoardMove && depth < self.entries[*soonest as usize].depth {
            *soonest = entry;
        }
        number
    }

    pub(super) fn column(&self, column: Option<u16>) -> Option<&Column<'a>> {
        column.map(|column| &self.machine.columns.all[usize::from(column)])
    }

    /// The node that an entry leads to.
    pub(super) fn node(&self, entry: &Entry<N>) -> Node<N> {
        self.nodes.get(entry.node)
    }

    pub(super) fn previous(&self, entry: &Entry<N>) -> Option<&Entry<N>> {
        entry.previous.map(|number| &self.entries[number as usize])
    }

    /// The entries from the task's creation to the entry `last`, both included.
    pub(super) fn way(&self, last: u32) -> Vec<&Entry<N>> {
        let last = &self.entries[last as usize];
        let mut way =
            Vec::from_iter(std::iter::successors(Some(last), |entry| self.previous(entry)));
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
            way.into_iter().filter_map(|entry| self.column(self.node(entry).stop[side])),
        );
        columns.dedup_by(|a, b| std::ptr::eq(*a, *b));
        columns
    }
}

/// The same action for each version that has a column at this stop.
fn actions_at<const N: usize>(
    stop: Stop<N>,
    action: impl Fn(usize) -> Action,
) -> [Option<Action>; N] {
    stop.map(|column| column.map(|column| action(column.into())))
}
