//! What the benchmarks share: a seeded workload, timing, and a table of ratios.

mod table;
mod timing;
mod typist;
mod workload;

pub use table::Table;
pub use timing::{Task, medians, task};
pub use typist::Typist;
pub use workload::{FAMILIES, SIZES, pinned_workflow, set_step, two_models, workflow};
