//! Whether `audit`'s memory grows with the turns. Counting slows our allocator and not SQLite's, so this is not part of
//! the timed benchmark.

use std::error::Error;
use std::process::ExitCode;

use kandev_benches::{Table, checker_of_turns, database_of_turns};
use kandev_live::{AuditOptions, Database, GroupBy};
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let folder = tempfile::tempdir()?;
    let checker = checker_of_turns()?;
    let mut peaks = Vec::new();
    for turns in [10_000, 100_000] {
        let path = folder.path().join(format!("{turns}.db"));
        database_of_turns(&path, turns)?;
        let database = runtime.block_on(Database::open(&path.to_string_lossy().parse()?))?;
        HEAP.reset_peak_usage();
        for by in [GroupBy::Step, GroupBy::Day, GroupBy::Workflow, GroupBy::Model] {
            let mut options = AuditOptions::default();
            options.by = by;
            if runtime.block_on(database.audit(&checker, &options))?.total.turns != turns {
                return Err("the audit has missed turns".into());
            }
        }
        peaks.push(HEAP.peak_usage() as f64);
    }
    let mut table = Table::default();
    table.ratio("peak heap at 100,000 turns / at 10,000", peaks[1] / peaks[0], Some(1.25));
    Ok(table.finish())
}
