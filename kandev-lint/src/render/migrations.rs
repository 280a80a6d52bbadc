//! What `migrate` tells its author.

use kandev_acp_model::Quoted;

use crate::Migration;

/// The lines that say what became of each workflow's pins. A warning about what the file can't show comes first, and once.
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
