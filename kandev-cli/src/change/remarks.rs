//! What a change tells its author.

use std::collections::HashSet;

use kandev_acp_model::Quoted;
use kandev_lint::{Checker, Finding, Migration, render};
use kandev_rules::{Document, Severity};

const MOST_LINES: usize = 20;

/// The steps that now run with something else, and the warnings that are new.
pub fn effects(checker: &Checker<'_>, old: &str, new: &str) -> Vec<String> {
    if old == new {
        return Vec::new();
    }
    let documents = [old, new].map(|text| Document::read(text).into_document());
    let [before, after] =
        documents.each_ref().map(|own| own.as_ref().map_or(&[][..], Document::workflows));
    let changes = render::changes(&checker.diff(before, after), checker.catalogue());
    let steps = changes.lines().filter(|line| !line.is_empty()).map(str::to_owned);
    [first_few(steps, "diff"), new_findings(checker, old, new, Severity::Warning)].concat()
}

/// A line for each finding of at least this severity that only the new text has.
pub fn new_findings(checker: &Checker<'_>, old: &str, new: &str, least: Severity) -> Vec<String> {
    let mut findings = checker.check(&Document::read(new));
    findings.retain(|finding| finding.severity >= least);
    if !findings.is_empty() {
        // A requirement is broken or not, whichever agent is the first to break it.
        let identity = |finding: &Finding| {
            let family = finding.family.clone().filter(|_| finding.code != "unmet-requirement");
            (finding.code, finding.workflow.clone(), finding.step_index, family)
        };
        let known: HashSet<_> = checker.check(&Document::read(old)).iter().map(identity).collect();
        findings.retain(|finding| !known.contains(&identity(finding)));
    }
    let lines = render::by_cause(&findings).map(|own| {
        let severity = if own.severity == Severity::Error { "error" } else { "warning" };
        format!("{severity}[{}]: {}", own.code, own.message)
    });
    first_few(lines, "check")
}

fn first_few(mut lines: impl Iterator<Item = String>, command: &str) -> Vec<String> {
    let mut few: Vec<String> = lines.by_ref().take(MOST_LINES).collect();
    few.extend(lines.next().map(|_| format!("and more: `kandev-workflow {command}` lists them")));
    few
}

pub fn migration(own: &Migration) -> Vec<String> {
    let name = if own.workflow.is_empty() {
        "the workflow".to_owned()
    } else {
        Quoted(&own.workflow).to_string()
    };
    let (before, after) = (own.conversations_before, own.conversations_after);
    let title = match (&own.converted[..], &own.staying[..]) {
        ([], []) => format!("{name} has no pins"),
        ([], _) => format!("{name} stays as it is; conversations: {before}"),
        _ => format!("{name} goes from {before} conversations to {after}"),
    };
    let default = own.default.iter().map(|profile| {
        let mode = Some(&profile.mode)
            .filter(|mode| !mode.is_empty())
            .map(|mode| format!(", in mode {mode}"));
        format!(
            "its default profile is now {} {}{}",
            profile.agent_name,
            profile.model,
            mode.unwrap_or_default()
        )
    });
    let names: Vec<String> = own.converted.iter().map(|step| Quoted(step).to_string()).collect();
    let converted = (!names.is_empty()).then(|| format!("no longer pinned: {}", names.join(", ")));
    let staying = own
        .staying
        .iter()
        .map(|pin| format!("{} stays pinned: {}", Quoted(&pin.step), pin.message));
    let notes = own.notes.iter().map(|note| format!("note: {note}"));
    let advice = (!names.is_empty())
        .then(|| "--keep-pin STEP keeps a step apart, such as an independent review".to_owned());
    let details = default.chain(converted).chain(staying).chain(notes).chain(advice);
    [title].into_iter().chain(details.map(|line| format!("  {}", line.trim_end()))).collect()
}
