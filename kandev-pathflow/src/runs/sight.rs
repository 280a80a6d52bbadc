//! Which steps have another step's turns in their conversation.
//!
//! Turns don't change what happens to a task, so they need no search of their own. They flow along the entries of one,
//! for 64 steps at a time.

use serde::Serialize;

use super::search::{Entry, Search};
use super::{NamedStep, Runs};

/// On which ways to a step its conversation holds an earlier step's latest turns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Seen {
    /// On every way.
    Always,
    /// On every way that leads through the earlier step. Others skip it.
    IfEntered,
    /// On some of the ways that lead through it.
    Sometimes,
    /// On none of them.
    Never,
}

/// Where a step's latest turn is: bit 0 is set if the first version's followed session holds it, and bit 1 for the second's.
pub(super) type Whereabouts = usize;

/// The task has had no turn in that step.
const NO_TURN: Whereabouts = 4;

/// For each [`Whereabouts`], one bit for each step whose turn may be there.
pub(super) type Turns = [u64; NO_TURN + 1];

pub(super) const ORIGINS_AT_ONCE: usize = u64::BITS as usize;

impl<const N: usize> Search<'_, N> {
    /// Where a turn is after an entry. `is_origin` says that the entry is into the turn's own step.
    fn after(entry: &Entry<N>, before: Whereabouts, is_origin: bool) -> Whereabouts {
        let sides = |holds: fn(&super::task::Effect) -> bool| {
            (0..N).filter(|&side| holds(&entry.effects[side])).map(|side| 1 << side).sum::<usize>()
        };
        match before {
            _ if is_origin => sides(|effect| effect.is_in_followed),
            NO_TURN => NO_TURN,
            _ => before & !sides(|effect| effect.resets_context),
        }
    }

    /// The last version's column in which an entry has a turn.
    fn turn_column(&self, entry: &Entry<N>) -> Option<usize> {
        let node = self.node(entry);
        let has_turn = self.ways.is_one_step(node.at)
            && node.tasks.iter().all(|task| task.started().is_some());
        node.at[N - 1].filter(|_| has_turn).map(usize::from)
    }

    /// For each node, where the turns of these columns may be. There are at most [`ORIGINS_AT_ONCE`].
    pub(super) fn turns(&self, origins: &[usize]) -> Vec<Turns> {
        let mut bit_of = vec![0_u64; self.machine.columns.all.len()];
        origins.iter().enumerate().for_each(|(bit, &column)| bit_of[column] = 1 << bit);
        let origin_bits = Vec::from_iter(
            self.entries
                .iter()
                .map(|entry| self.turn_column(entry).map_or(0, |column| bit_of[column])),
        );
        let mut turns = vec![Turns::default(); self.nodes.len()];
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (entry, &origin_bit) in self.entries.iter().zip(&origin_bits) {
                let before = self
                    .previous(entry)
                    .map_or([0, 0, 0, 0, u64::MAX], |previous| turns[previous.node as usize]);
                let mut after = turns[entry.node as usize];
                for (whereabouts, bits) in before.into_iter().enumerate() {
                    after[Self::after(entry, whereabouts, false)] |= bits & !origin_bit;
                }
                after[Self::after(entry, NO_TURN, true)] |= origin_bit;
                has_changed |= std::mem::replace(&mut turns[entry.node as usize], after) != after;
            }
        }
        turns
    }

    /// Where the turns may be as an entry's own turn begins. `turns` is from [`Self::turns`].
    pub(super) fn turns_on_arrival(&self, entry: &Entry<N>, turns: &[Turns]) -> Turns {
        let mut on_arrival = Turns::default();
        if let Some(previous) = self.previous(entry) {
            for (before, bits) in turns[previous.node as usize].into_iter().enumerate() {
                on_arrival[Self::after(entry, before, false)] |= bits;
            }
        }
        on_arrival
    }

    /// A way to an entry that `is_wanted`, as whose turn begins the last turn of the column `origin` has these whereabouts.
    pub(super) fn way_with_turn(
        &self,
        origin: usize,
        whereabouts: Whereabouts,
        is_wanted: impl Fn(&Entry<N>) -> bool,
    ) -> Vec<&Entry<N>> {
        // For each node and whereabouts: the entry that first led there, and the whereabouts before it.
        let mut came_by = vec![[None::<(u32, Whereabouts)>; NO_TURN + 1]; self.nodes.len()];
        let (mut has_changed, mut last) = (true, None);
        while last.is_none() && std::mem::take(&mut has_changed) {
            for (number, entry) in (0..).zip(&self.entries) {
                for before in 0..=NO_TURN {
                    let is_possible = self.previous(entry).map_or(before == NO_TURN, |previous| {
                        came_by[previous.node as usize][before].is_some()
                    });
                    if is_possible {
                        let after =
                            Self::after(entry, before, self.turn_column(entry) == Some(origin));
                        let slot = &mut came_by[entry.node as usize][after];
                        has_changed |= slot.is_none();
                        slot.get_or_insert((number, before));
                        if Self::after(entry, before, false) == whereabouts && is_wanted(entry) {
                            last.get_or_insert((number, before));
                        }
                    }
                }
            }
        }
        let earlier = |&(number, before): &(u32, Whereabouts)| {
            came_by[self.previous(&self.entries[number as usize])?.node as usize][before]
        };
        let mut way = Vec::from_iter(
            std::iter::successors(last, earlier).map(|(number, _)| &self.entries[number as usize]),
        );
        way.reverse();
        way
    }
}

const LACKED: Whereabouts = 0;
const HELD: Whereabouts = 1;

/// For each step, which of some steps' turns it has seen. [`Runs::sights`] makes it.
#[derive(Debug, Clone)]
pub struct Sights(Vec<Vec<(usize, Seen)>>);

impl Sights {
    /// Those of the origins that a task can have been in before this step, in their order, without the step itself.
    pub fn of(&self, step: usize) -> &[(usize, Seen)] {
        self.0.get(step).map_or(&[], Vec::as_slice)
    }
}

impl Runs<'_> {
    /// Who has seen the turns of the steps with these indices. An index that is no step's is passed over.
    #[doc(hidden)]
    pub fn sights(&self, origins: &[usize]) -> Sights {
        let mut by_step = vec![Vec::new(); self.analysis().graph.steps()];
        let origins =
            Vec::from_iter(origins.iter().copied().filter(|&origin| origin < by_step.len()));
        for origins in origins.chunks(ORIGINS_AT_ONCE) {
            let turns = self.search.turns(origins);
            for (step, seen) in by_step.iter_mut().enumerate() {
                let mut possible = Turns::default();
                for (_, entry) in self.entries(step) {
                    possible
                        .iter_mut()
                        .zip(turns[entry.node as usize])
                        .for_each(|(all, bits)| *all |= bits);
                }
                for (bit, &origin) in
                    origins.iter().enumerate().filter(|&(_, &origin)| origin != step)
                {
                    let when = match [HELD, LACKED, NO_TURN]
                        .map(|whereabouts| possible[whereabouts] >> bit & 1 == 1)
                    {
                        [true, false, false] => Seen::Always,
                        [true, false, true] => Seen::IfEntered,
                        [true, true, _] => Seen::Sometimes,
                        [false, true, _] => Seen::Never,
                        [false, false, _] => continue,
                    };
                    seen.push((origin, when));
                }
            }
        }
        Sights(by_step)
    }

    /// A way through `origin` to `step`, after which the step lacks the origin's turns; empty if there is none.
    #[doc(hidden)]
    pub fn path_without_turn(&self, origin: usize, step: usize) -> Vec<NamedStep<'_>> {
        let is_in_step = |entry: &Entry<1>| {
            entry.effects[0].is_in_followed
                && self.search.node(entry).at[0].map(usize::from) == Some(step)
        };
        let way = self.search.way_with_turn(origin, LACKED, is_in_step);
        self.search.columns_along(way, 0).into_iter().map(|column| column.named).collect()
    }
}
