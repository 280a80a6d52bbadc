//! What the benchmarks share: a seeded workload, timing, and a table of ratios.

mod table;
mod timing;
#[cfg(feature = "runtime")]
mod turns;
mod typist;
mod workload;

pub use table::Table;
#[cfg(feature = "runtime")]
pub use timing::entries;
pub use timing::{Task, medians, task};
#[cfg(feature = "runtime")]
pub use turns::{RECENT_TASKS, checker_of_turns, database_of_turns};
pub use typist::Typist;
pub use workload::{FAMILIES, SIZES, two_models, workflow};
