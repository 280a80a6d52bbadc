//! From text to a tree of values, and from the tree back to places in the text.

mod json;
pub(crate) mod keys;
mod node;
mod scalar;
mod source;
mod yaml;

use std::borrow::Cow;

pub(crate) use json::from_value;
pub(crate) use node::{Entry, Kind, Mark, Node};
pub(crate) use scalar::{FALSE_WORDS, Number, TRUE_WORDS};
pub(crate) use source::Source;
pub(crate) use yaml::events as yaml_events;

use crate::{Code, Problem, limits};

/// A whole document's values.
pub(crate) struct Tree {
    pub(crate) root: Node,
    /// False if the parser has checked for repeated keys itself, which saves a pass over the tree.
    pub(crate) may_repeat_keys: bool,
}

impl From<Node> for Tree {
    fn from(root: Node) -> Self {
        Self { root, may_repeat_keys: true }
    }
}

fn too_deep() -> Problem {
    let message = format!("lists and maps are nested more than {} deep", limits::NESTING);
    Problem::new(Code::LimitExceeded, message)
}

/// Parses YAML or JSON. There is a tree unless `problems` gained an error.
pub(crate) fn parse<'a>(
    text: Cow<'a, str>,
    problems: &mut Vec<Problem>,
) -> (Option<Tree>, Source<'a>) {
    // JSON is YAML too, but its own parser is several times faster.
    if let Ok(tree) = serde_json::from_str(source::without_bom(&text)) {
        return (Some(tree), Source::new(text, None));
    }
    let (tree, spans) = yaml::parse(&text, problems);
    (tree, Source::new(text, Some(spans)))
}

/// A source for text that is refused unparsed, with a mark at the given byte.
pub(crate) fn unparsed(text: Cow<'_, str>, offset: usize) -> (Mark, Source<'_>) {
    let span = offset as u32..offset as u32;
    (Mark(0), Source::new(text, Some(vec![span])))
}
