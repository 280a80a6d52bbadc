//! The ways that a task gets from one step to another, and how facts flow along them.
//!
//! A *fact* is something that one step starts and another may end, such as "this family's settings are changed". A
//! *flood* finds every step at which each fact may arrive. It handles many facts at once, as the bits of a [`Mask`].

use std::collections::VecDeque;

use kandev_rules::{Target, Via, Workflow};
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use serde::Serialize;

/// Which edges count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EdgePolicy {
    /// Configured moves and feeders.
    Configured,
    /// Configured moves and feeders, and a move by hand from each step to the next.
    Board,
    /// Configured moves and feeders, and a drag from every step to every other.
    Any,
}

impl EdgePolicy {
    fn counts(self, edge: EdgeKind) -> bool {
        self != Self::Configured || edge != EdgeKind::Board
    }
}

/// Why an edge exists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum EdgeKind {
    /// A configured move. The index counts the source step's move actions from 0, in the order they are written, across
    /// all triggers except `on_enter` and `on_exit`.
    Move(usize),
    /// The target pulls from the source.
    Feeder,
    /// A move by hand or by approval; [`EdgePolicy::Configured`] lacks it.
    Board,
}

/// A way from a step to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edge {
    /// The step that the task leaves.
    pub from: usize,
    /// The step that it enters.
    pub to: usize,
    /// Why it can.
    pub kind: EdgeKind,
}

impl Edge {
    /// How a task arrives by it.
    #[doc(hidden)]
    pub fn via(&self, workflow: &Workflow) -> Via {
        let EdgeKind::Move(number) = self.kind else { return Via::Move };
        let action = workflow.steps().get(self.from).and_then(|step| step.moves().get(number));
        action.map_or(Via::Move, |action| action.via())
    }
}

/// A mask with one bit for each of the facts that flow through the graph together.
pub(crate) type Mask = u128;
pub(crate) const MASK_BITS: usize = Mask::BITS as usize;

pub(crate) fn has_bit(mask: Mask, bit: usize) -> bool {
    (mask >> bit) & 1 == 1
}

/// The numbers of the set bits, ascending.
pub(crate) fn bits(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        if mask == 0 {
            return None;
        }
        let lowest = mask.trailing_zeros() as usize;
        mask &= mask - 1;
        Some(lowest)
    })
}

/// What a step does to the facts that arrive.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Transfer {
    pub(crate) starts: Mask,
    pub(crate) ends: Mask,
}

/// The steps of a workflow, and every edge but the drags. A node's index is its step's.
#[derive(Debug, Clone)]
pub(crate) struct StepGraph {
    graph: DiGraph<(), EdgeKind>,
    pub(crate) board_order: Vec<usize>,
}

impl StepGraph {
    pub(crate) fn new(workflow: &Workflow) -> Self {
        let steps = workflow.steps();
        let index = workflow.index();
        let mut graph = DiGraph::with_capacity(steps.len(), steps.len() * 2);
        for _ in steps {
            graph.add_node(());
        }
        // A move by hand adds nothing beside a configured one that enters the next step in full.
        let mut enters_next = vec![false; steps.len()];
        let mut add = |from: usize, to: usize, kind: EdgeKind| {
            let is_redundant = kind == EdgeKind::Board && enters_next[from];
            if from != to && !is_redundant {
                graph.add_edge(NodeIndex::new(from), NodeIndex::new(to), kind);
                enters_next[from] |= index.follow(from, Target::Next) == Some(to)
                    && Edge { from, to, kind }.via(workflow).runs_on_enter();
            }
        };
        for (current, step) in steps.iter().enumerate() {
            for (number, action) in step.moves().iter().enumerate() {
                if let Some(to) = index.follow(current, action.target()) {
                    add(current, to, EdgeKind::Move(number));
                }
            }
            if let Some(feeder) = index.feeder(current) {
                add(feeder, current, EdgeKind::Feeder);
            }
        }
        for from in 0..steps.len() {
            if let Some(next) = index.follow(from, Target::Next) {
                add(from, next, EdgeKind::Board);
            }
        }
        Self { graph, board_order: index.board_order().to_vec() }
    }

    pub(crate) fn steps(&self) -> usize {
        self.graph.node_count()
    }

    pub(crate) fn edges(&self) -> impl Iterator<Item = Edge> {
        self.graph.edge_references().map(|edge| Edge {
            from: edge.source().index(),
            to: edge.target().index(),
            kind: *edge.weight(),
        })
    }

    /// The graph stores no drags, so [`EdgePolicy::Any`] gives the same successors as [`EdgePolicy::Board`].
    pub(crate) fn successors(
        &self,
        step: usize,
        policy: EdgePolicy,
    ) -> impl Iterator<Item = usize> {
        let edges = self.graph.edges(NodeIndex::new(step));
        edges.filter(move |edge| policy.counts(*edge.weight())).map(|edge| edge.target().index())
    }

    /// The edges that leave a step, the last written first.
    pub(crate) fn edges_from(&self, from: usize) -> impl Iterator<Item = Edge> {
        let edges = self.graph.edges(NodeIndex::new(from));
        edges.map(move |edge| Edge { from, to: edge.target().index(), kind: *edge.weight() })
    }

    pub(crate) fn predecessors(
        &self,
        step: usize,
        policy: EdgePolicy,
    ) -> impl Iterator<Item = usize> {
        let edges = self.graph.edges_directed(NodeIndex::new(step), Direction::Incoming);
        edges.filter(move |edge| policy.counts(*edge.weight())).map(|edge| edge.source().index())
    }

    /// The facts that may arrive at each step.
    pub(crate) fn flood(&self, policy: EdgePolicy, transfers: &[Transfer]) -> Vec<Mask> {
        if policy == EdgePolicy::Any {
            return spread_everywhere(transfers);
        }
        spread(self.board_order.iter().copied(), transfers, |step| self.successors(step, policy))
    }

    /// The same against the edges: the facts that come back to each step from those after it.
    pub(crate) fn flood_back(&self, policy: EdgePolicy, transfers: &[Transfer]) -> Vec<Mask> {
        if policy == EdgePolicy::Any {
            return spread_everywhere(transfers);
        }
        let order = self.board_order.iter().rev().copied();
        spread(order, transfers, |step| self.predecessors(step, policy))
    }
}

/// Passes facts on to neighbours until nothing changes, and returns those that arrive at each step.
///
/// A step is visited only when it has a new bit to pass on, so each fact costs time linear in the
/// graph. A sweep along `order` and one back settle most facts together.
fn spread<Neighbours: Iterator<Item = usize>>(
    order: impl DoubleEndedIterator<Item = usize> + Clone,
    transfers: &[Transfer],
    neighbours: impl Fn(usize) -> Neighbours,
) -> Vec<Mask> {
    let mut arriving: Vec<Mask> = vec![0; transfers.len()];
    let mut is_due = vec![true; transfers.len()];
    let mut queue = VecDeque::new();
    let mut sweeps = order.clone().chain(order.rev()).fuse();
    while let Some(step) = sweeps.next().or_else(|| queue.pop_front()) {
        if !is_due[step] {
            continue;
        }
        is_due[step] = false;
        let Transfer { starts, ends } = transfers[step];
        let leaving = starts | (arriving[step] & !ends);
        if leaving == 0 {
            continue;
        }
        for next in neighbours(step) {
            let new = leaving & !arriving[next];
            arriving[next] |= leaving;
            let has_more_to_pass_on = (new & !transfers[next].ends) != 0;
            if has_more_to_pass_on && !is_due[next] {
                is_due[next] = true;
                queue.push_back(next);
            }
        }
    }
    arriving
}

/// The flood for any moves: a fact reaches a step if it leaves any other. Two rounds are enough, since the second can
/// bring a fact back to its own source.
fn spread_everywhere(transfers: &[Transfer]) -> Vec<Mask> {
    let mut arriving: Vec<Mask> = vec![0; transfers.len()];
    for _ in 0..2 {
        // The facts that leave at least one step, and those that leave at least two.
        let mut once: Mask = 0;
        let mut twice: Mask = 0;
        // Between the two loops, `arriving` holds what leaves each step.
        for (facts, Transfer { starts, ends }) in arriving.iter_mut().zip(transfers) {
            *facts = starts | (*facts & !ends);
            twice |= once & *facts;
            once |= *facts;
        }
        for facts in &mut arriving {
            *facts = twice | (once & !*facts);
        }
    }
    arriving
}
