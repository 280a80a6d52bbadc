//! Checks that values are of the kind their field takes, and that keys are unique.

use kandev_acp_model::Quoted;

use super::Reader;
use crate::format::{self, Fields, Type};
use crate::path::Place;
use crate::syntax::{Kind, Node, keys};
use crate::{Code, Problem};

fn describe(node: &Node) -> String {
    match node {
        Node::List(..) => "a list".to_owned(),
        Node::Map(..) => "a map".to_owned(),
        Node::Scalar(_, Kind::Null, _) => "empty".to_owned(),
        Node::Scalar(_, Kind::Bool, text) => format!("the boolean {}", Quoted(text)),
        Node::Scalar(_, Kind::Number, text) => format!("the number {}", Quoted(text)),
        Node::Scalar(_, Kind::Date, text) => format!("the date {}", Quoted(text)),
        Node::Scalar(_, Kind::Text, text) => format!("the text {}", Quoted(text)),
    }
}

pub(super) fn wrong_type(subject: &str, node: &Node, expected: &str) -> Problem {
    Problem::new(
        Code::WrongType,
        format!("{subject} must be {expected}, but is {}", describe(node)),
    )
}

/// For a free-form value that has to be a string.
pub(super) fn not_text(subject: &str, node: &Node) -> Problem {
    let problem = wrong_type(subject, node, "text");
    match node {
        Node::Scalar(_, Kind::Null, _) => problem.help("give it a value, or remove it"),
        Node::Scalar(_, _, text) => problem.help(format!("quote {}", Quoted(text))),
        _ => problem,
    }
}

/// The problem for a value that is not of its field's type, with a hint for the usual slips.
fn mismatch(place: Place<'_>, node: &Node, kind: Type) -> Problem {
    let problem = |expected| wrong_type(&place.subject(), node, expected);
    match kind {
        Type::Text => problem("text"),
        Type::Integer
            if node.as_string().is_some_and(|text| text.trim().parse::<i64>().is_ok()) =>
        {
            problem("a number").help("remove the quotes")
        }
        Type::Integer => problem("a whole number that fits 64 bits"),
        Type::Flag => problem("a boolean").help("write `true` or `false`, without quotes"),
        Type::Records(_) if node.is_map() => problem("a list").help("start each item with `- `"),
        Type::Records(_) => problem("a list"),
        Type::Record(fields)
            if format::type_of(fields, "config").is_some() && node.as_string().is_some() =>
        {
            problem("a map").help(format!("write {}", Quoted(&format!("type: {}", node.written()))))
        }
        Type::Record(_) | Type::FreeForm => problem("a map"),
    }
}

/// Whether a value fits its field at a glance, as most do.
#[inline]
fn plainly_fits(node: &Node, kind: Type) -> bool {
    matches!(
        (kind, node),
        (_, Node::Scalar(_, Kind::Null, _))
            | (Type::Text, Node::Scalar(..))
            | (Type::Flag, Node::Scalar(_, Kind::Bool, _))
            | (Type::FreeForm, Node::Map(..))
    )
}

impl Reader {
    /// Checks the types of a map's fields, all the way down.
    pub(super) fn field_types(&mut self, place: Place<'_>, map: &Node, fields: Fields) {
        self.field_types_except_items_of(place, map, fields, "");
    }

    /// The same, but not of the items in the list under `list_key`, which the caller reads one by one.
    pub(super) fn field_types_except_items_of(
        &mut self,
        place: Place<'_>,
        map: &Node,
        fields: Fields,
        list_key: &str,
    ) {
        for (key, value) in map.entries() {
            let key = key.written();
            if let Some(kind) = format::type_of(fields, key)
                && !plainly_fits(value, kind)
                && !(value.is_list() && key == list_key)
            {
                self.value_type(place.key(key), value, kind);
            }
        }
    }

    fn value_type(&mut self, place: Place<'_>, node: &Node, kind: Type) {
        match (kind, node) {
            _ if plainly_fits(node, kind) => {}
            (Type::Integer, _) if node.as_integer().is_some() => {}
            (Type::Flag, _) if node.as_flag().is_some() => {}
            (Type::Record(fields), Node::Map(..)) => self.field_types(place, node, fields),
            (Type::Records(fields), Node::List(_, items)) => {
                for (index, item) in items.iter().enumerate() {
                    match item {
                        Node::Map(..) => self.field_types(place.index(index), item, fields),
                        _ => self.value_type(place.index(index), item, Type::Record(fields)),
                    }
                }
            }
            _ if self.has_given_up => {}
            _ => self.report(place, node, mismatch(place, node, kind)),
        }
    }

    /// Says whether the node is a map, and reports it if it is not.
    pub(super) fn expect_map(&mut self, place: Place<'_>, node: &Node) -> bool {
        if !node.is_map() && !self.has_given_up {
            self.report(place, node, wrong_type(&place.subject(), node, "a map"));
        }
        node.is_map()
    }

    /// Reports each key that a map has twice, at any depth.
    pub(super) fn repeated_keys(&mut self, place: Place<'_>, node: &Node) {
        let is_scalar = |node: &Node| matches!(node, Node::Scalar(..));
        for (index, item) in node.items().iter().enumerate() {
            if !is_scalar(item) {
                self.repeated_keys(place.index(index), item);
            }
        }
        for key in keys::repeated(node.entries()) {
            if self.has_given_up {
                return;
            }
            let message = format!("{} appears twice in this map", Quoted(key.written()));
            let problem = Problem::new(Code::DuplicateKey, message).help("remove one");
            self.report(place.key(key.written()), key, problem);
        }
        for (key, value) in node.entries() {
            if !is_scalar(value) {
                self.repeated_keys(place.key(key.written()), value);
            }
        }
    }
}
