//! Where each value stands in the text, with aliases and merge keys as they are written.

use std::ops::Range;

use foldhash::HashSet;
use granit_parser::{Event, StructureStyle};

use super::layout::Layout;
use crate::Path;
use crate::path::Segment;
use crate::syntax::yaml_events;

/// Where things stand in YAML or JSON text, whether or not that is a valid workflow. Offsets are in bytes.
#[derive(Debug)]
pub struct Outline {
    pub(super) root: Written,
    /// The anchors that an alias uses.
    pub(super) shared: HashSet<usize>,
}

/// A key or value as it stands in the text.
#[derive(Debug, Default)]
pub(super) struct Written {
    /// The value's bytes, without the space after it; empty for an omitted value.
    pub(super) span: Range<usize>,
    /// The id of the value's anchor, or of the anchor that an alias uses; 0 for none.
    pub(super) anchor: usize,
    pub(super) is_alias: bool,
    /// Whether this is a list or map in brackets or braces.
    pub(super) is_flow: bool,
    is_map: bool,
    /// A scalar's value.
    pub(super) text: String,
    /// A list's items, or a map's keys and values in turn.
    pub(super) children: Vec<Self>,
}

impl Written {
    fn entries(&self) -> &[[Self; 2]] {
        if self.is_map { self.children.as_chunks().0 } else { &[] }
    }

    /// The comments in `part` of the text. No value but this one and those inside it may stand in `part`.
    pub(super) fn comments(&self, text: &str, part: Range<usize>) -> Vec<Range<usize>> {
        let mut comments: Vec<Range<usize>> = Vec::new();
        for gap in self.gaps_between_scalars(part) {
            for (offset, _) in text.get(gap.clone()).unwrap_or_default().match_indices('#') {
                let start = gap.start + offset;
                let follows_space = text[..start]
                    .chars()
                    .next_back()
                    .is_none_or(|previous| previous.is_whitespace() || previous == '\u{feff}');
                let is_inside_comment = comments.last().is_some_and(|last| start < last.end);
                if follows_space && !is_inside_comment {
                    comments.push(start..Layout(text).line_end(start));
                }
            }
        }
        comments
    }

    /// The stretches of `part` outside scalars and aliases. Only there can a `#` start a comment.
    fn gaps_between_scalars(&self, part: Range<usize>) -> Vec<Range<usize>> {
        let mut gaps = Vec::new();
        let mut gap_start = part.start;
        let mut unvisited = vec![self];
        while let Some(value) = unvisited.pop() {
            unvisited.extend(value.children.iter().rev());
            let is_scalar = value.children.is_empty() && !value.is_flow;
            if is_scalar && (gap_start..=part.end).contains(&value.span.start) {
                gaps.push(gap_start..value.span.start);
                gap_start = value.span.end;
            }
        }
        gaps.push(gap_start..part.end);
        gaps
    }
}

impl Outline {
    /// `None` if the text's first document has a syntax error.
    pub fn of(text: &str) -> Option<Self> {
        parse(text)
    }

    /// The real comments in the text that this was made of, each from its `#` to the end of its line.
    pub fn comments(&self, text: &str) -> Vec<Range<usize>> {
        self.root.comments(text, 0..text.len())
    }

    fn find(&self, path: &Path) -> Option<&Written> {
        let mut value = &self.root;
        for segment in &path.0 {
            value = match segment {
                Segment::Index(_) if value.is_map => return None,
                Segment::Index(index) => value.children.get(*index)?,
                Segment::Key(name) => {
                    let [_, child] = value.entries().iter().find(|[key, _]| key.text == *name)?;
                    child
                }
            };
        }
        Some(value)
    }

    /// The bytes of the whole value at a path. An alias is not followed.
    pub fn span(&self, path: &Path) -> Option<Range<usize>> {
        self.find(path).map(|value| value.span.clone())
    }

    /// The scalar at a path, without its quotes.
    pub fn scalar(&self, path: &Path) -> Option<&str> {
        self.find(path).filter(|value| value.children.is_empty()).map(|value| value.text.as_str())
    }

    /// The path of the innermost value that holds an offset.
    pub fn path_at(&self, offset: usize) -> Path {
        let mut path = Path::default();
        let mut value = &self.root;
        while let Some(index) = value.children.iter().position(|child| child.span.contains(&offset))
        {
            if !value.is_map {
                path = path.index(index);
            } else if index % 2 == 1 {
                path = path.key(&value.children[index - 1].text);
            } else {
                // The offset is in a key, which has no path.
                break;
            }
            value = &value.children[index];
        }
        path
    }

    /// Whether an alias uses this value, or anything in it.
    pub(super) fn holds_shared(&self, value: &Written) -> bool {
        let is_shared = !value.is_alias && self.shared.contains(&value.anchor);
        is_shared || value.children.iter().any(|child| self.holds_shared(child))
    }
}

/// Outlines the text's first document. The YAML parser limits nesting, so an outline is safe to walk recursively.
pub(super) fn parse(text: &str) -> Option<Outline> {
    let mut open: Vec<Written> = Vec::new();
    let mut shared = HashSet::default();
    for event in yaml_events(text) {
        let (event, span) = event.ok()?;
        let span = span.byte_range()?;
        let span = span.start..span.start + text.get(span)?.trim_end().len();
        let is_map = matches!(event, Event::MappingStart { .. });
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
                    is_map,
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
        let is_omitted = finished.span.is_empty() && finished.children.is_empty();
        if is_omitted && let Some(key) = parent.children.last() {
            let after_key = text[key.span.end..].trim_start_matches(' ');
            let end = match after_key.strip_prefix(':') {
                Some(after_colon) => text.len() - after_colon.len(),
                None => key.span.end,
            };
            finished.span = end..end;
        }
        parent.children.push(finished);
    }
    None
}
