//! Where each value stands in the text, with aliases and merge keys as they are written.

use std::ops::Range;

use foldhash::HashSet;
use granit_parser::{Event, StructureStyle};

use super::layout::Layout;
use crate::syntax::yaml_events;

pub(super) struct Outline {
    pub(super) root: Written,
    /// The anchors that an alias uses.
    pub(super) shared: HashSet<usize>,
}

#[derive(Default)]
pub(super) struct Written {
    /// Without the space after it; empty for an omitted value.
    pub(super) span: Range<usize>,
    pub(super) anchor: usize,
    pub(super) is_alias: bool,
    pub(super) is_flow: bool,
    /// A scalar's value.
    pub(super) text: String,
    /// A list's items, or a map's keys and values in turn.
    pub(super) children: Vec<Self>,
}

impl Written {
    /// The comments in a part of the text that holds no other values than this one's.
    pub(super) fn comments(&self, text: &str, part: Range<usize>) -> Vec<Range<usize>> {
        let (mut due, mut gaps, mut done) = (vec![self], Vec::new(), part.start);
        while let Some(value) = due.pop() {
            due.extend(value.children.iter().rev());
            if value.children.is_empty()
                && !value.is_flow
                && (done..=part.end).contains(&value.span.start)
            {
                gaps.push(done..value.span.start);
                done = value.span.end;
            }
        }
        gaps.push(done..part.end);
        let mut comments: Vec<Range<usize>> = Vec::new();
        for gap in gaps {
            for (at, _) in text.get(gap.clone()).unwrap_or_default().match_indices('#') {
                let start = gap.start + at;
                let is_apart = text[..start]
                    .chars()
                    .next_back()
                    .is_none_or(|own| own.is_whitespace() || own == '\u{feff}');
                if is_apart && comments.last().is_none_or(|last| last.end <= start) {
                    comments.push(start..Layout(text).line_end(start));
                }
            }
        }
        comments
    }
}

impl Outline {
    /// Whether an alias uses this value, or anything in it.
    pub(super) fn holds_shared(&self, value: &Written) -> bool {
        !value.is_alias && self.shared.contains(&value.anchor)
            || value.children.iter().any(|child| self.holds_shared(child))
    }
}

/// The text must have been read before, which bounds its depth.
pub(super) fn parse(text: &str) -> Option<Outline> {
    let (mut open, mut shared) = (Vec::<Written>::new(), HashSet::default());
    for event in yaml_events(text) {
        let (event, span) = event.ok()?;
        let span = span.byte_range()?;
        let span = span.start..span.start + text.get(span)?.trim_end().len();
        let mut finished = match event {
            Event::Scalar { value, anchor_id, .. } => {
                Written { span, anchor: anchor_id, text: value.into_owned(), ..Written::default() }
            }
            Event::Alias { anchor_id, .. } => {
                shared.insert(anchor_id);
                Written { span, anchor: anchor_id, is_alias: true, ..Written::default() }
            }
            Event::SequenceStart { style, anchor_id, .. }
            | Event::MappingStart { style, anchor_id, .. } => {
                open.push(Written {
                    span,
                    anchor: anchor_id,
                    is_flow: style == StructureStyle::Flow,
                    ..Written::default()
                });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let mut collection = open.pop()?;
                let is_closed = collection.is_flow && text[span.start..].starts_with([']', '}']);
                collection.span.end =
                    if is_closed { span.start + 1 } else { collection.children.last()?.span.end };
                collection
            }
            _ => continue,
        };
        let Some(parent) = open.last_mut() else {
            return Some(Outline { root: finished, shared });
        };
        // The parser puts an omitted value where the next token is; it belongs after its colon.
        if let Some(key) = parent
            .children
            .last()
            .filter(|_| finished.span.is_empty() && finished.children.is_empty())
        {
            let end = text[key.span.end..]
                .trim_start_matches(' ')
                .strip_prefix(':')
                .map_or(key.span.end, |rest| text.len() - rest.len());
            finished.span = end..end;
        }
        parent.children.push(finished);
    }
    None
}
