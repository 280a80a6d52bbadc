//! Visits every state that a task can be in at every step, nearest first.

use indexmap::IndexMap;
use indexmap::map::Entry;
use kandev_rules::{Operation, Via};

use super::machine::{Detail, Entered, Machine, State};
use super::{Assumptions, Basis, Id, NONE};
use crate::{Analysis, Edge, Policy};

/// About a second, and a few hundred megabytes.
const MOST_WORK: usize = 3_000_000;
const WORK_FOR_EACH_STEP_AND_EDGE: usize = 150;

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

/// What decided a model, and in which step.
pub(super) type Decision = (Basis, Id);

/// The first way by which a state was reached.
#[derive(Debug, Clone, Copy)]
pub(super) struct Trace {
    pub(super) previous: Id,
    /// The step in which the task began.
    pub(super) beginning: Id,
    /// The step that last took the task out of its original session.
    pub(super) switch: Id,
    pub(super) original: Decision,
    /// The step that last set options of the original session.
    pub(super) options: Id,
    /// Of the active session, if that is another.
    pub(super) other: Decision,
}

/// An arrival at a step, as it is shown to a search's observer.
pub(super) struct Visit<'a> {
    pub(super) step: usize,
    /// None where the task begins.
    pub(super) edge: Option<Edge>,
    pub(super) via: Via,
    pub(super) entered: Entered<'a>,
    pub(super) trace: Trace,
}

#[derive(Debug)]
pub(super) struct Search<'a> {
    pub(super) machine: Machine<'a>,
    /// By step and state, in the order found.
    pub(super) found: IndexMap<(Id, State), Trace, foldhash::fast::RandomState>,
    /// Whether it ended within its budget.
    pub(super) is_complete: bool,
}

impl<'a> Search<'a> {
    pub(super) fn run(
        analysis: &'a Analysis<'a>,
        assumptions: &Assumptions,
        (detail, budget): (Detail, usize),
        observe: &mut dyn FnMut(&Machine<'a>, &Visit<'a>),
    ) -> Self {
        let machine = Machine::new(analysis, assumptions, detail);
        let found =
            IndexMap::with_capacity_and_hasher(2 * analysis.graph.steps(), Default::default());
        let mut search = Self { machine, found, is_complete: false };
        let (mut next, mut entered) = (0, Vec::new());
        for steps in beginnings(analysis) {
            for step in steps {
                let unknown = (Basis::Picked, NONE);
                let trace = Trace {
                    previous: NONE,
                    beginning: step as Id,
                    switch: NONE,
                    original: unknown,
                    options: NONE,
                    other: unknown,
                };
                search.machine.begin(step, &mut entered);
                for entered in entered.drain(..) {
                    search
                        .visit(Visit { step, edge: None, via: Via::Move, entered, trace }, observe);
                }
            }
            while let Some((&(from, state), &trace)) = search.found.get_index(next) {
                let trace = Trace { previous: next as Id, ..trace };
                for edge in analysis.graph.edges_from(from as usize) {
                    if search.machine.work() > budget {
                        return search;
                    }
                    let via = edge.via(analysis.workflow);
                    search.machine.enter(state, (edge.from, edge.to), via, &mut entered);
                    for entered in entered.drain(..) {
                        search.visit(
                            Visit { step: edge.to, edge: Some(edge), via, entered, trace },
                            observe,
                        );
                    }
                }
                next += 1;
            }
        }
        Self { is_complete: true, ..search }
    }

    fn visit(&mut self, mut visit: Visit<'a>, observe: &mut dyn FnMut(&Machine<'a>, &Visit<'a>)) {
        let Visit { step, via, entered, trace, .. } = &mut visit;
        let (here, turn) = (*step as Id, entered.turn);
        if turn.is_in_original {
            trace.switch = NONE;
        } else if trace.switch == NONE {
            trace.switch = here;
        }
        if let Some(basis) = self.machine.terrain.stops[*step].basis.filter(|_| via.may_switch()) {
            let decision = (basis, if basis == Basis::Default { NONE } else { here });
            match (trace.original.0, basis) {
                _ if !turn.is_in_original => trace.other = decision,
                // A session that is reused keeps its overrides.
                (Basis::Set, _) | (Basis::Restore, Basis::Default) => {}
                _ => trace.original = decision,
            }
        }
        match entered.operation.map(Operation::values) {
            Some(Some(values)) => {
                trace.original =
                    if values.model.is_some() { (Basis::Set, here) } else { trace.original };
                trace.options = if values.config_options.is_empty() { trace.options } else { here };
            }
            Some(None) => (trace.original, trace.options) = ((Basis::Restore, here), NONE),
            None => {}
        }
        if let Entry::Vacant(place) = self.found.entry((here, entered.state)) {
            place.insert(*trace);
        }
        observe(&self.machine, &visit);
    }
}
