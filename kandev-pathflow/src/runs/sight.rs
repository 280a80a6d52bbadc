//! Which steps have another step's turns in their conversation.
//!
//! A step has *seen* an earlier step, the *origin*, if both ran in one session with no context reset between them. The
//! *whereabouts* of the origin's latest turn say whether the followed session still holds that turn.
//!
//! Turns don't change what happens to a task, so they need no search of their own. The whereabouts are passed along the
//! entries of a finished search until nothing changes. Each origin is one bit of a `u64`, so one run serves 64 origins.

use serde::Serialize;

use super::search::{Entry, Search};
use super::task::Effect;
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

/// Where an origin's latest turn is, or else [`NO_TURN`]. Bit 0 is set if the followed session holds the turn in the
/// first version, and bit 1 if it does in the second.
pub(super) type Whereabouts = usize;

/// The task has had no turn in the origin.
const NO_TURN: Whereabouts = 4;

/// For each [`Whereabouts`], one bit for each origin whose turn may be there.
pub(super) type Turns = [u64; NO_TURN + 1];

/// A task that is being created has had no turn in any origin.
const NO_TURNS_YET: Turns = [0, 0, 0, 0, u64::MAX];

pub(super) const ORIGINS_AT_ONCE: usize = u64::BITS as usize;

impl<const N: usize> Search<'_, N> {
    /// Where a turn is after an entry. `is_origin` says that the entry is into the turn's own step.
    fn after(entry: &Entry<N>, before: Whereabouts, is_origin: bool) -> Whereabouts {
        let sides_where = |holds: fn(&Effect) -> bool| {
            (0..N).filter(|&side| holds(&entry.effects[side])).map(|side| 1 << side).sum::<usize>()
        };
        if is_origin {
            sides_where(|effect| effect.is_in_followed)
        } else if before == NO_TURN {
            NO_TURN
        } else {
            before & !sides_where(|effect| effect.resets_context)
        }
    }

    /// The column, in the last version, in which the task has a turn after this entry. It has none unless it has a
    /// session, and is in the same step, in all versions.
    fn turn_column(&self, entry: &Entry<N>) -> Option<usize> {
        let node = self.node(entry);
        let has_turn = self.ways.is_one_step(node.stop)
            && node.tasks.iter().all(|task| task.started().is_some());
        if has_turn { node.stop[N - 1].map(usize::from) } else { None }
    }

    /// For each node, where the turns of these columns may be. Give at most [`ORIGINS_AT_ONCE`] columns.
    pub(super) fn turns(&self, origins: &[usize]) -> Vec<Turns> {
        let mut bit_of = vec![0_u64; self.machine.columns.all.len()];
        for (bit, &column) in origins.iter().enumerate() {
            bit_of[column] = 1 << bit;
        }
        let origin_bits = Vec::from_iter(
            self.entries
                .iter()
                .map(|entry| self.turn_column(entry).map_or(0, |column| bit_of[column])),
        );
        let mut turns = vec![Turns::default(); self.nodes.len()];
        let mut has_changed = true;
        while has_changed {
            has_changed = false;
            for (entry, &origin_bit) in self.entries.iter().zip(&origin_bits) {
                let before = match self.previous(entry) {
                    Some(previous) => turns[previous.node as usize],
                    None => NO_TURNS_YET,
                };
                let mut after = turns[entry.node as usize];
                for (whereabouts, bits) in before.into_iter().enumerate() {
                    after[Self::after(entry, whereabouts, false)] |= bits & !origin_bit;
                }
                after[Self::after(entry, NO_TURN, true)] |= origin_bit;
                let known = &mut turns[entry.node as usize];
                has_changed |= *known != after;
                *known = after;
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

    /// A way to a wanted entry, on whose arrival the latest turn of the column `origin` has these whereabouts.
    /// The way is empty if there is none.
    pub(super) fn way_with_turn(
        &self,
        origin: usize,
        whereabouts: Whereabouts,
        is_wanted: impl Fn(&Entry<N>) -> bool,
    ) -> Vec<&Entry<N>> {
        // For each node and whereabouts: the entry that first led there, and the whereabouts before it.
        let mut came_by = vec![[None::<(u32, Whereabouts)>; NO_TURN + 1]; self.nodes.len()];
        let mut last = None;
        let mut has_changed = true;
        while last.is_none() && has_changed {
            has_changed = false;
            for (number, entry) in (0..).zip(&self.entries) {
                for before in 0..=NO_TURN {
                    let is_possible = match self.previous(entry) {
                        Some(previous) => came_by[previous.node as usize][before].is_some(),
                        None => before == NO_TURN,
                    };
                    if !is_possible {
                        continue;
                    }
                    let is_origin = self.turn_column(entry) == Some(origin);
                    let slot =
                        &mut came_by[entry.node as usize][Self::after(entry, before, is_origin)];
                    if slot.is_none() {
                        *slot = Some((number, before));
                        has_changed = true;
                    }
                    let on_arrival = Self::after(entry, before, false);
                    if on_arrival == whereabouts && is_wanted(entry) {
                        last.get_or_insert((number, before));
                    }
                }
            }
        }

        let mut way = Vec::new();
        while let Some((number, before)) = last {
            let entry = &self.entries[number as usize];
            way.push(entry);
            last =
                self.previous(entry).and_then(|previous| came_by[previous.node as usize][before]);
        }
        way.reverse();
        way
    }
}

// The whereabouts in a search of one version.
const LACKED: Whereabouts = 0;
const HELD: Whereabouts = 1;

/// For each step, which of some steps' turns it has seen. [`Runs::sights`] makes it.
#[derive(Debug, Clone)]
pub struct Sights(Vec<Vec<(usize, Seen)>>);

impl Sights {
    /// The origins that a task can have been in before this step, in the order given. The step itself is left out.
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
                    for (all, bits) in possible.iter_mut().zip(turns[entry.node as usize]) {
                        *all |= bits;
                    }
                }
                for (bit, &origin) in origins.iter().enumerate() {
                    if origin != step
                        && let Some(when) = when_seen(&possible, bit)
                    {
                        seen.push((origin, when));
                    }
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
                && self.search.node(entry).stop[0].map(usize::from) == Some(step)
        };
        let way = self.search.way_with_turn(origin, LACKED, is_in_step);
        self.search.columns_along(way, 0).into_iter().map(|column| column.named).collect()
    }
}

/// Sums up the whereabouts that one origin's turn may have in a step; `None` if no way leads through the origin.
fn when_seen(possible: &Turns, origin_bit: usize) -> Option<Seen> {
    let may_be = |whereabouts: Whereabouts| (possible[whereabouts] >> origin_bit) & 1 == 1;
    match (may_be(HELD), may_be(LACKED)) {
        (true, false) if may_be(NO_TURN) => Some(Seen::IfEntered),
        (true, false) => Some(Seen::Always),
        (true, true) => Some(Seen::Sometimes),
        (false, true) => Some(Seen::Never),
        (false, false) => None,
    }
}
