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

#[derive(Debug, Default)]
pub(super) struct Written {
    /// Without the space after it; empty for an omitted value.
    pub(super) span: Range<usize>,
    pub(super) anchor: usize,
    pub(super) is_alias: bool,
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
                    .is_none_or(|previous| previous.is_whitespace() || previous == '\u{feff}');
                if is_apart && comments.last().is_none_or(|last| last.end <= start) {
                    comments.push(start..Layout(text).line_end(start));
                }
            }
        }
        comments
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
        path.0.iter().try_fold(&self.root, |value, segment| match segment {
            Segment::Index(index) => value.children.get(*index).filter(|_| !value.is_map),
            Segment::Key(name) => {
                value.entries().iter().find(|[key, _]| key.text == *name).map(|[_, child]| child)
            }
        })
    }

    /// All of the value at a path. An alias is not followed.
    pub fn span(&self, path: &Path) -> Option<Range<usize>> {
        self.find(path).map(|value| value.span.clone())
    }

    /// The scalar at a path, without its quotes.
    pub fn scalar(&self, path: &Path) -> Option<&str> {
        self.find(path).filter(|value| value.children.is_empty()).map(|value| value.text.as_str())
    }

    /// The path of the innermost value that holds an offset.
    pub fn path_at(&self, offset: usize) -> Path {
        let (mut path, mut value) = (Path::default(), &self.root);
        while let Some(index) = value.children.iter().position(|child| child.span.contains(&offset))
        {
            path = match (value.is_map, index % 2) {
                (false, _) => path.index(index),
                (true, 1) => path.key(&value.children[index - 1].text),
                (true, _) => break,
            };
            value = &value.children[index];
        }
        path
    }

    /// Whether an alias uses this value, or anything in it.
    pub(super) fn holds_shared(&self, value: &Written) -> bool {
        !value.is_alias && self.shared.contains(&value.anchor)
            || value.children.iter().any(|child| self.holds_shared(child))
    }
}

/// The parser bounds the depth.
pub(super) fn parse(text: &str) -> Option<Outline> {
    let (mut open, mut shared) = (Vec::<Written>::new(), HashSet::default());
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
