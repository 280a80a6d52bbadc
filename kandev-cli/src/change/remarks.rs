//! What a change tells its author.

use kandev_lint::{Checker, render};
use kandev_pathflow::Moves;
use kandev_rules::{Document, Severity};

const MOST_LINES: usize = 20;

/// The steps that an ordinary task now runs otherwise, and the warnings that are new.
pub fn effects(checker: &Checker<'_>, old: &str, new: &str) -> Vec<String> {
    if old == new {
        return Vec::new();
    }
    let old_reading = Document::read(old);
    let new_reading = Document::read(new);
    let before = old_reading.document().map(Document::workflows).unwrap_or_default();
    let after = new_reading.document().map(Document::workflows).unwrap_or_default();
    let changes = checker.clone().with_moves(Moves::Board).diff(before, after);
    let steps = render::effects(&changes, checker.catalogue()).into_iter();
    [first_few(steps, "diff"), new_findings(checker, old, new, Severity::Warning)].concat()
}

/// A line for each finding of at least this severity that only the new text has.
pub fn new_findings(checker: &Checker<'_>, old: &str, new: &str, least: Severity) -> Vec<String> {
    let findings = checker.new_findings(old, new, least);
    let lines = render::by_cause(&findings).map(|finding| {
        let severity = if finding.severity == Severity::Error { "error" } else { "warning" };
        format!("{severity}[{}]: {}", finding.code, finding.message)
    });
    first_few(lines, "check")
}

fn first_few(mut lines: impl Iterator<Item = String>, command: &str) -> Vec<String> {
    let mut few: Vec<String> = lines.by_ref().take(MOST_LINES).collect();
    if lines.next().is_some() {
        few.push(format!("and more: `kandev-workflow {command}` lists them"));
    }
    few
}
