//! What each step runs with: one breadth-first search over what people do with a task.
//!
//! The search plays every action (create a task, move it, drag it, start its agent) on every state of a task that it has
//! reached, and records each result. All answers are then read from that record.
//!
//! Sessions don't change each other's settings. So each task in the search keeps track of the sessions of one profile,
//! and of the settings of one of those sessions. The search then grows with the sum of the profiles, where whole tasks
//! would make it grow with their product.
//!
//! # Words
//!
//! | Word | Meaning |
//! |---|---|
//! | column | A step as the search numbers it: the steps of each version in turn, then those of other workflows |
//! | side | Which version of the workflow. There is one, or two when an edit is compared. `N` is their number. |
//! | stop | Where a task is: a column for each side |
//! | runner | The host that runs a task: the engine, or the released Kandev |
//! | launch | What a new session starts with: profile, agent, model, options and mode |
//! | watched | The launch whose profile's sessions a task keeps track of |
//! | followed | The one watched session whose settings the task keeps track of |
//! | node | A state of the search: a stop, and the task on each side |
//! | entry | One recorded action, which leads to a node |
//! | way | The chain of entries from a task's creation to some entry |
//! | cause | The rarest thing that people did on a way. See [`RunCause`]. |
//!
//! # Files, in the order to read them
//!
//! 1. `task` has the states of a task and the actions on it. `pool` keeps those states small, and `nodes` numbers them.
//! 2. `columns` has what entering each step does, and `workspace` the steps of other workflows.
//! 3. `sessions` asks the [`Ledger`](kandev_rules::Ledger) which session runs a step.
//! 4. `machine` applies one action to one task, `ways` lists the possible actions, and `search` tries them all.
//! 5. `answer`, `story`, `rule_reach`, `sight` and `compare` read the record. `along` uses the machine without a search.

mod along;
mod answer;
mod assumptions;
mod cause;
mod columns;
mod compare;
mod machine;
mod nodes;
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
