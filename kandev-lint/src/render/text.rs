//! A finding as a compiler would print it.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use kandev_acp_model::Printable;
use kandev_rules::{Location, Severity};

use crate::Finding;
use crate::checks::carry_forward::condition;
use crate::finding::listed;
use crate::lint::{SYMPTOMS, UNMET_REQUIREMENT};

const STEPS_NAMED: usize = 12;

/// How many bytes of a line are shown on each side of a place. Minified JSON is one long line.
const REACH: usize = 240;

/// Whether text has colours.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// No escape sequences.
    Plain,
    /// ANSI colours.
    Coloured,
}

/// A document's findings, with those of one cause merged into one. The gravest is shown, if possible in a step that
/// prompts, and its notes name the other steps. Where a step's settings break a requirement, other findings about those
/// settings are left out.
pub fn by_cause(findings: &[Finding]) -> impl Iterator<Item = Finding> {
    let step_of = |finding: &'_ Finding| {
        (finding.workflow.clone(), finding.step_index, finding.family.clone())
    };
    let is_breach = |finding: &&Finding| {
        finding.code == UNMET_REQUIREMENT.code && finding.severity == Severity::Error
    };
    let broken = HashSet::<_>::from_iter(findings.iter().filter(is_breach).map(step_of));
    let is_symptom = |finding: &Finding| {
        SYMPTOMS.iter().any(|lint| lint.code == finding.code) && broken.contains(&step_of(finding))
    };
    let mut groups = Vec::<Vec<&Finding>>::new();
    let mut group_of_cause = HashMap::new();
    for finding in findings.iter().filter(|finding| broken.is_empty() || !is_symptom(finding)) {
        let index = match finding.cause.as_deref() {
            Some(cause) => *group_of_cause.entry(cause).or_insert(groups.len()),
            None => groups.len(),
        };
        match groups.get_mut(index) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups.into_iter().map(merged)
}

/// The findings of one cause as one. The group is never empty.
fn merged(mut group: Vec<&Finding>) -> Finding {
    group.sort_by_key(|finding| Reverse((finding.severity, finding.prompts)));
    let mut first = group[0].clone();
    for rest in group[1..].chunk_by(|a, b| a.code == b.code) {
        let named = rest.iter().take(STEPS_NAMED);
        let names = listed(named.map(|finding| finding.step.as_deref().unwrap_or("the default")));
        let more = if rest.len() > STEPS_NAMED {
            format!(" and {} more", rest.len() - STEPS_NAMED)
        } else {
            String::new()
        };
        let when = if first.code == rest[0].code { "" } else { condition(rest[0].code) };
        first.notes.push(format!("{when}the same holds for {names}{more}"));
    }
    first
}

/// A finding with its source lines, where `source` is the
/// [`Reading::text`](kandev_rules::Reading::text) that it was found in.
pub fn text(finding: &Finding, file: &str, source: &str, style: Style) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let file = Printable(file).to_string();
    let mut group = Group::with_title(level.primary_title(&finding.message).id(finding.code));
    if let Some(location) = &finding.location {
        group = group.elements(excerpt(&file, source, location, AnnotationKind::Primary, None));
    }
    for label in &finding.labels {
        group = group.elements(excerpt(
            &file,
            source,
            &label.location,
            AnnotationKind::Context,
            Some(&label.message),
        ));
    }
    group = group.elements(finding.notes.iter().map(|note| Level::NOTE.message(note)));
    let help: Vec<&str> =
        [&finding.help, &finding.suggestion].into_iter().flatten().map(String::as_str).collect();
    if !help.is_empty() {
        group = group.element(Level::HELP.message(help.join("\n")));
    }
    let renderer = if style == Style::Coloured { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[group])
}

fn excerpt<'a>(
    file: &'a str,
    source: &str,
    location: &Location,
    kind: AnnotationKind,
    label: Option<&'a str>,
) -> Vec<Element<'a>> {
    let Window { line, span, has_line_start } = window(source, &location.span);
    let snippet =
        Snippet::source(line).line_start(location.line).annotation(kind.span(span).label(label));
    if has_line_start {
        return vec![snippet.path(file).into()];
    }
    // The renderer would count the column from the cut.
    vec![Origin::path(file).line(location.line).char_column(location.column).into(), snippet.into()]
}

/// The part of a span's first line that is shown.
struct Window {
    line: String,
    /// The marked part of `line`.
    span: Range<usize>,
    /// False if the start of the line is cut off.
    has_line_start: bool,
}

fn window(source: &str, span: &Range<usize>) -> Window {
    let start = source.floor_char_boundary(span.start);
    let left = source.floor_char_boundary(start.saturating_sub(REACH));
    let line_start = source[left..start].rfind(['\n', '\r']).map(|offset| left + offset + 1);
    let rest = &source[start..source.floor_char_boundary(start + REACH)];
    let rest = rest.split(['\n', '\r']).next().unwrap_or_default();
    // A list or a map has no end of its own here, so the rest of its first line stands for it.
    let length =
        if span.is_empty() { rest.trim_end().len() } else { rest.floor_char_boundary(span.len()) };

    let shown = |text: &str| text.replace(|c| c != '\t' && Printable::is_control(c), "\u{fffd}");
    let before = shown(source[line_start.unwrap_or(left)..start].trim_start_matches('\u{feff}'));
    let inside = shown(&rest[..length]);
    let after = shown(&rest[length..]);
    let span = before.len()..before.len() + inside.len();
    Window {
        line: before + &inside + &after,
        span,
        has_line_start: line_start.is_some() || left == 0,
    }
}
