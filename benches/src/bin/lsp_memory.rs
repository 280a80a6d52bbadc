//! The language server's heap over 10,000 edits. It is a program of its own because counting slows allocation.

use std::error::Error;
use std::process::ExitCode;

use kandev_benches::{Table, Typist};
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut typist = Typist::new(20)?;
    let mut after = |edits: usize| {
        (0..edits).try_for_each(|_| typist.edit().map(drop)).map(|()| HEAP.current_usage())
    };
    let (early, late) = (after(100)?, after(10_000)?);
    let mut table = Table::default();
    table.ratio("heap after 10,000 more edits / after 100", late as f64 / early as f64, Some(1.01));
    Ok(table.finish())
}
