//! What each step runs with: a search over a task's sessions, routed as the engine routes them.
//!
//! From the bottom up: `tables` numbers the workflow, `router` follows sessions, `machine` adds rules
//! and the two hosts, `search` visits every state, and `answer` reads the states as runs. `sight` reads
//! them for what a step has seen. `pair` takes a task through two versions at once, and `compare` reads that.
//!
//! The exact answer can be exponential in the board. So a search has a budget, and one that spends it
//! is repeated with less [`Detail`](detail::Detail).

mod along;
mod answer;
mod assumptions;
mod compare;
mod detail;
mod drags;
mod entries;
mod listing;
mod machine;
mod pair;
mod router;
mod rule_reach;
mod run;
mod search;
mod sight;
mod state;
mod tables;
mod trace;

pub use along::KandevRun;
pub use answer::Runs;
pub use assumptions::{Assumptions, Host, Moves, Quirk};
pub use compare::{Comparison, Contrast, Difference, TurnChange, Versions};
pub use rule_reach::{Obstacle, RuleReach, Switch};
pub use run::{Basis, Run, Setup};
pub use sight::{Seen, Sight};

/// A number in one of a search's tables.
type Id = u32;
type Table<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

const NONE: Id = Id::MAX;

fn intern<T: std::hash::Hash + Eq>(table: &mut Table<T>, item: T) -> Id {
    table.insert_full(item).0 as Id
}

/// A step's index, unless it is [`NONE`].
fn index(step: Id) -> Option<usize> {
    (step != NONE).then_some(step as usize)
}
