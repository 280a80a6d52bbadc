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
        .flat_map(|own| (0..own.steps().len()).map(|step| own.step_path(step)));
    let steps: Vec<(Range<usize>, Path)> =
        paths.filter_map(|path| Some((outline.span(&path)?, path))).collect();
    let mut found = Vec::new();
    for comment in outline.comments(text) {
        let Some((before, rest)) = text[comment.clone()].split_once(MARKER) else { continue };
        // Prose may mention the program.
        if !before.trim_end().ends_with('#') {
            continue;
        }
        let step = owner(text, comment.start, &steps).cloned();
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

fn owner<'a>(text: &str, comment: usize, steps: &'a [(Range<usize>, Path)]) -> Option<&'a Path> {
    let next = steps.partition_point(|(span, _)| span.start <= comment);
    let is_filler = |line: &str| {
        line.trim_start_matches([' ', '\t', '-']).chars().next().is_none_or(|first| first == '#')
    };
    let around = next.checked_sub(1).map(|at| &steps[at]);
    let around = around
        .filter(|(span, _)| comment < span.end || !text[span.end..comment].contains(['\n', '\r']));
    let below = || {
        steps.get(next).filter(|(span, _)| {
            let line = text[..comment].rfind(['\n', '\r']).map_or(0, |end| end + 1);
            text[line..span.start].lines().all(is_filler)
        })
    };
    around.or_else(below).map(|(_, path)| path)
}
