//! Peak heap of reading and analysis. It is a program of its own because counting slows allocation.

use std::error::Error;
use std::process::ExitCode;

use kandev_acp_model::Catalogue;
use kandev_benches::{SIZES, Table, workflow};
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
    Ok(table.finish())
}
