//! Visits every state that a task can be in at every step, the most ordinary tasks first and then the
//! nearest.

use indexmap::IndexMap;
use kandev_rules::Via;

use super::detail::Detail;
use super::drags::{Drags, Target};
use super::machine::{Creation, Entered, Machine};
use super::router::Entry;
use super::run::Way;
use super::state::{State, StateAt};
use super::trace::Trace;
use super::{Assumptions, Host, Id, Moves, NONE};
use crate::{Analysis, Edge, Policy};

/// About a second, and a few hundred megabytes.
pub(super) const MOST_WORK: usize = 2_500_000;
const WORK_FOR_EACH_STEP_AND_EDGE: usize = 500;

/// The work that a search may do: `least`, and more for a larger board.
pub(super) fn budget(analysis: &Analysis<'_>, least: usize) -> usize {
    (least + WORK_FOR_EACH_STEP_AND_EDGE * analysis.graph.size()).min(MOST_WORK)
}

/// Where tasks begin: in the start step, and then in the steps that can't be reached from there.
pub(super) fn beginnings(analysis: &Analysis<'_>) -> [Vec<usize>; 2] {
    let start = Vec::from_iter(analysis.workflow.start_step());
    let (mut is_reached, mut due) = (vec![false; analysis.graph.steps()], start.clone());
    while let Some(step) = due.pop() {
        if !std::mem::replace(&mut is_reached[step], true) {
            due.extend(analysis.graph.successors(step, Policy::Board));
        }
    }
    [start, analysis.board_order().iter().copied().filter(|&step| !is_reached[step]).collect()]
}

impl Analysis<'_> {
    /// The steps that tasks are taken to be created in: the start step, and those that it doesn't lead to.
    pub fn beginnings(&self) -> Vec<usize> {
        beginnings(self).concat()
    }
}

/// How a search is to go about it.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) detail: Detail,
    pub(super) budget: usize,
    /// Whether steps that behave alike may share a node. An observer then sees only one of them.
    pub(super) shares_nodes: bool,
}

/// An arrival with a session, as it is shown to a search's observer.
pub(super) struct Visit<'a> {
    /// The step's index, or the node that it shares.
    pub(super) node: Id,
    /// None where the task begins, or is dragged.
    pub(super) edge: Option<Edge>,
    pub(super) way: Way,
    pub(super) entered: &'a Entered<'a>,
    /// The state before it, and the trace up to there.
    pub(super) before: Option<State>,
    pub(super) earlier: &'a Trace,
    pub(super) machine: &'a Machine<'a>,
}

impl Visit<'_> {
    pub(super) fn trace(&self) -> Trace {
        self.earlier.after(self.machine, self.way, self.entered)
    }
}

type Observer<'o> = &'o mut dyn FnMut(&Visit<'_>);

#[derive(Debug)]
pub(super) struct Search<'a> {
    pub(super) machine: Machine<'a>,
    /// In the order found.
    pub(super) found: IndexMap<StateAt, Trace, foldhash::fast::RandomState>,
    /// Only where cards go anywhere.
    pub(super) drags: Option<Drags>,
    /// Whether it ended within its budget.
    pub(super) is_complete: bool,
    budget: usize,
    entered: Vec<Entered<'a>>,
    edges: Vec<Edge>,
    targets: Vec<Target>,
}

struct OverBudget;

impl<'a> Search<'a> {
    pub(super) fn run(
        analysis: &'a Analysis<'a>,
        assumptions: &Assumptions,
        plan: Plan,
        observe: Observer<'_>,
    ) -> Self {
        let drags = || Drags::new(analysis.families.len(), plan.shares_nodes);
        let mut search = Self {
            machine: Machine::new(analysis, assumptions, plan.detail),
            found: IndexMap::with_capacity_and_hasher(
                4 * analysis.graph.steps(),
                Default::default(),
            ),
            drags: (assumptions.moves == Moves::Any).then(drags),
            is_complete: false,
            budget: plan.budget,
            entered: Vec::new(),
            edges: Vec::new(),
            targets: Vec::new(),
        };
        search.is_complete = search.explore(assumptions, observe).is_ok();
        if !search.is_complete {
            // It may have hundreds of megabytes to spare, and `diff` holds two.
            search.found.shrink_to_fit();
        }
        search
    }

    fn explore(
        &mut self,
        assumptions: &Assumptions,
        observe: Observer<'_>,
    ) -> Result<(), OverBudget> {
        let beginnings = beginnings(self.machine.analysis);
        for steps in &beginnings {
            self.follow_tasks(steps, Creation::Plain, observe)?;
            self.follow_tasks(steps, Creation::Varied, observe)?;
        }
        if assumptions.host == Host::Engine {
            return Ok(());
        }
        // The engine's states are Kandev's too, so only the moves on which they differ are left.
        let known = self.found.len();
        for number in 0..known {
            self.expand(number, Expansion::Departures, observe)?;
        }
        self.expand_from(known, Expansion::Kandev, observe)?;
        for steps in &beginnings {
            self.follow_tasks(steps, Creation::Kandev, observe)?;
        }
        if assumptions.moves == Moves::Any {
            self.follow_tasks(&beginnings.concat(), Creation::Unprompted, observe)?;
        }
        Ok(())
    }

    fn follow_tasks(
        &mut self,
        steps: &[usize],
        creation: Creation,
        observe: Observer<'_>,
    ) -> Result<(), OverBudget> {
        let known = self.found.len();
        for &step in steps {
            self.check_budget()?;
            self.machine.create(step, creation, &mut self.entered);
            let trace = Trace::new(step, creation);
            self.record(None, &trace, trace.way, Arrival::Own(None), observe);
        }
        let expansion = if creation.is_kandev() { Expansion::Kandev } else { Expansion::Engine };
        self.expand_from(known, expansion, observe)
    }

    fn check_budget(&self) -> Result<(), OverBudget> {
        if self.machine.work() > self.budget { Err(OverBudget) } else { Ok(()) }
    }

    fn expand_from(
        &mut self,
        mut next: usize,
        expansion: Expansion,
        observe: Observer<'_>,
    ) -> Result<(), OverBudget> {
        while next < self.found.len() {
            self.expand(next, expansion, observe)?;
            next += 1;
        }
        Ok(())
    }

    /// Makes each move from the state with this number.
    fn expand(
        &mut self,
        number: usize,
        expansion: Expansion,
        observe: Observer<'_>,
    ) -> Result<(), OverBudget> {
        let Some((&at, &trace)) = self.found.get_index(number) else { return Ok(()) };
        let (StateAt(node, state), analysis) = (at, self.machine.analysis);
        let (previous, here) = (number as Id, trace.way.to);
        let is_kandev = expansion != Expansion::Engine;
        let completes = self.machine.tables.steps[here as usize].completes;
        let is_due = |machine: &Machine<'_>, via| {
            expansion != Expansion::Departures || machine.may_depart(state, via)
        };

        self.edges.clear();
        match (&self.drags, (node as usize).checked_sub(analysis.graph.steps())) {
            (Some(drags), Some(shared)) => self.edges.extend(drags.exits(shared)),
            _ => self.edges.extend(analysis.graph.edges_from(node as usize)),
        }
        while let Some(edge) = self.edges.pop() {
            let via = edge.via(analysis.workflow);
            if is_due(&self.machine, via) && !(self.drags.is_some() && via == Via::Move) {
                self.check_budget()?;
                let (from, to) = (edge.from as Id, edge.to as Id);
                let entry = Entry { to: edge.to, via, completes, is_kandev };
                self.machine.enter(state, entry, &mut self.entered);
                let way = Way { previous, from, to, stand_in: to };
                self.record(
                    Some(state),
                    &trace.ending_in(from),
                    way,
                    Arrival::Own(Some(edge)),
                    observe,
                );
            }
        }

        if let Some(drags) = self.drags.as_mut().filter(|_| is_due(&self.machine, Via::Move)) {
            let entry = Entry { to: here as usize, via: Via::Move, completes, is_kandev };
            drags.targets(&mut self.machine, at, entry, &mut self.targets);
        }
        for number in 0..self.targets.len() {
            self.check_budget()?;
            let [first, second] = self.targets[number].steps;
            let to = if first == here { second } else { first };
            let entry = Entry { to: to as usize, via: Via::Move, completes, is_kandev };
            self.machine.enter(state, entry, &mut self.entered);
            let arrival =
                if state.waiting_pick().is_some() { Arrival::Own(None) } else { Arrival::Shared };
            self.record(
                Some(state),
                &trace,
                Way { previous, from: here, to, stand_in: to },
                arrival,
                observe,
            );
        }
        self.targets.clear();
        Ok(())
    }

    /// Takes in the results of the last entry.
    fn record(
        &mut self,
        before: Option<State>,
        trace: &Trace,
        way: Way,
        arrival: Arrival,
        observe: Observer<'_>,
    ) {
        for entered in &self.entered {
            let mut state = entered.state;
            let (node, edge) = match (arrival, &mut self.drags) {
                (Arrival::Own(edge), _) => (way.to, edge),
                (_, Some(drags)) => {
                    let family = if entered.turn.is_in_original { state.family } else { NONE };
                    (drags.node(&mut self.machine, family, way.to as usize), None)
                }
                (_, None) => (way.to, None),
            };
            let visit =
                Visit { node, edge, entered, before, way, earlier: trace, machine: &self.machine };
            if state.waiting_pick().is_none() {
                observe(&visit);
                if trace.quirk.is_some() && state.snapshot != NONE && state.values != NONE {
                    let usual = State { snapshot: self.machine.first_values(state), ..state };
                    if usual != state && self.found.contains_key(&StateAt(node, usual)) {
                        state = state.without_values();
                    }
                }
            }
            self.found.entry(StateAt(node, state)).or_insert_with(|| visit.trace());
        }
        self.entered.clear();
    }

    /// The step's own node, and those that it shares.
    pub(super) fn nodes(&self, step: usize) -> impl Iterator<Item = Id> {
        let shared = self.drags.iter().flat_map(move |drags| drags.nodes_of(step));
        (step < self.machine.tables.steps.len()).then_some(step as Id).into_iter().chain(shared)
    }

    /// The steps of a way, from where the task begins.
    pub(super) fn path(&self, last: Way) -> Vec<usize> {
        let (mut path, mut way) = (Vec::new(), Some(last));
        while let Some(Way { previous, from, to, stand_in }) = way {
            path.push(to as usize);
            // No card moves to the step that it is in, so it goes by the one that behaves alike.
            path.extend((from == to).then_some(stand_in as usize));
            way = self
                .found
                .get_index(previous as usize)
                .map(|(_, trace)| Way { to: from, ..trace.way });
        }
        path.reverse();
        path
    }
}

/// Whose moves are made.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expansion {
    Engine,
    Kandev,
    /// Only those of Kandev's that the engine makes otherwise.
    Departures,
}

/// Whether an arrival is at one step alone, by this edge if any, or holds for all that behave alike.
#[derive(Clone, Copy)]
enum Arrival {
    Own(Option<Edge>),
    Shared,
}
