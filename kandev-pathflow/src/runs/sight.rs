//! Which steps have another step's turns in their conversation.

use serde::Serialize;

use super::detail::Detail;
use super::run::Way;
use super::search::{MOST_WORK, Plan, Search};
use super::state::StateAt;
use super::{Assumptions, Id};
use crate::Analysis;

/// What setting a search up costs for each step and edge, in its units of work.
const SET_UP: usize = 3;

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

/// Who has seen one step's turns. [`Analysis::sights`] makes it.
#[derive(Debug)]
pub struct Sight<'a> {
    origin: usize,
    search: Search<'a>,
    by_node: Vec<Ways>,
}

/// The kinds of way that lead to a node.
#[derive(Debug, Clone, Copy, Default)]
struct Ways {
    holds: bool,
    skips: bool,
    /// The shortest that has been through the origin, and lacks its turn.
    misses: Option<Way>,
}

impl<'a> Analysis<'a> {
    /// A [`Sight`] for each of these steps. Each takes a search of its own, and all share one budget,
    /// which some hundreds of steps spend. The items after that are `None`, as is one for no step.
    pub fn sights<'s>(
        &'s self,
        assumptions: &'s Assumptions,
        origins: &'s [usize],
    ) -> impl Iterator<Item = Option<Sight<'s>>> + use<'a, 's> {
        let mut budget = MOST_WORK.saturating_sub(origins.len() * self.graph.size() * SET_UP);
        origins.iter().map(move |&origin| {
            if budget == 0 || origin >= self.graph.steps() {
                return None;
            }
            let plan = Plan { detail: Detail::TurnOf(origin), budget, shares_nodes: true };
            let search = Search::run(self, assumptions, plan, &mut |_| {});
            budget = budget.saturating_sub(search.machine.work());
            search.is_complete.then(|| Sight::new(origin, search))
        })
    }
}

impl<'a> Sight<'a> {
    fn new(origin: usize, search: Search<'a>) -> Self {
        let (router, mut by_node) = (&search.machine.router, Vec::<Ways>::new());
        for (&StateAt(node, state), trace) in &search.found {
            if state.waiting_pick().is_some() {
                continue;
            }
            by_node.resize(by_node.len().max(node as usize + 1), Ways::default());
            let ways = &mut by_node[node as usize];
            if router.active(state.sessions).0.holds_turn {
                ways.holds = true;
            } else if router.original(state.sessions).has_had_turn {
                ways.misses.get_or_insert(trace.way);
            } else {
                ways.skips = true;
            }
        }
        Self { origin, search, by_node }
    }

    /// The index of the step whose turns these are.
    pub fn origin(&self) -> usize {
        self.origin
    }

    /// `None` for the origin itself, and for a step that never comes after it.
    pub fn from(&self, step: usize) -> Option<Seen> {
        let Ways { holds, skips, misses } = self.ways(step);
        match (holds, misses.is_some()) {
            (true, false) => Some(if skips { Seen::IfEntered } else { Seen::Always }),
            (true, true) => Some(Seen::Sometimes),
            (false, misses) => misses.then_some(Seen::Never),
        }
    }

    /// A way through the origin to this step, after which the step lacks the origin's turns.
    pub fn path_without(&self, step: usize) -> Option<Vec<usize>> {
        Some(self.search.path(Way { to: step as Id, ..self.ways(step).misses? }))
    }

    fn ways(&self, step: usize) -> Ways {
        let nodes = self.search.nodes(step).filter(|_| step != self.origin);
        nodes.filter_map(|node| self.by_node.get(node as usize)).fold(
            Ways::default(),
            |all, own| {
                let (holds, skips) = (all.holds || own.holds, all.skips || own.skips);
                Ways { holds, skips, misses: all.misses.or(own.misses) }
            },
        )
    }
}
