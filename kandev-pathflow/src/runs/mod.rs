//! What each step runs with: a search over a task's sessions, routed as the engine routes them.
//!
//! The exact answer can be exponential in the board. So a search has a budget, and one that spends it
//! is repeated with less [`Detail`](machine::Detail).

mod answer;
mod compare;
mod machine;
mod router;
mod rule_reach;
mod search;
mod terrain;

use kandev_rules::Descriptor;

pub use answer::{Basis, Run, Runs, Setup};
pub use compare::{Departure, Difference};
pub use rule_reach::{Obstacle, RuleReach, Switch};

/// A number in one of a search's tables.
type Id = u32;
type Table<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

const NONE: Id = Id::MAX;

fn intern<T: std::hash::Hash + Eq>(table: &mut Table<T>, item: T) -> Id {
    table.insert_full(item).0 as Id
}

/// What the caller knows and the file doesn't say.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Assumptions {
    /// The name of the agent that a person picks. Without it, that may be any.
    pub family: Option<String>,
    /// What each profile id of stored steps stands for.
    pub profiles: std::collections::BTreeMap<String, Descriptor>,
}
