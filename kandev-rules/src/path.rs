//! Places in a document.

use std::fmt::{self, Display, Formatter};

use kandev_acp_model::Quoted;
use serde::{Serialize, Serializer};
use smol_str::SmolStr;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Segment {
    Key(SmolStr),
    Index(usize),
}

/// A route of keys and indices from the top of a document, shown as `workflows[0].steps[2].name`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Path(pub(crate) Vec<Segment>);

impl Path {
    /// The path of a key in the map at this path.
    #[must_use]
    #[doc(hidden)]
    pub fn key(mut self, key: &str) -> Self {
        self.0.push(Segment::Key(key.into()));
        self
    }

    /// The path of an item in the list at this path.
    #[must_use]
    #[doc(hidden)]
    pub fn index(mut self, index: usize) -> Self {
        self.0.push(Segment::Index(index));
        self
    }

    /// Whether this is `outer`, or leads through it.
    #[doc(hidden)]
    pub fn starts_with(&self, outer: &Self) -> bool {
        self.0.starts_with(&outer.0)
    }

    /// The rest of this path, if it [starts with](Self::starts_with) `outer`.
    #[doc(hidden)]
    pub fn within(&self, outer: &Self) -> Option<Self> {
        Some(Self(self.0.strip_prefix(&outer.0[..])?.to_vec()))
    }

    /// The map's path and the key, if this ends with a key.
    #[doc(hidden)]
    pub fn split_key(&self) -> Option<(Self, &str)> {
        match self.0.split_last()? {
            (Segment::Key(key), parent) => Some((Self(parent.to_vec()), key)),
            _ => None,
        }
    }
}

impl Display for Path {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_word = |key: &str| {
            (1..=100).contains(&key.len())
                && key.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
        };
        for (depth, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Key(key) if !is_word(key) => write!(f, "[{}]", Quoted(key))?,
                Segment::Key(key) if depth == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
            }
        }
        Ok(())
    }
}

impl Serialize for Path {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A path on the stack, which costs nothing until a problem needs it.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    /// The place that a whole path names.
    At(&'a Path),
    Key(&'a Place<'a>, &'a str),
    Index(&'a Place<'a>, usize),
}

impl<'a> Place<'a> {
    pub(crate) fn key(&'a self, key: &'a str) -> Self {
        Self::Key(self, key)
    }

    pub(crate) fn index(&'a self, index: usize) -> Self {
        Self::Index(self, index)
    }

    pub(crate) fn to_path(self) -> Path {
        match self {
            Self::At(path) => path.clone(),
            Self::Key(parent, key) => parent.to_path().key(key),
            Self::Index(parent, index) => parent.to_path().index(index),
        }
    }

    /// The place in words, for the start of a message.
    pub(crate) fn subject(self) -> String {
        match self {
            Self::Key(_, key) => Quoted(key).to_string(),
            Self::Index(Self::Key(_, key), _) => format!("each item of {}", Quoted(key)),
            Self::Index(..) => "each step".to_owned(),
            Self::At(_) => "the value".to_owned(),
        }
    }
}
