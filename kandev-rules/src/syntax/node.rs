//! The tree of values that a document is kept as.
//!
//! Unlike `serde_json::Value`, it keeps key order and each scalar as written: `name: 5.60` is the
//! name `5.60`, while `model: 5.60` is a number and so an error.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::vec::Drain;

use smol_str::{SmolStr, ToSmolStr};

use crate::path::Segment;
use crate::{Path, format};

/// A node's number in its [`Source`](super::Source).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Mark(pub(super) u32);

impl Mark {
    /// For what wasn't read from text.
    pub(crate) const NONE: Self = Self(u32::MAX);
}

/// What YAML or JSON takes a scalar for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    Bool,
    Number,
    Date,
    Text,
}

/// A map's key and its value.
pub(crate) type Entry = (Node, Node);

#[derive(Debug, Clone)]
pub(crate) enum Node {
    Scalar(Mark, Kind, SmolStr),
    List(Mark, Arc<[Node]>),
    Map(Mark, Arc<[Entry]>),
}

/// Copies a parser's text for a scalar to keep. A common word is not copied.
#[inline]
pub(super) fn stored(text: &str) -> SmolStr {
    format::word(text).map_or_else(|| text.into(), SmolStr::new_static)
}

/// Pairs a parser's alternating keys and values into a map's entries.
#[inline]
pub(super) fn paired(mut nodes: Drain<'_, Node>) -> Arc<[Entry]> {
    // Over a range, `collect` knows the length and allocates once.
    let pairs = 0..nodes.len() / 2;
    let mut next = || nodes.next().unwrap_or(Node::NULL);
    pairs.map(|_| (next(), next())).collect()
}

impl Node {
    pub(crate) const NULL: Self = Self::Scalar(Mark::NONE, Kind::Null, SmolStr::new_static(""));

    pub(crate) fn new_text(text: &str) -> Self {
        Self::Scalar(Mark::NONE, Kind::Text, text.into())
    }

    pub(crate) fn new_integer(number: i64) -> Self {
        Self::Scalar(Mark::NONE, Kind::Number, number.to_smolstr())
    }

    pub(crate) fn new_bool(value: bool) -> Self {
        Self::Scalar(Mark::NONE, Kind::Bool, value.to_smolstr())
    }

    pub(crate) fn new_list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::List(Mark::NONE, items.into_iter().collect())
    }

    pub(crate) fn new_map<'a>(entries: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (Self::new_text(key), value));
        Self::Map(Mark::NONE, entries.collect())
    }

    pub(crate) fn new_text_map(map: &BTreeMap<String, String>) -> Self {
        Self::new_map(map.iter().map(|(key, value)| (key.as_str(), Self::new_text(value))))
    }

    pub(crate) fn mark(&self) -> Mark {
        let (Self::Scalar(mark, ..) | Self::List(mark, _) | Self::Map(mark, _)) = self;
        *mark
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Scalar(_, Kind::Null, _))
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self, Self::Map(..))
    }

    pub(crate) fn is_list(&self) -> bool {
        matches!(self, Self::List(..))
    }

    /// A scalar as written; empty for a list or a map.
    #[inline]
    pub(crate) fn written(&self) -> &str {
        match self {
            Self::Scalar(_, _, text) => text,
            _ => "",
        }
    }

    /// The text, if this is a string.
    pub(crate) fn as_string(&self) -> Option<&str> {
        match self {
            Self::Scalar(_, Kind::Text, text) => Some(text),
            _ => None,
        }
    }

    /// A list's items; none for anything else.
    pub(crate) fn items(&self) -> &[Self] {
        match self {
            Self::List(_, items) => items,
            _ => &[],
        }
    }

    /// A map's entries; none for anything else.
    pub(crate) fn entries(&self) -> &[Entry] {
        match self {
            Self::Map(_, entries) => entries,
            _ => &[],
        }
    }

    #[inline]
    pub(crate) fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|(name, _)| name.written() == key)
    }

    /// The values of several keys, nulls included, in one pass.
    #[inline]
    pub(crate) fn pick<const N: usize>(&self, keys: [&str; N]) -> [Option<&Self>; N] {
        let mut values = [None; N];
        // Backwards, so that the first of a repeated key stays.
        for (name, value) in self.entries().iter().rev() {
            let name = name.written();
            for (key, slot) in keys.iter().zip(&mut values) {
                if *key == name {
                    *slot = Some(value);
                }
            }
        }
        values
    }

    /// This node, unless it is null. Null counts as absent, as it does in Kandev's typed fields.
    pub(crate) fn present(&self) -> Option<&Self> {
        if self.is_null() { None } else { Some(self) }
    }

    /// A key's value, if it is [`present`](Self::present).
    #[inline]
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.entry(key)?.1.present()
    }

    /// A typed text field, which takes any scalar as written.
    #[inline]
    pub(crate) fn text(&self, key: &str) -> &str {
        self.get(key).map_or("", Self::written)
    }

    /// The items of the list under a key.
    pub(crate) fn list(&self, key: &str) -> &[Self] {
        self.get(key).map_or(&[], Self::items)
    }

    /// The node at a path, or the last one on the way there.
    pub(crate) fn nearest(&self, path: &Path) -> &Self {
        let mut node = self;
        for segment in &path.0 {
            let child = match segment {
                Segment::Key(key) => node.entry(key).map(|(_, value)| value),
                Segment::Index(index) => node.items().get(*index),
            };
            let Some(child) = child else { break };
            node = child;
        }
        node
    }

    /// This map with `key` replaced in place by `new_key` and its value, or with those appended.
    pub(crate) fn replacing(&self, key: &str, new_key: &str, value: Self) -> Self {
        let mut entries = self.entries().to_vec();
        if key != new_key {
            entries.retain(|(name, _)| name.written() != new_key);
        }
        let entry = (Self::new_text(new_key), value);
        match entries.iter_mut().find(|(name, _)| name.written() == key) {
            Some(slot) => *slot = entry,
            None => entries.push(entry),
        }
        Self::Map(self.mark(), entries.into())
    }

    pub(crate) fn with(&self, key: &str, value: Self) -> Self {
        self.replacing(key, key, value)
    }

    pub(crate) fn without(&self, keys: &[&str]) -> Self {
        let kept = self.entries().iter().filter(|(name, _)| !keys.contains(&name.written()));
        Self::Map(self.mark(), kept.cloned().collect())
    }

    /// This map with each value passed through `change`; anything but a map as it is.
    pub(crate) fn map_values(&self, mut change: impl FnMut(&str, &Self) -> Self) -> Self {
        let Self::Map(mark, entries) = self else {
            return self.clone();
        };
        let changed =
            entries.iter().map(|(key, value)| (key.clone(), change(key.written(), value)));
        Self::Map(*mark, changed.collect())
    }

    /// This list with each item passed through `change`; anything but a list as it is.
    pub(crate) fn map_items(&self, change: impl FnMut(&Self) -> Self) -> Self {
        match self {
            Self::List(mark, items) => Self::List(*mark, items.iter().map(change).collect()),
            _ => self.clone(),
        }
    }
}
