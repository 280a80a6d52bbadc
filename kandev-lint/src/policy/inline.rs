//! The comment `# kandev-workflow: allow[CODE, CODE]`.

use std::ops::Range;

use kandev_rules::{Document, Outline, Path};

const MARKER: &str = "kandev-workflow:";

/// A finding code that a comment in a workflow's text allows.
pub(crate) struct Inline<'a> {
    /// `None` if the comment has no `allow[…]`.
    pub(crate) code: Option<&'a str>,
    pub(crate) span: Range<usize>,
    /// The path of the step that the comment is in, or directly above.
    pub(crate) step: Option<Path>,
}

/// Every code that the text's comments allow.
pub(crate) fn read<'a>(text: &'a str, document: &Document) -> Vec<Inline<'a>> {
    if !text.contains(MARKER) {
        return Vec::new();
    }
    let Some(outline) = Outline::of(text) else { return Vec::new() };
    let mut steps = Vec::new();
    for workflow in document.workflows() {
        for step in 0..workflow.steps().len() {
            let path = workflow.step_path(step);
            if let Some(span) = outline.span(&path) {
                steps.push(StepText { heading: Heading::of(text, span.start), span, path });
            }
        }
    }
    let mut found = Vec::new();
    for comment in outline.comments(text) {
        let Some((before, rest)) = text[comment.clone()].split_once(MARKER) else { continue };
        let lead = &text[line_start(text, comment.start)..comment.start];
        // Only a comment that starts with the marker counts: not prose, and not a step that is commented out.
        let follows_hash = before.trim_end().ends_with('#');
        let is_commented_out =
            is_filler(lead) && before.contains(|character| !"# \t".contains(character));
        if !follows_hash || is_commented_out {
            continue;
        }
        let step = step_of_comment(&steps, comment.start, lead).map(|step| step.path.clone());
        let list = after_bracket(rest).unwrap_or_default();
        let Some((codes, _)) = list.split_once(']') else {
            found.push(Inline { code: None, span: comment, step });
            continue;
        };
        let mut offset = comment.end - list.len();
        for padded in codes.split(',') {
            let code = padded.trim();
            let start = offset + padded.len() - padded.trim_start().len();
            found.push(Inline {
                code: Some(code),
                span: start..start + code.len(),
                step: step.clone(),
            });
            offset += padded.len() + 1;
        }
    }
    found
}

/// What follows `allow[`, if the text begins with that.
fn after_bracket(text: &str) -> Option<&str> {
    text.trim_start().strip_prefix("allow")?.trim_start().strip_prefix('[')
}

/// Where a step is in the text.
struct StepText {
    span: Range<usize>,
    heading: Heading,
    path: Path,
}

/// The step that a comment is in, or else the step that it stands directly above. `start` is the comment's offset, and
/// `lead` is what comes before the comment on its line.
fn step_of_comment<'s>(steps: &'s [StepText], start: usize, lead: &str) -> Option<&'s StepText> {
    let next = steps.partition_point(|step| step.span.start <= start);
    let line_start = start - lead.len();
    if let Some(previous) = steps[..next].last()
        && previous.span.end >= line_start
    {
        return Some(previous);
    }
    let step = steps.get(next)?;
    let is_in_heading = start >= step.heading.start;
    let is_aligned = lead.len() <= step.heading.indent || lead.contains('-');
    (is_in_heading && is_aligned).then_some(step)
}

/// The comment lines directly above a step, with its dash.
struct Heading {
    start: usize,
    /// The column of the step's dash. A comment above it that is indented more belongs to the step before.
    indent: usize,
}

impl Heading {
    fn of(text: &str, step: usize) -> Self {
        // Only blanks and the dash lead up to a step that begins its line.
        let lead = text[..step].trim_end_matches([' ', '\t', '-']).len();
        if !(lead == 0 || text[..lead].ends_with(['\n', '\u{feff}'])) {
            return Self { start: step, indent: 0 };
        }
        let above = text[..lead].split_inclusive('\n').rev();
        let above = above.take_while(|line| {
            line.trim_start_matches([' ', '\t', '-', '\u{feff}']).starts_with('#')
        });
        let indent = text[lead..step].find('-').unwrap_or(step - lead);
        Self { start: lead - above.map(str::len).sum::<usize>(), indent }
    }
}

fn line_start(text: &str, offset: usize) -> usize {
    let after_bom = text.len() - text.trim_start_matches('\u{feff}').len();
    text[..offset].rfind(['\n', '\r']).map_or(after_bom, |end| end + 1)
}

/// Whether the start of a line has only blanks and dashes.
fn is_filler(lead: &str) -> bool {
    lead.trim_start_matches([' ', '\t', '-']).is_empty()
}
