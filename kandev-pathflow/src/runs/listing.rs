//! The states of a finished search that say what a step runs with, by node and without repeats.

use foldhash::HashSet;

use super::detail::Detail;
use super::machine::Machine;
use super::search::Search;
use super::state::{State, StateAt};
use super::tables::PICKED;
use super::{Id, NONE, Setup};

/// What tells one [`Setup`] from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Key {
    pub(super) launch: Id,
    pub(super) family: Id,
    pub(super) values: Id,
    pub(super) mode: Id,
}

impl Key {
    pub(super) fn packed(self) -> u128 {
        [self.launch, self.family, self.values, self.mode]
            .into_iter()
            .fold(0, |all, own| all << 32 | u128::from(own))
    }
}

/// What a state says of the active session.
#[derive(Debug, Clone, Copy)]
pub(super) struct Listed {
    pub(super) key: Key,
    pub(super) is_original: bool,
    pub(super) is_on_first_model: bool,
    /// Its number in the search.
    pub(super) number: Id,
}

#[derive(Debug)]
pub(super) struct Listing {
    /// By node, and then in the order found.
    listed: Vec<Listed>,
    /// Where each node's begin, and where the last one's end.
    bounds: Vec<usize>,
}

impl Listing {
    pub(super) fn new(search: &Search<'_>) -> Self {
        let machine = &search.machine;
        let nodes = machine.tables.steps.len()
            + search.drags.as_ref().map_or(0, |drags| drags.shared_nodes());
        // Only a task in another session has more to its state than what it runs with.
        let (mut listed, mut others) = (Vec::with_capacity(search.found.len()), HashSet::default());
        let mut bounds = vec![0; nodes + 2];
        for (number, &StateAt(node, state)) in (0..).zip(search.found.keys()) {
            let Some(own) = machine.listed(state) else { continue };
            let Key { launch, mode, .. } = own.key;
            if own.is_original
                || others.insert(
                    Key { launch, mode, family: node, values: own.is_on_first_model.into() }
                        .packed(),
                )
            {
                listed.push((node as usize, Listed { number, ..own }));
                bounds[node as usize + 2] += 1;
            }
        }
        (2..bounds.len()).for_each(|node| bounds[node] += bounds[node - 1]);
        let mut by_node = Vec::from_iter(listed.iter().map(|&(_, own)| own));
        for (node, own) in listed {
            by_node[bounds[node + 1]] = own;
            bounds[node + 1] += 1;
        }
        Self { listed: by_node, bounds }
    }

    pub(super) fn at(&self, node: Id) -> &[Listed] {
        &self.listed[self.bounds[node as usize]..self.bounds[node as usize + 1]]
    }
}

impl Machine<'_> {
    /// `None` for a state that says nothing of what a step runs with.
    pub(super) fn listed(&self, state: State) -> Option<Listed> {
        if state.waiting_pick().is_some() || state.values == NONE {
            return None;
        }
        let original =
            Some(self.router.original(state.sessions)).filter(|own| !own.is_unnoticed_pick)?;
        let (session, is_original) = self.router.active(state.sessions);
        let (tables, launch) = (&self.tables, self.tables.launch_of(session.launch));
        let (family, values) =
            if is_original { (state.family, state.values) } else { (launch.family, launch.values) };
        let is_on_first_model =
            tables.launches.get_index(original.launch as usize).is_some_and(|first| {
                let [now, then] =
                    [values, first.values].map(|values| &tables.values[values as usize].model);
                (session.launch == original.launch || now.is_some() && family == first.family)
                    && now == then
            });
        let key = Key { launch: session.launch, family, values, mode: session.mode };
        Some(Listed { key, is_original, is_on_first_model, number: NONE })
    }

    pub(super) fn setup(&self, Listed { key, is_original, .. }: Listed) -> Setup<'_> {
        let (tables, launch) = (&self.tables, self.tables.launch_of(key.launch));
        let values = &tables.values[key.values as usize];
        let knows_options = !is_original || self.detail != Detail::Models;
        Setup {
            family: tables.families.get_index(key.family as usize).map(String::as_str),
            model: values.model.as_deref(),
            config_options: knows_options.then_some(&values.config_options),
            mode: tables.modes.get_index(key.mode as usize).map(String::as_str),
            profile_id: launch.profile_id.as_deref().filter(|_| key.launch != PICKED),
        }
    }
}
