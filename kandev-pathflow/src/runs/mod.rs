//! What each step runs with: one breadth-first search over what people do with a task.
//!
//! `columns` has what entering each step does, and `workspace` the steps of other workflows. `sessions` asks the
//! [`Ledger`](kandev_rules::Ledger) which session runs a step. `machine` applies one action to a `task` on one host, `ways`
//! lists the actions, and `search` tries them all. `answer`, `rule_reach`, `sight` and `compare` only read the result.
//!
//! Sessions don't change each other's settings. So a search watches the sessions of one profile at a time, and follows
//! the settings of one of those. Its size is then a sum over the profiles, where whole tasks would make it a product.

mod along;
mod answer;
mod assumptions;
mod cause;
mod columns;
mod compare;
mod machine;
mod pool;
mod rule_reach;
mod run;
mod search;
mod sessions;
mod sight;
mod story;
mod task;
mod ways;
mod workspace;

pub use along::KandevRun;
pub use answer::Runs;
pub use assumptions::{Assumptions, Host, KnownProfile, Moves};
pub use cause::{Quirk, RunCause};
pub use compare::{Contrast, TurnChange, Versions};
pub use rule_reach::{Departure, Obstacle, RuleReach};
pub use run::{Basis, NamedStep, RuleValue, Run, Setup};
pub use search::TooLarge;
pub use sight::{Seen, Sights};
pub(crate) use workspace::Workspace;
