//! Builds the tree from JSON, or from any other self-describing serde source.

use std::fmt::{self, Formatter};

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use smol_str::{SmolStr, ToSmolStr, format_smolstr};

use super::{Entry, Kind, Mark, Node, too_deep};
use crate::{Problem, limits};

pub(crate) fn from_value(value: &Value) -> Result<Node, Box<Problem>> {
    // Depth is the only thing that the builder refuses.
    Node::deserialize(value).map_err(|_| Box::new(too_deep()))
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Builder::default().deserialize(deserializer)
    }
}

/// Marks count values and keys in the order they start, which is how the source finds them again.
#[derive(Default)]
struct Builder {
    marks: u32,
    depth: usize,
    // Children gather on shared stacks, so that each collection is allocated once, at its size.
    items: Vec<Node>,
    entries: Vec<Entry>,
}

impl Builder {
    fn mark(&mut self) -> Mark {
        let mark = Mark(self.marks);
        self.marks = self.marks.saturating_add(1);
        mark
    }

    fn scalar<E>(&mut self, kind: Kind, text: SmolStr) -> Result<Node, E> {
        Ok(Node::Scalar(self.mark(), kind, text))
    }

    fn open<E: Error>(&mut self) -> Result<Mark, E> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(E::custom(too_deep()));
        }
        Ok(self.mark())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Builder {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Builder {
    type Value = Node;

    fn expecting(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        self.scalar(Kind::Null, SmolStr::new_static("null"))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        self.scalar(Kind::Bool, SmolStr::new_static(if value { "true" } else { "false" }))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        self.scalar(Kind::Number, value.to_smolstr())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        self.scalar(Kind::Number, value.to_smolstr())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        self.scalar(Kind::Number, format_smolstr!("{value:?}"))
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        self.scalar(Kind::Text, value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let (mark, first) = (self.open()?, self.items.len());
        while let Some(item) = list.next_element_seed(&mut *self)? {
            self.items.push(item);
        }
        self.depth -= 1;
        Ok(Node::List(mark, self.items.drain(first..).collect()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let (mark, first) = (self.open()?, self.entries.len());
        while let Some(key) = map.next_key_seed(&mut *self)? {
            let value = map.next_value_seed(&mut *self)?;
            self.entries.push((key, value));
        }
        self.depth -= 1;
        Ok(Node::Map(mark, self.entries.drain(first..).collect()))
    }
}
