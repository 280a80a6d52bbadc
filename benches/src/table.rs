//! Prints ratios beside their targets.

use std::process::ExitCode;

/// Remembers whether any target was missed.
#[derive(Debug, Default)]
pub struct Table {
    has_missed: bool,
}

impl Table {
    /// Prints a ratio, and the most that it may be if it has a target.
    pub fn ratio(&mut self, name: &str, ratio: f64, target: Option<f64>) {
        let is_miss = target.is_some_and(|target| ratio > target);
        self.has_missed |= is_miss;
        let verdict = target
            .map(|target| format!("target {target:<5} {}", if is_miss { "MISSED" } else { "ok" }));
        println!("  {name:<52} {ratio:>9.3}  {}", verdict.unwrap_or_default());
    }

    /// Failure if a target was missed.
    pub fn finish(self) -> ExitCode {
        ExitCode::from(u8::from(self.has_missed))
    }
}
