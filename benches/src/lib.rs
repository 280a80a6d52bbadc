//! What the benchmarks share: a seeded workload, timing, and a table of ratios.

mod table;
mod timing;
mod typist;
mod workload;

pub use table::Table;
#[cfg(feature = "runtime")]
pub use timing::entries;
pub use timing::{Task, medians, task};
pub use typist::Typist;
pub use workload::{FAMILIES, SIZES, two_models, workflow};
