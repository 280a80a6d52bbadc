//! Builds the tree from JSON, or from any other self-describing serde source.

use std::fmt::{self, Formatter};

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use smol_str::{SmolStr, ToSmolStr, format_smolstr};

use super::node::{paired, stored};
use super::{Kind, Mark, Node, Tree, keys, too_deep};
use crate::{Problem, limits};

pub(crate) fn from_value(value: &Value) -> Result<Tree, Box<Problem>> {
    // Depth is the only thing that the builder refuses.
    Tree::deserialize(value).map_err(|_| Box::new(too_deep()))
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Tree::deserialize(deserializer).map(|tree| tree.root)
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut builder =
            Builder { marks: 0, depth: 0, repeats_keys: false, stack: Vec::with_capacity(64) };
        builder.deserialize(deserializer)?;
        let root = builder.stack.pop().unwrap_or(Node::NULL);
        Ok(Self { root, may_repeat_keys: builder.repeats_keys })
    }
}

/// Builds the tree from a deserializer's calls. It numbers values and keys in the order they start, which is how
/// [`Source`](super::Source) finds them in the text again.
struct Builder {
    marks: u32,
    depth: usize,
    repeats_keys: bool,
    /// Finished nodes wait here for their parent. That allocates each collection once, at its size,
    /// and is much faster than returning nodes through the deserializer.
    stack: Vec<Node>,
}

impl Builder {
    fn mark(&mut self) -> Mark {
        let mark = Mark(self.marks);
        self.marks = self.marks.saturating_add(1);
        mark
    }

    #[inline]
    fn scalar<E>(&mut self, kind: Kind, text: SmolStr) -> Result<(), E> {
        let mark = self.mark();
        self.stack.push(Node::Scalar(mark, kind, text));
        Ok(())
    }

    /// Starts a list or map. Gives its mark, and the index in `stack` that its first child will have.
    fn open<E: Error>(&mut self) -> Result<(Mark, usize), E> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(E::custom(too_deep()));
        }
        Ok((self.mark(), self.stack.len()))
    }

    #[inline]
    fn close<E>(&mut self, node: Node) -> Result<(), E> {
        self.depth -= 1;
        self.stack.push(node);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Builder {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Builder {
    type Value = ();

    fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.scalar(Kind::Null, SmolStr::new_static("null"))
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.scalar(Kind::Bool, SmolStr::new_static(if value { "true" } else { "false" }))
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.scalar(Kind::Number, value.to_smolstr())
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.scalar(Kind::Number, value.to_smolstr())
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.scalar(Kind::Number, format_smolstr!("{value:?}"))
    }

    #[inline]
    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.scalar(Kind::Text, stored(value))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let (mark, first) = self.open()?;
        while list.next_element_seed(&mut *self)?.is_some() {}
        let items = self.stack.drain(first..).collect();
        self.close(Node::List(mark, items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (mark, first) = self.open()?;
        while map.next_key_seed(&mut *self)?.is_some() {
            map.next_value_seed(&mut *self)?;
        }
        let entries = paired(self.stack.drain(first..));
        self.repeats_keys |= keys::any_repeated(&entries);
        self.close(Node::Map(mark, entries))
    }
}
