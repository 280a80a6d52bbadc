//! From an edit's bytes to the bytes of its diagnostics, against `check`'s own reading and analysis.

use std::error::Error;
use std::process::ExitCode;

use kandev_benches::{Table, Typist, medians, task};
use kandev_lint::Checker;
use kandev_rules::Document;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut table = Table::default();
    for size in [20, 1_000] {
        let (mut typist, checker) = (Typist::new(size)?, Checker::default());
        let text = typist.text().to_owned();
        let times = medians([
            task(|| drop(checker.check(&Document::read(&text)))),
            task(|| assert!(typist.edit().is_ok_and(|bytes| bytes > 0))),
        ]);
        println!("{size} steps: check = {:.2} ms", times[0] * 1e3);
        table.ratio("edit to diagnostics / check", times[1] / times[0], Some(2.2));
    }
    Ok(table.finish())
}
