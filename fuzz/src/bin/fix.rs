//! A fix is declined, or leaves a valid document without carry-forward warnings.
#![no_main]

use kandev_lint::{Checker, Remedy, FixScope};
use kandev_rules::{Document, Severity};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let remedy = if text.len().is_multiple_of(2) { Remedy::Keep } else { Remedy::Restore };
    if let Ok(fixed) = Checker::default().fix(text, remedy, &FixScope::default()) {
        for finding in Checker::default().check(&Document::read(&fixed.document)) {
            assert!(finding.severity != Severity::Error && finding.code != "carry-forward");
        }
    }
});
