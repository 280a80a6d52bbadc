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

    /// Prints a ratio whose target is out of reach, for a reason that the manual gives. It fails only
    /// above `ceiling`.
    pub fn known_miss(&mut self, name: &str, ratio: f64, target: f64, ceiling: f64) {
        self.has_missed |= ratio > ceiling;
        let verdict = if ratio > ceiling {
            "MISSED"
        } else if ratio > target {
            "missed, as documented"
        } else {
            "ok"
        };
        println!("  {name:<52} {ratio:>9.3}  target {target:<5} {verdict}; ceiling {ceiling}");
    }

    /// Failure if a target was missed.
    pub fn finish(self) -> ExitCode {
        ExitCode::from(u8::from(self.has_missed))
    }
}
