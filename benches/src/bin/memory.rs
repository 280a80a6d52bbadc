//! The heap of reading and analysis, and of the language server. Counting slows allocation, so nothing is timed here.

use std::error::Error;
use std::process::ExitCode;

use kandev_acp_model::Catalogue;
use kandev_benches::{SIZES, Table, Typist, workflow};
use kandev_pathflow::Analysis;
use kandev_rules::Document;
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let catalogue = Catalogue::builtin();
    let mut table = Table::default();
    let mut smaller = None;
    for size in SIZES {
        let json = workflow(size, 0).to_string();
        HEAP.reset_peak_usage();
        let before = HEAP.current_usage();
        let document: Document = json.parse()?;
        let carries = Analysis::new(&document.workflows()[0], catalogue).carries().count();
        let peak = (HEAP.peak_usage() - before) as f64;
        println!("{size} steps, {carries} carries: peak heap {:.0} KiB", peak / 1024.0);
        if let Some(smaller) = smaller.replace(peak) {
            table.ratio("memory / that of a tenth of the steps", peak / smaller, Some(12.0));
        }
    }
    let mut typist = Typist::new(20)?;
    let mut after = |edits: usize| {
        (0..edits).try_for_each(|_| typist.edit().map(drop)).map(|()| HEAP.current_usage() as f64)
    };
    let (early, late) = (after(100)?, after(10_000)?);
    table.ratio("language server, after 10,000 more edits / after 100", late / early, Some(1.01));
    Ok(table.finish())
}
