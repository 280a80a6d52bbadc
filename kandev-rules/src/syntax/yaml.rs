//! Builds the tree from YAML events, with aliases and merge keys resolved.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Span, Tag};
use kandev_acp_model::Printable;

use super::node::{paired, stored};
use super::scalar::plain_kind;
use super::{Entry, Kind, Mark, Node, Tree, keys, too_deep};
use crate::{Code, Problem, limits};

/// What each value counts towards [`limits::ALIAS_BYTES`], on top of its text.
const NODE_BYTES: usize = 32;

type Failure = Box<Problem>;

pub(crate) fn events(text: &str) -> impl Iterator<Item = Result<(Event<'_>, Span), ScanError>> {
    let options = granit_parser::options! { block_scalar_eof_without_line_feed: true };
    Parser::new_from_str_with_options(text, options)
}

/// The first document's tree, and the span of each mark.
pub(super) fn parse(text: &str, problems: &mut Vec<Problem>) -> (Option<Tree>, Vec<Range<u32>>) {
    let mut events = events(text);
    let mut builder = Builder::default();
    match builder.first_document(&mut events) {
        Ok(()) => {
            if let Some(warning) = builder.extra_document(events) {
                problems.push(warning);
            }
            builder.into_parts()
        }
        Err(mut problem) => {
            if problem.help.is_none() && problem.code == Code::Syntax {
                let span = builder.spans.get(problem.mark.0 as usize);
                problem.help = likely_cause(text, span.map_or(0, |span| span.start as usize));
            }
            problems.push(*problem);
            (None, builder.spans)
        }
    }
}

/// A guess at a syntax error's real cause, since the parser often fails a line or two later.
fn likely_cause(text: &str, offset: usize) -> Option<String> {
    let (before, after) = text.split_at(text.floor_char_boundary(offset));
    let mut lines = before.rsplit('\n').take(3).chain(after.lines().take(2));
    lines.find_map(|line| cause_in_line(text, line)).map(str::to_owned)
}

/// Advice on a common mistake, if this line of `text` has one.
fn cause_in_line(text: &str, line: &str) -> Option<&'static str> {
    let content = line.trim_start();
    let is_tab_indented = line.trim_start_matches(' ').starts_with('\t');
    let is_json = || text.trim_start().starts_with(['{', '[']);
    if line.contains('\u{a0}') {
        Some("there is a no-break space on this line or one beside it; replace it with a space")
    } else if content.starts_with("//") || content.starts_with("/*") {
        Some("JSON has no comments, and YAML's start with `#`")
    } else if is_tab_indented && !is_json() {
        Some("this line or one beside it is indented with a tab; use spaces")
    } else if content.starts_with("```") {
        Some("remove the Markdown fence")
    } else {
        None
    }
}

/// A finished node, with what it costs to use it again through an alias.
#[derive(Clone)]
struct Built {
    node: Node,
    bytes: usize,
    height: usize,
}

/// A list or map whose end is still to come.
struct Open {
    mark: Mark,
    is_map: bool,
    anchor: usize,
    /// The index of the first child in [`Builder::children`].
    first_child: usize,
    /// The indices of the entries whose key is `<<`.
    merge_keys: Vec<usize>,
    bytes: usize,
    height: usize,
}

struct Scalar<'a> {
    text: Cow<'a, str>,
    kind: Kind,
    is_plain: bool,
    bytes: Range<usize>,
}

/// Builds the tree from the parser's events, in the order of the text. The anchor id 0 means no anchor.
#[derive(Default)]
struct Builder {
    spans: Vec<Range<u32>>,
    open: Vec<Open>,
    /// Finished nodes that wait for their parent to end.
    children: Vec<Node>,
    anchors: HashMap<usize, Built>,
    alias_bytes: usize,
    repeats_keys: bool,
}

fn failure_at(mark: Mark, problem: Problem) -> Failure {
    Box::new(Problem { mark, ..problem })
}

fn scalar_kind(text: &str, is_plain: bool, tag: Option<&Tag>) -> Kind {
    match tag.and_then(Tag::core_suffix) {
        Some("int" | "float" | "bool" | "null") => plain_kind(text),
        None if tag.is_none() && is_plain => plain_kind(text),
        _ => Kind::Text,
    }
}

impl Builder {
    fn first_document<'a>(
        &mut self,
        events: impl Iterator<Item = Result<(Event<'a>, Span), ScanError>>,
    ) -> Result<(), Failure> {
        for event in events {
            let (event, span) = event.map_err(|error| self.scan_error(&error))?;
            let bytes = span.byte_range().unwrap_or_default();
            match event {
                Event::Scalar { value: text, style, anchor_id, tag, .. } => {
                    let is_plain = matches!(style, ScalarStyle::Plain { .. });
                    let kind = scalar_kind(&text, is_plain, tag.as_deref());
                    self.scalar(Scalar { text, kind, is_plain, bytes }, anchor_id);
                }
                Event::Alias { anchor_id, .. } => self.alias(anchor_id, bytes)?,
                Event::SequenceStart { anchor_id, .. } => {
                    self.begin(false, anchor_id, bytes.start)?
                }
                Event::MappingStart { anchor_id, .. } => {
                    self.begin(true, anchor_id, bytes.start)?
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end()?,
                Event::DocumentEnd { .. } => break,
                _ => {}
            }
        }
        Ok(())
    }

    /// The tree, and the span of each mark.
    fn into_parts(mut self) -> (Option<Tree>, Vec<Range<u32>>) {
        let root = self.children.pop().unwrap_or(Node::NULL);
        (Some(Tree { root, may_repeat_keys: self.repeats_keys }), self.spans)
    }

    #[inline]
    fn add(&mut self, built: Built, anchor: usize) {
        if anchor != 0 {
            self.anchors.insert(anchor, built.clone());
        }
        if let Some(parent) = self.open.last_mut() {
            parent.bytes += built.bytes;
            parent.height = parent.height.max(built.height + 1);
        }
        self.children.push(built.node);
    }

    /// A warning if anything but empty documents follows the first document.
    fn extra_document<'a>(
        &mut self,
        mut events: impl Iterator<Item = Result<(Event<'a>, Span), ScanError>>,
    ) -> Option<Problem> {
        let is_content = |event: &Event<'_>| match event.scalar() {
            Some((text, _)) => plain_kind(text) != Kind::Null,
            None => event.is_node(),
        };
        let first_unread = events.find(|event| match event {
            Ok((event, _)) => is_content(event),
            Err(_) => true,
        })?;
        let (start, problem) = match first_unread {
            Ok((_, span)) => (
                span.start.byte_offset()?,
                Problem::new(Code::ExtraDocument, "only the first YAML document is read")
                    .help("move what follows `---` to a file of its own"),
            ),
            Err(error) => (
                error.marker().byte_offset()?,
                Problem::new(
                    Code::ExtraDocument,
                    "the YAML document ends before this, and the rest is not read",
                )
                .help("check that the lines above are not indented further than this one"),
            ),
        };
        Some(Problem { mark: self.mark(start..start), ..problem.warning() })
    }

    fn mark(&mut self, bytes: Range<usize>) -> Mark {
        // The document's size limit keeps offsets and counts far below `u32::MAX`.
        self.spans.push(bytes.start as u32..bytes.end as u32);
        Mark(self.spans.len() as u32 - 1)
    }

    fn scan_error(&mut self, error: &ScanError) -> Failure {
        let problem = match error.kind() {
            ErrorKind::RecursionLimitExceeded => too_deep(),
            _ => Problem::new(
                Code::Syntax,
                format!("not YAML or JSON: {}", Printable(&error.info())),
            ),
        };
        let offset = error.marker().byte_offset().unwrap_or_default();
        failure_at(self.mark(offset..offset), problem)
    }

    fn scalar(&mut self, scalar: Scalar<'_>, anchor: usize) {
        let Scalar { text, kind, is_plain, bytes } = scalar;
        let mut key_mark = None;
        if let Some(parent) = self.open.last_mut()
            && parent.is_map
        {
            // A map's children are its keys and values in turn.
            let child = self.children.len() - parent.first_child;
            let is_value = child % 2 == 1;
            if is_value {
                key_mark = self.children.last().map(Node::mark);
            } else if is_plain && text == "<<" {
                parent.merge_keys.push(child / 2);
            }
        }
        let mark = match key_mark {
            // An omitted value has no text to point at, so it borrows its key's.
            Some(key_mark) if kind == Kind::Null => key_mark,
            _ => self.mark(bytes),
        };
        let node = Node::Scalar(mark, kind, stored(&text));
        self.add(Built { node, bytes: NODE_BYTES + text.len(), height: 0 }, anchor);
    }

    fn alias(&mut self, anchor: usize, bytes: Range<usize>) -> Result<(), Failure> {
        let problem = match self.anchors.get(&anchor) {
            None => Problem::new(Code::Syntax, "an alias is inside its own anchor"),
            Some(built) if self.open.len() + built.height > limits::NESTING => too_deep(),
            Some(built) if self.alias_bytes + built.bytes > limits::ALIAS_BYTES => {
                let message =
                    format!("aliases expand to more than {} MiB", limits::ALIAS_BYTES >> 20);
                Problem::new(Code::LimitExceeded, message)
            }
            Some(built) => {
                self.alias_bytes += built.bytes;
                self.add(built.clone(), 0);
                return Ok(());
            }
        };
        Err(failure_at(self.mark(bytes), problem))
    }

    fn begin(&mut self, is_map: bool, anchor: usize, offset: usize) -> Result<(), Failure> {
        let mark = self.mark(offset..offset);
        if self.open.len() == limits::NESTING {
            return Err(failure_at(mark, too_deep()));
        }
        self.open.push(Open {
            mark,
            is_map,
            anchor,
            first_child: self.children.len(),
            merge_keys: Vec::new(),
            bytes: NODE_BYTES,
            height: 1,
        });
        Ok(())
    }

    fn end(&mut self) -> Result<(), Failure> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        let children = self.children.drain(open.first_child..);
        let node = if open.is_map {
            let mut entries = paired(children);
            if let Some((key, _)) = entries.iter().find(|(key, _)| !matches!(key, Node::Scalar(..)))
            {
                let problem = Problem::new(Code::Syntax, "a list or map cannot be a key")
                    .help("quote text that starts with `{{` or `[`");
                return Err(failure_at(key.mark(), problem));
            }
            if !open.merge_keys.is_empty() {
                entries = merge(entries.to_vec(), &open.merge_keys)?.into();
            }
            self.repeats_keys |= keys::any_repeated(&entries);
            Node::Map(open.mark, entries)
        } else {
            Node::List(open.mark, children.collect())
        };
        self.add(Built { node, bytes: open.bytes, height: open.height }, open.anchor);
        Ok(())
    }
}

/// Replaces the `<<` entry with the keys that it brings and the map lacks; earlier sources win.
fn merge(mut entries: Vec<Entry>, merge_keys: &[usize]) -> Result<Vec<Entry>, Failure> {
    let index = match *merge_keys {
        [] => return Ok(entries),
        [index] => index,
        [_, second, ..] => {
            let problem = Problem::new(Code::DuplicateKey, "`<<` appears twice in this map")
                .help("merge several maps with `<<: [*first, *second]`");
            return Err(failure_at(entries[second].0.mark(), problem));
        }
    };
    let (key, value) = entries.remove(index);
    let sources = if value.is_list() { value.items() } else { std::slice::from_ref(&value) };
    if !sources.iter().all(Node::is_map) {
        return Err(failure_at(
            key.mark(),
            Problem::new(Code::Syntax, "`<<` takes a map or a list of maps"),
        ));
    }
    let mut present: HashSet<&str> = entries.iter().map(|(key, _)| key.written()).collect();
    let offered = sources.iter().flat_map(Node::entries);
    let merged: Vec<Entry> =
        offered.filter(|(key, _)| present.insert(key.written())).cloned().collect();
    entries.splice(index..index, merged);
    Ok(entries)
}
