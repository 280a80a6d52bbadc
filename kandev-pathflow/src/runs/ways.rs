//! Where tasks are created, and where they can go.
//!
//! The search tries each [`RunCause`] in turn, and each allows more ways to create a task and to move it. This file lists
//! those: the *creations* of a cause, the *exits* of each step (the board's moves out of it), and the steps into which a
//! card can be dropped. Only [`Layout::outside_for`] looks at what a step does to sessions or settings.
//!
//! `N` is the number of versions of the workflow: 1 to check it, and 2 to compare it before and after an edit. A version
//! is also called a *side*. A *column* is an index into the steps of all versions, laid end to end, and a [`Stop`] joins
//! the columns that are the same step. A task takes an exit on all sides at once, unless the exit leads to a step that
//! the other side lacks.

use foldhash::HashSet;
use kandev_rules::{Target, Via};

use super::columns::{Columns, Launch};
use super::task::Creation;
use super::workspace::PlacedStep;
use super::{Moves, RunCause};
use crate::{Analysis, EdgePolicy};

/// A step's column in each version; `None` where a version lacks the step.
pub(super) type Stop<const N: usize> = [Option<u16>; N];

impl Analysis<'_> {
    /// Where *Start task* creates a task: in the first step that starts an agent, or else in the start step.
    #[doc(hidden)]
    pub fn start_task_step(&self) -> Option<usize> {
        let starts_agent = |&step: &usize| self.workflow.steps()[step].starts_prompt(false);
        self.board_order().iter().copied().find(starts_agent).or_else(|| self.workflow.start_step())
    }

    /// Where the dialog creates a task without starting it: in the start step, or in plan mode in the first.
    fn unstarted_steps(&self) -> Vec<usize> {
        let mut steps = Vec::from_iter(
            self.workflow.start_step().into_iter().chain(self.board_order().first().copied()),
        );
        steps.dedup();
        steps
    }

    /// The steps that Kandev's dialog creates tasks in, that of *Start task* first.
    #[doc(hidden)]
    pub fn dialog_steps(&self) -> Vec<usize> {
        let start_task_step = self.start_task_step();
        let mut steps = self.unstarted_steps();
        steps.retain(|&step| Some(step) != start_task_step);
        start_task_step.into_iter().chain(steps).collect()
    }

    /// The steps that no move of the board leads to from the start step, or from that of *Start task*.
    fn unreached_steps(&self) -> Vec<usize> {
        let mut is_reached = vec![false; self.graph.steps()];
        let mut due =
            Vec::from_iter(self.workflow.start_step().into_iter().chain(self.start_task_step()));
        while let Some(step) = due.pop() {
            if !is_reached[step] {
                is_reached[step] = true;
                due.extend(self.graph.successors(step, EdgePolicy::Board));
            }
        }
        self.board_order().iter().copied().filter(|&step| !is_reached[step]).collect()
    }

    /// The ways to create a task that this cause adds, each with its step.
    ///
    /// A `Prepared` task has a session but no prompt yet. Preparing one is the cause `NotStarted` in a step that doesn't
    /// prompt anyway, and the rarer `Unprompted` in a step that does.
    fn creations(&self, cause: RunCause, moves: Moves) -> Vec<(Creation, usize)> {
        use Creation::{ByAgent, Prepared, Started, WithoutSession};
        let each = |creations: &[Creation], steps: &[usize]| {
            let mut pairs = Vec::new();
            for &creation in creations {
                pairs.extend(steps.iter().map(|&step| (creation, step)));
            }
            pairs
        };
        // Leaving a task unstarted is ordinary only in a step where nothing is meant to happen yet.
        let ordinary = |mut creations: Vec<(Creation, usize)>| {
            creations.retain(|&(creation, step)| match creation {
                Prepared => !self.workflow.steps()[step].starts_prompt(false),
                WithoutSession => self.workflow.steps()[step].is_idle(),
                Started | ByAgent => true,
            });
            creations
        };
        let unstarted = || each(&[Prepared], &self.unstarted_steps());
        let waiting = || each(&[WithoutSession], &self.unstarted_steps());
        let started = || each(&[Started], self.start_task_step().as_slice());
        match (cause, moves) {
            (RunCause::StartTask, _) => started(),
            (RunCause::NotStarted, _) => ordinary(unstarted()),
            (RunCause::PickedProfile, _) => ordinary([started(), unstarted()].concat()),
            (RunCause::CreatedElsewhere, Moves::Board) => {
                let steps = self.unreached_steps();
                [each(&[Started, Prepared], &steps), ordinary(each(&[WithoutSession], &steps))]
                    .concat()
            }
            (RunCause::NoSession, Moves::Board) => ordinary(waiting()),
            (RunCause::NoSession, Moves::Any) => waiting(),
            (RunCause::Unprompted, _) => unstarted(),
            (RunCause::CreatedElsewhere, Moves::Any) => {
                each(&[Started, Prepared, WithoutSession], self.board_order())
            }
            (RunCause::CreatedByAgent, Moves::Any) => each(&[ByAgent], self.board_order()),
            _ => Vec::new(),
        }
    }
}

/// A move that the board has.
#[derive(Debug, Clone, Copy)]
pub(super) struct Exit<const N: usize> {
    pub(super) to: Stop<N>,
    pub(super) via: Via,
    /// The commonest cause under which a task takes this move. [`RunCause::StartTask`] also stands for the ordinary path,
    /// so a plain move to the next step has it.
    pub(super) cause: RunCause,
}

/// The stops of `N` versions of a workflow, and the moves between them.
#[derive(Debug)]
pub(super) struct Layout<'a, const N: usize> {
    pub(super) versions: [&'a Analysis<'a>; N],
    pub(super) moves: Moves,
    /// The stop of each of the versions' columns.
    pub(super) stops: Vec<Stop<N>>,
    /// The exits of each column, as if there were no other version.
    exits: Vec<Vec<Exit<N>>>,
    /// The steps that all versions have, in the last one's board order.
    pub(super) shared: Vec<Stop<N>>,
    /// The steps of other workflows.
    outside: Vec<Stop<N>>,
}

impl<'a, const N: usize> Layout<'a, N> {
    /// `same` lists the steps that all versions have, each by its index in every version. `others` are the steps of
    /// other workflows, whose columns come last.
    pub(super) fn new(
        versions: [&'a Analysis<'a>; N],
        same: &[[usize; N]],
        others: &[PlacedStep<'a>],
        moves: Moves,
    ) -> Self {
        let mut ways = Self {
            versions,
            moves,
            stops: Vec::new(),
            exits: Vec::new(),
            shared: Vec::new(),
            outside: Vec::new(),
        };
        ways.add_stops(same);
        ways.add_exits();
        let in_order = versions[N - 1].board_order().iter().map(|&step| ways.stop(N - 1, step));
        ways.shared = in_order.filter(|stop| !stop.contains(&None)).collect();
        for steps in others.chunk_by(|a, b| std::ptr::eq(a.workflow, b.workflow)) {
            ways.add_other_workflow(steps);
        }
        ways
    }

    /// Gives each column a stop of its own, and then joins the columns that are the same step.
    fn add_stops(&mut self, same: &[[usize; N]]) {
        for (side, analysis) in self.versions.iter().enumerate() {
            for _ in 0..analysis.graph.steps() {
                let mut stop = [None; N];
                stop[side] = Some(self.stops.len() as u16);
                self.stops.push(stop);
            }
        }
        for steps in same {
            let columns: [usize; N] = std::array::from_fn(|side| self.column(side, steps[side]));
            for column in columns {
                self.stops[column] = columns.map(|column| Some(column as u16));
            }
        }
    }

    fn add_exits(&mut self) {
        for (side, analysis) in self.versions.iter().enumerate() {
            let index = analysis.workflow.index();
            for from in 0..analysis.graph.steps() {
                let mut exits = Vec::new();
                for edge in analysis.graph.edges_from(from) {
                    let via = edge.via(analysis.workflow);
                    let is_forward =
                        via == Via::Move && index.follow(from, Target::Next) == Some(edge.to);
                    let cause = if is_forward { RunCause::StartTask } else { RunCause::BoardMove };
                    exits.push(Exit { to: self.stop(side, edge.to), via, cause });
                }
                // The graph gives the last written edge first.
                exits.reverse();
                self.exits.push(exits);
            }
        }
    }

    /// Adds steps of one other workflow. Such a step has the same column in all versions.
    fn add_other_workflow(&mut self, steps: &[PlacedStep<'a>]) {
        let first_column = self.exits.len();
        let stop_of = |index: usize| {
            let column = first_column + steps.partition_point(|step| step.index < index);
            [Some(column as u16); N]
        };
        for step in steps {
            let exit = |&(to, via)| Exit { to: stop_of(to), via, cause: RunCause::OtherWorkflow };
            self.outside.push(stop_of(step.index));
            self.exits.push(step.skipping_moves.iter().map(exit).collect());
        }
    }

    /// The column of the step with this index in one version.
    pub(super) fn column(&self, side: usize, step: usize) -> usize {
        self.versions[..side].iter().map(|analysis| analysis.graph.steps()).sum::<usize>() + step
    }

    fn stop(&self, side: usize, step: usize) -> Stop<N> {
        self.stops[self.column(side, step)]
    }

    /// Whether a task is in one and the same step in all versions.
    pub(super) fn is_one_step(&self, stop: Stop<N>) -> bool {
        // A column of another workflow is not in `stops`, and is the same in all versions.
        let is_same =
            |column: u16| self.stops.get(usize::from(column)).is_none_or(|&joined| joined == stop);
        stop.iter().all(|column| column.is_some_and(is_same))
    }

    /// The ways to create a task that this cause adds in any version.
    pub(super) fn creations(&self, cause: RunCause) -> Vec<(Creation, Stop<N>)> {
        let mut creations = Vec::new();
        for (side, analysis) in self.versions.iter().enumerate().rev() {
            let found = analysis.creations(cause, self.moves).into_iter();
            creations.extend(found.map(|(creation, step)| (creation, self.stop(side, step))));
        }
        creations
    }

    /// The steps of other workflows that are worth visiting with a session of this launch, which is a profile as a host
    /// starts it. A step whose effect on that session repeats another's is dropped, unless it is targeted or has exits.
    pub(super) fn outside_for(&self, columns: &Columns<'_>, launch: &Launch) -> Vec<Stop<N>> {
        let mut known = HashSet::default();
        let mut stops = Vec::new();
        for &stop in &self.outside {
            let index = usize::from(stop[0].unwrap_or_default());
            let column = &columns.all[index];
            let step = column.step;
            let effect = (
                (&column.on_engine, &column.on_kandev, column.change_for(launch), column.mode),
                (
                    column.starts_agent,
                    step.starts_prompt(true),
                    step.resets_context(),
                    step.completes_session(),
                ),
            );
            let is_new = known.insert(effect);
            if is_new || column.is_targeted || !self.exits[index].is_empty() {
                stops.push(stop);
            }
        }
        stops
    }

    /// Adds the moves out of a stop to `exits`: those that all versions have, and those into a step that only one has.
    pub(super) fn exits(&self, from: Stop<N>, exits: &mut Vec<Exit<N>>) {
        let exits_of = |side: usize| {
            from[side]
                .and_then(|column| self.exits.get(usize::from(column)))
                .map_or(&[][..], Vec::as_slice)
        };
        for side in (0..N).rev() {
            for &exit in exits_of(side) {
                let agrees = |other: usize| {
                    let lacks_step = exit.to[other].is_none();
                    // In a version where the task doesn't exist yet, the move creates it.
                    let lacks_task = from[other].is_none();
                    if other == side || lacks_step || lacks_task {
                        return true;
                    }
                    // A move that both versions have is added only for the later version.
                    other < side
                        && exits_of(other)
                            .iter()
                            .any(|same| same.to == exit.to && same.via == exit.via)
                };
                if (0..N).all(agrees) {
                    exits.push(exit);
                }
            }
        }
    }
}
