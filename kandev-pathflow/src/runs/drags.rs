//! Lets a card go from every step to every other, at a cost linear in the steps.
//!
//! What a drag leads to depends on the task's state and on the step entered, and hardly on the step
//! left. So each state is dragged once. And steps that do the same to a family share one node of the
//! search, so a state is dragged once to each kind of step.

use std::collections::hash_map;

use foldhash::HashMap;
use indexmap::IndexMap;
use kandev_rules::Via;

use super::machine::Machine;
use super::router::Entry;
use super::state::StateAt;
use super::{Id, NONE};
use crate::Edge;

/// Where a drag leads: a node, and two of its steps, which are the same if it has only one.
#[derive(Debug, Clone, Copy)]
pub(super) struct Target {
    pub(super) node: Id,
    pub(super) steps: [Id; 2],
}

/// The board as one family meets it.
#[derive(Debug, Default)]
struct Grouping {
    /// Each step's node: its own index, or a number past all steps' if it shares one.
    nodes: Vec<Id>,
    /// For each kind of step, whatever its rules, a target for each rule.
    kinds: Vec<Vec<Target>>,
}

#[derive(Debug)]
pub(super) struct Drags {
    /// By family. The last is for a session that no rule is for.
    groupings: Vec<Grouping>,
    shares_nodes: bool,
    /// For each shared node, its steps' moves that do less than a drag would.
    exits: Vec<Vec<Edge>>,
    /// The states that have been dragged, each with the node that it was dragged from and so not yet to.
    dragged: HashMap<StateAt, Id>,
}

impl Drags {
    pub(super) fn new(families: usize, shares_nodes: bool) -> Self {
        let groupings = (0..=families).map(|_| Grouping::default()).collect();
        Self { groupings, shares_nodes, exits: Vec::new(), dragged: HashMap::default() }
    }

    pub(super) fn shared_nodes(&self) -> usize {
        self.exits.len()
    }

    /// The moves out of the shared node with this number, counted from 0.
    pub(super) fn exits(&self, number: usize) -> &[Edge] {
        &self.exits[number]
    }

    /// The shared nodes that a step is in.
    pub(super) fn nodes_of(&self, step: usize) -> impl Iterator<Item = Id> {
        let nodes = self.groupings.iter().filter_map(move |own| own.nodes.get(step).copied());
        nodes.filter(move |&node| node as usize != step)
    }

    /// The node for a task of this family that is dragged to a step.
    pub(super) fn node(&mut self, machine: &mut Machine<'_>, family: Id, step: usize) -> Id {
        let number = self.grouping(machine, family);
        self.groupings[number].nodes[step]
    }

    /// Adds the targets that a state at a node has yet to be dragged to. `entry` is any such drag.
    pub(super) fn targets(
        &mut self,
        machine: &mut Machine<'_>,
        StateAt(node, state): StateAt,
        entry: Entry,
        targets: &mut Vec<Target>,
    ) {
        let departs = entry.is_kandev && machine.may_depart(state, Via::Move);
        let variant = Id::from(entry.completes) << 1 | Id::from(departs);
        // A card can reach a shared node from another of its steps.
        let own = if (node as usize) < machine.tables.steps.len() { node } else { NONE };
        let is_due: &dyn Fn(&Target) -> bool = match self.dragged.entry(StateAt(variant, state)) {
            hash_map::Entry::Vacant(place) => {
                place.insert(own);
                &move |target| target.node != own
            }
            hash_map::Entry::Occupied(known) if [NONE, own].contains(known.get()) => return,
            hash_map::Entry::Occupied(mut known) => {
                let left_out = known.insert(NONE);
                &move |target| target.node == left_out
            }
        };
        if state.waiting_pick().is_some() {
            // The family isn't known until a session is opened.
            let all = 0..machine.tables.steps.len() as Id;
            return targets
                .extend(all.map(|step| Target { node: step, steps: [step; 2] }).filter(is_due));
        }
        let (plain, own) = (self.grouping(machine, NONE), self.grouping(machine, state.family));
        for (plain, kinds) in self.groupings[plain].kinds.iter().zip(&self.groupings[own].kinds) {
            // Rules tell steps apart only for the original session.
            let entry = Entry { to: plain[0].steps[0] as usize, ..entry };
            let kinds = if kinds.len() > 1 && machine.may_enter_original(state, entry) {
                kinds
            } else {
                plain
            };
            targets.extend(kinds.iter().copied().filter(is_due));
        }
    }

    /// The number of a family's grouping, which is made when it is first needed.
    fn grouping(&mut self, machine: &mut Machine<'_>, family: Id) -> usize {
        let number = (family as usize).min(self.groupings.len() - 1);
        if self.groupings[number].nodes.is_empty() {
            self.groupings[number] = self.group(machine, family);
        }
        number
    }

    fn group(&mut self, machine: &mut Machine<'_>, family: Id) -> Grouping {
        let count = machine.tables.steps.len();
        let (mut targets, mut numbers) = (Vec::<Target>::new(), HashMap::default());
        let mut target_of = vec![0; count];
        for &step in machine.analysis.board_order() {
            let kind = (
                self.kind(machine, step),
                machine.rule(step, family).map(|(_, settings)| settings),
            );
            target_of[step] = *numbers.entry(kind).or_insert(targets.len());
            match targets.get_mut(target_of[step]) {
                None => targets.push(Target { node: step as Id, steps: [step as Id; 2] }),
                Some(target) if target.steps[0] == target.steps[1] => {
                    (target.node, target.steps[1]) = ((count + self.exits.len()) as Id, step as Id);
                    self.exits.push(Vec::new());
                }
                Some(_) => {}
            }
        }
        let nodes: Vec<Id> = target_of.into_iter().map(|number| targets[number].node).collect();
        for edge in machine.analysis.graph.edges() {
            if let Some(shared) = (nodes[edge.from] as usize).checked_sub(count)
                && !is_like_drag(machine, family, edge)
            {
                self.exits[shared].push(edge);
            }
        }
        let mut kinds: IndexMap<Id, Vec<Target>, foldhash::fast::RandomState> = IndexMap::default();
        targets.into_iter().for_each(|own| {
            kinds.entry(self.kind(machine, own.steps[0] as usize)).or_default().push(own)
        });
        Grouping { nodes, kinds: kinds.into_values().collect() }
    }

    fn kind(&self, machine: &Machine<'_>, step: usize) -> Id {
        if self.shares_nodes { machine.tables.steps[step].alike } else { step as Id }
    }
}

/// Whether a move leads to no state of this family that a drag to the same step doesn't.
fn is_like_drag(machine: &mut Machine<'_>, family: Id, edge: Edge) -> bool {
    let facts = &machine.tables.steps[edge.to];
    let does_nothing = facts.basis.is_none() && facts.mode == NONE && !facts.resets;
    match edge.via(machine.analysis.workflow) {
        Via::Move => true,
        _ => does_nothing && machine.rule(edge.to, family).is_none(),
    }
}
