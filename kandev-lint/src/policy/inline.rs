//! The comment `# kandev-workflow: allow[CODE, CODE]`.

use std::ops::Range;

use kandev_rules::{Document, Outline, Path};

const MARKER: &str = "kandev-workflow:";

/// One code in such a comment.
pub(crate) struct Inline<'a> {
    /// `None` if the comment has no `allow[…]`.
    pub(crate) code: Option<&'a str>,
    pub(crate) span: Range<usize>,
    /// The path of the step that the comment is in, or directly above.
    pub(crate) step: Option<Path>,
}

pub(crate) fn read<'a>(text: &'a str, document: &Document) -> Vec<Inline<'a>> {
    let Some(outline) = text.contains(MARKER).then(|| Outline::of(text)).flatten() else {
        return Vec::new();
    };
    let paths = document
        .workflows()
        .iter()
        .flat_map(|workflow| (0..workflow.steps().len()).map(|step| workflow.step_path(step)));
    let steps: Vec<(Range<usize>, Path)> =
        paths.filter_map(|path| Some((outline.span(&path)?, path))).collect();
    let headings: Vec<Heading> =
        steps.iter().map(|(span, _)| Heading::of(text, span.start)).collect();
    let mut found = Vec::new();
    for comment in outline.comments(text) {
        let Some((before, rest)) = text[comment.clone()].split_once(MARKER) else { continue };
        let lead = &text[line_start(text, comment.start)..comment.start];
        let is_alone = is_filler(lead);
        // Only a comment that starts with the marker counts: not prose, and not a step that is commented out.
        if !before.trim_end().ends_with('#')
            || is_alone && before.contains(|character| !"# \t".contains(character))
        {
            continue;
        }
        let next = steps.partition_point(|(span, _)| span.start <= comment.start);
        let holds = |&at: &usize| {
            comment.start < steps[at].0.end || steps[at].0.end >= comment.start - lead.len()
        };
        let heads = |heading: &Heading| {
            comment.start >= heading.start && (lead.len() <= heading.indent || lead.contains('-'))
        };
        let owner = next
            .checked_sub(1)
            .filter(holds)
            .or(headings.get(next).is_some_and(heads).then_some(next));
        let step = owner.map(|at| steps[at].1.clone());
        let list = rest
            .trim_start()
            .strip_prefix("allow")
            .and_then(|rest| rest.trim_start().strip_prefix('['));
        let Some((list, (codes, _))) = list.and_then(|list| Some((list, list.split_once(']')?)))
        else {
            found.push(Inline { code: None, span: comment, step });
            continue;
        };
        let mut start = comment.end - list.len();
        for padded in codes.split(',') {
            let at = start + padded.len() - padded.trim_start().len();
            found.push(Inline {
                code: Some(padded.trim()),
                span: at..at + padded.trim().len(),
                step: step.clone(),
            });
            start += padded.len() + 1;
        }
    }
    found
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

fn is_filler(lead: &str) -> bool {
    lead.trim_start_matches([' ', '\t', '-']).is_empty()
}
