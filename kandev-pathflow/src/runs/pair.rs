//! Takes one task through two versions of a workflow at once, by the same moves.
//!
//! Arrays of two hold the old version's value, and then the new one's.

use foldhash::HashMap;
use indexmap::IndexMap;
use kandev_rules::Via;

use super::answer::LEAST_WORK;
use super::detail::Detail;
use super::machine::{Creation, Entered, Machine};
use super::router::Entry;
use super::search::budget;
use super::state::State;
use super::{Assumptions, Host, Id, Moves, NONE, index};
use crate::Analysis;

/// Where a task is in both versions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Joint {
    /// [`NONE`] before it is created.
    pub(super) steps: [Id; 2],
    pub(super) states: [State; 2],
    pub(super) creation: Creation,
    /// Whether it has been in a step with no session.
    pub(super) has_waited: bool,
    /// The step of the followed turn; 0 for any if [`Turns::Together`], and [`NONE`] before there is one.
    pub(super) turn: Id,
}

/// How a [`Joint`] was first reached.
#[derive(Debug, Clone, Copy)]
pub(super) struct Link {
    pub(super) previous: Id,
    /// The new version's step in which the followed turn took place.
    pub(super) origin: Id,
}

/// Whether a search follows one turn of each task in place of its settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Turns {
    None,
    /// Each step's turn by itself.
    Apart,
    /// A turn that is where another step's has been is not followed again.
    Together,
}

/// A task's arrival in a step that both versions have.
pub(super) struct Meeting<'m, 'a> {
    pub(super) machines: &'m [Machine<'a>; 2],
    pub(super) joint: Joint,
    pub(super) link: Link,
    pub(super) entered: [&'m Entered<'a>; 2],
}

type Observer<'o, 'a> = &'o mut dyn FnMut(&Meeting<'_, 'a>);

#[derive(Debug)]
pub(super) struct Pair<'a> {
    pub(super) machines: [Machine<'a>; 2],
    /// For each step, the same one in the other version.
    partners: &'a [Vec<Id>; 2],
    turns: Turns,
    found: IndexMap<Joint, Link, foldhash::fast::RandomState>,
    /// The tasks that have been dragged, each with the step that it was in and so has yet to be dragged to.
    dragged: HashMap<Joint, Id>,
    entered: [Vec<Entered<'a>>; 2],
    budget: usize,
}

impl<'a> Pair<'a> {
    pub(super) fn new(
        analyses: [&'a Analysis<'a>; 2],
        partners: &'a [Vec<Id>; 2],
        assumptions: &Assumptions,
        turns: Turns,
    ) -> Self {
        let detail = if turns == Turns::None { Detail::All } else { Detail::Sessions };
        let machines = [0, 1].map(|side| {
            let mut machine = Machine::new(analyses[side], assumptions, detail);
            // That a person picks a pinned profile means nothing in a version without that pin.
            machine.tables.pickable_pins.clear();
            let others = analyses[1 - side].workflow.steps();
            let waits = |(&partner, prompts): (&Id, bool)| {
                !prompts && index(partner).is_some_and(|partner| others[partner].is_idle())
            };
            let prompts = machine.tables.steps.iter().map(|facts| facts.prompts[0]);
            machine.also_idle = partners[side].iter().zip(prompts).map(waits).collect();
            machine
        });
        let budget = 2 * budget(analyses[1], LEAST_WORK);
        let (found, dragged, entered) = Default::default();
        Self { machines, partners, turns, found, dragged, entered, budget }
    }

    /// Visits every joint. `None` if that takes more than the budget.
    pub(super) fn run(
        &mut self,
        assumptions: &Assumptions,
        observe: Observer<'_, 'a>,
    ) -> Option<()> {
        let is_dragged = assumptions.moves == Moves::Any;
        let creations = [Creation::Plain, Creation::Varied, Creation::Kandev, Creation::Unprompted];
        let count = if assumptions.host == Host::Engine { 2 } else { 3 + usize::from(is_dragged) };
        for &creation in &creations[..count] {
            let (steps, states) = ([NONE; 2], [State::waiting(NONE); 2]);
            let root = Joint { steps, states, creation, has_waited: false, turn: NONE };
            let mut next = self.found.insert_full(root, Link { previous: NONE, origin: NONE }).0;
            while let Some((&joint, link)) = self.found.get_index(next) {
                let link = Link { previous: next as Id, ..*link };
                let mut moves = self.moves(joint);
                if is_dragged {
                    self.add_drags(joint, &mut moves);
                }
                for (to, via) in moves {
                    let work = self.machines.iter().map(Machine::work).sum::<usize>();
                    (work + 4 * self.found.len() <= self.budget).then_some(())?;
                    self.make(joint, link, to, via, observe);
                }
                next += 1;
            }
        }
        Some(())
    }

    /// The moves that both versions have, and those into a step that only one has. [`NONE`] stays where it is.
    fn moves(&self, joint: Joint) -> Vec<([Id; 2], Via)> {
        let exits = [0, 1].map(|side| -> Vec<(Id, Via)> {
            let analysis = self.machines[side].analysis;
            match index(joint.steps[side]) {
                None => analysis.beginnings().into_iter().map(|to| (to as Id, Via::Move)).collect(),
                Some(from) => {
                    let edges = analysis.graph.edges_from(from);
                    edges.map(|edge| (edge.to as Id, edge.via(analysis.workflow))).collect()
                }
            }
        });
        let mut moves = Vec::new();
        for side in [1, 0] {
            for &(to, via) in exits[side].iter().rev() {
                let partner = self.partners[side][to as usize];
                // A task can be created in any step. A move of both is added once, as the new version's.
                let is_due = partner == NONE
                    || joint.steps[1 - side] == NONE && via == Via::Move
                    || side == 1 && exits[0].contains(&(partner, via));
                moves.extend(
                    is_due.then_some((if side == 0 { [to, partner] } else { [partner, to] }, via)),
                );
            }
        }
        moves
    }

    /// Where a drag leads depends on the step left only by its end policy, so each task is dragged once.
    fn add_drags(&mut self, joint: Joint, moves: &mut Vec<([Id; 2], Via)>) {
        let [old, here] = joint.steps;
        if here == NONE || old == NONE || self.partners[1][here as usize] != old {
            return;
        }
        let completes = [0, 1].map(|side| Id::from(self.completes(joint, side)));
        let drag = |to: Id| {
            Some(([self.partners[1][to as usize], to], Via::Move)).filter(|own| own.0[0] != NONE)
        };
        match self.dragged.get_mut(&Joint { steps: completes, ..joint }) {
            Some(left_out) if [NONE, here].contains(left_out) => {}
            Some(left_out) => moves.extend(drag(std::mem::replace(left_out, NONE))),
            None => {
                self.dragged.insert(Joint { steps: completes, ..joint }, here);
                moves.extend(
                    (0..self.partners[1].len() as Id).filter(|&to| to != here).filter_map(drag),
                );
            }
        }
    }

    fn completes(&self, joint: Joint, side: usize) -> bool {
        index(joint.steps[side])
            .is_some_and(|from| self.machines[side].tables.steps[from].completes)
    }

    fn make(&mut self, from: Joint, link: Link, to: [Id; 2], via: Via, observe: Observer<'_, 'a>) {
        let mut entered = std::mem::take(&mut self.entered);
        for (side, entered) in entered.iter_mut().enumerate() {
            let (completes, is_kandev) = (self.completes(from, side), from.creation.is_kandev());
            let (machine, state) = (&mut self.machines[side], from.states[side]);
            entered.clear();
            match index(to[side]) {
                None => entered.push(Entered::unmoved(state)),
                Some(to) if from.steps[side] == NONE => machine.create(to, from.creation, entered),
                Some(to) => machine.enter(state, Entry { to, via, completes, is_kandev }, entered),
            }
        }
        let steps = [0, 1].map(|side| if to[side] == NONE { from.steps[side] } else { to[side] });
        for pair in self.matched(&entered) {
            let states = pair.map(|own| own.state);
            let waits =
                [0, 1].map(|side| steps[side] != NONE && states[side].waiting_pick().is_some());
            let has_waited = from.has_waited || waits.contains(&true);
            let joint = Joint { steps, states, has_waited, ..from };
            let holds = |side: usize| self.machines[side].router.holds_turn(states[side].sessions);
            if joint.turn != NONE && !holds(0) && !holds(1) {
                continue;
            }
            self.found.entry(joint).or_insert(link);
            if to.contains(&NONE) || waits.contains(&true) {
                continue;
            }
            observe(&Meeting { machines: &self.machines, joint, link, entered: pair });
            if self.turns != Turns::None && joint.turn == NONE {
                let states = [0, 1].map(|side| State {
                    sessions: self.machines[side].router.with_turn(states[side].sessions),
                    ..states[side]
                });
                let turn = if self.turns == Turns::Apart { to[1] } else { 0 };
                self.found
                    .entry(Joint { states, turn, ..joint })
                    .or_insert(Link { origin: to[1], ..link });
            }
        }
        self.entered = entered;
    }

    /// An entry has a result for each thing that a person may do: pick an agent, leave the task without a session,
    /// or start its agent. Each result goes with those of the other version that differ from it the least in that.
    fn matched<'e>(&self, [old, new]: &'e [Vec<Entered<'a>>; 2]) -> Vec<[&'e Entered<'a>; 2]> {
        let distance = |pair: [&Entered<'_>; 2]| {
            let [a, b] = [0, 1].map(|side| {
                let Entered { state, via, .. } = *pair[side];
                let family = self.machines[side].tables.families.get_index(state.family as usize);
                (state.waiting_pick().is_some(), family, via, state.snapshot == NONE)
            });
            let families = if a.1 == b.1 { 0 } else { 1 + u8::from(a.1.and(b.1).is_some()) };
            (a.0 != b.0, families, a.2 != b.2, a.3 != b.3)
        };
        let mut pairs =
            Vec::from_iter(old.iter().flat_map(|old| new.iter().map(move |new| [old, new])));
        if old.len() > 1 && new.len() > 1 {
            let distances = Vec::from_iter(pairs.iter().copied().map(distance));
            let of_old = Vec::from_iter(distances.chunks(new.len()).map(|row| row.iter().min()));
            let of_new = Vec::from_iter(
                (0..new.len()).map(|at| distances[at..].iter().step_by(new.len()).min()),
            );
            let mut places = distances.iter().enumerate();
            pairs.retain(|_| {
                places.next().is_some_and(|(at, own)| {
                    [of_old[at / new.len()], of_new[at % new.len()]].contains(&Some(own))
                })
            });
        }
        pairs
    }

    /// The new version's steps of a way that ends in `step`, from where the task begins: at most the last 64.
    pub(super) fn path(&self, step: Id, link: Link) -> Vec<usize> {
        let found = |link: &Link| self.found.get_index(link.previous as usize);
        let earlier = std::iter::successors(found(&link), |(_, link)| found(link));
        let steps = [step].into_iter().chain(earlier.map(|(joint, _)| joint.steps[1]));
        let mut path = Vec::from_iter(steps.take(64).filter_map(index));
        path.dedup();
        path.reverse();
        path
    }
}
