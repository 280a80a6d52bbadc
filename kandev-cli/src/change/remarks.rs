//! What a change tells its author.

use kandev_acp_model::Quoted;
use kandev_lint::{Checker, Finding, Migration, render};
use kandev_pathflow::Moves;
use kandev_rules::{Document, Severity};

const MOST_LINES: usize = 20;

/// The steps that an ordinary task now runs otherwise, and the warnings that are new.
pub fn effects(checker: &Checker<'_>, old: &str, new: &str) -> Vec<String> {
    if old == new {
        return Vec::new();
    }
    let documents = [old, new].map(|text| Document::read(text).into_document());
    let [before, after] =
        documents.each_ref().map(|document| document.as_ref().map_or(&[][..], Document::workflows));
    let changes = checker.clone().with_moves(Moves::Board).diff(before, after);
    let steps = render::effects(&changes, checker.catalogue()).into_iter();
    [first_few(steps, "diff"), new_findings(checker, old, new, Severity::Warning)].concat()
}

/// A line for each finding of at least this severity that only the new text has.
pub fn new_findings(checker: &Checker<'_>, old: &str, new: &str, least: Severity) -> Vec<String> {
    let mut findings = checker.check(&Document::read(new));
    findings.retain(|finding| finding.severity >= least);
    if !findings.is_empty() {
        findings = Finding::only_new(findings, &checker.check(&Document::read(old)));
    }
    let lines = render::by_cause(&findings).map(|finding| {
        let severity = if finding.severity == Severity::Error { "error" } else { "warning" };
        format!("{severity}[{}]: {}", finding.code, finding.message)
    });
    first_few(lines, "check")
}

fn first_few(mut lines: impl Iterator<Item = String>, command: &str) -> Vec<String> {
    let mut few: Vec<String> = lines.by_ref().take(MOST_LINES).collect();
    few.extend(lines.next().map(|_| format!("and more: `kandev-workflow {command}` lists them")));
    few
}

/// What a file can't show comes first, and once.
pub fn migrations(migrations: &[Migration]) -> Vec<String> {
    let mut lines =
        Vec::from_iter(migrations.iter().find_map(|migration| migration.warning.clone()));
    let (changed, unchanged): (Vec<_>, Vec<_>) =
        migrations.iter().partition(|migration| migration.summary.is_some());
    for migration in changed.into_iter().chain(unchanged) {
        lines.push(title(migration));
        lines.extend(details(migration).iter().map(|line| format!("  {line}")));
    }
    lines
}

fn title(migration: &Migration) -> String {
    let name = match migration.workflow.as_str() {
        "" => "the workflow".to_owned(),
        name => Quoted(name).to_string(),
    };
    match &migration.summary {
        Some(summary) => summary.clone(),
        None if migration.staying.is_empty() => format!("{name} has no pins"),
        None => format!("{name} stays as it is; conversations: {}", migration.conversations_before),
    }
}

fn details(migration: &Migration) -> Vec<String> {
    let mut lines = Vec::new();
    let converted = Vec::from_iter(migration.converted.iter().map(|step| Quoted(step).to_string()));
    if !converted.is_empty() {
        let (before, after) = (migration.conversations_before, migration.conversations_after);
        lines.push(format!("a task goes from {before} conversations to {after}"));
        lines.push(format!("no longer pinned: {}", converted.join(", ")));
    }
    for pin in &migration.staying {
        lines.push(format!("{} stays pinned: {}", Quoted(&pin.step), pin.message));
        if !pin.path.is_empty() {
            lines.push(format!("  path: created in {}", pin.path.join(" → ")));
        }
        lines.push(format!("  help: {}", pin.help));
    }
    lines.extend(migration.notes.iter().map(|note| format!("note: {note}")));
    if !converted.is_empty() {
        lines.push("--keep-pin STEP keeps a step apart, such as an independent review".to_owned());
    }
    lines
}
