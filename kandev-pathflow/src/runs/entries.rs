//! What happens during an entry, and so isn't in the state after it.

use foldhash::{HashMap, HashSet};

use super::listing::Listed;
use super::search::Visit;
use super::state::State;
use super::trace::Trace;
use super::{Id, NONE};

pub(super) type ByNode = HashMap<Id, Vec<(Listed, Trace)>>;

#[derive(Debug, Default)]
pub(super) struct Entries {
    /// By node.
    pub(super) may_switch: Vec<bool>,
    pub(super) missed_restores: ByNode,
    pub(super) before_resets: ByNode,
    /// The node, whether it is of a reset, and the family and values of all that those two hold.
    known: HashSet<(Id, bool, Id, Id)>,
}

impl Entries {
    pub(super) fn note(&mut self, visit: &Visit<'_>) {
        let Visit { node, entered, before, earlier, machine, way, .. } = *visit;
        if !entered.via.runs_on_enter() {
            return;
        }
        if entered.turn.has_switched {
            self.may_switch.resize(self.may_switch.len().max(node as usize + 1), false);
            self.may_switch[node as usize] = true;
        }
        let mut if_new = |is_reset: bool, state: State| {
            machine
                .listed(state)
                .filter(|_| self.known.insert((node, is_reset, state.family, state.values)))
        };
        if entered.has_missed_restore
            && let Some(listed) = if_new(false, entered.state)
        {
            self.missed_restores.entry(node).or_default().push((listed, visit.trace()));
        }
        if machine.tables.steps[way.to as usize].resets
            && entered.turn.is_in_original
            && let Some(old) = before.filter(|old| old.snapshot != NONE)
            && let Some(listed) = if_new(true, State { values: old.values, ..entered.state })
        {
            let mut trace = visit.trace();
            (trace.original, trace.options) = (earlier.original, earlier.options);
            self.before_resets.entry(node).or_default().push((listed, trace));
        }
    }
}
