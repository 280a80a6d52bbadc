//! Writes documents back.

use serde::{Serialize, Serializer};

use crate::format::{self, Fields, Type};
use crate::syntax::{Kind, Node, Number};
use crate::workflow::Layout;
use crate::{Document, Shape, Step, Workflow};

/// The YAML writer refused a document.
#[derive(Debug, thiserror::Error)]
#[error("cannot write the document as YAML: {0}")]
pub struct WriteError(String);

impl Document {
    /// The document as block YAML. Comments are gone and aliases are expanded.
    pub fn to_yaml(&self) -> Result<String, WriteError> {
        serde_saphyr::to_string(self).map_err(|error| WriteError(error.to_string()))
    }

    /// The document's tree, with every edit made since it was read.
    pub(crate) fn to_node(&self) -> Node {
        let mut workflows = self.workflows.iter().map(Workflow::to_node);
        if self.shape != Shape::Export && !format::is_workspace(&self.root) {
            return workflows.next().unwrap_or_else(|| self.root.clone());
        }
        self.root.map_values(|key, value| match key {
            "workflows" => with_edited_items(value, &mut workflows),
            _ => typed(format::EXPORT, key, value),
        })
    }
}

impl Workflow {
    fn to_node(&self) -> Node {
        let mut steps = self.steps.iter().map(Step::to_node);
        match self.layout {
            Layout::List(_) if self.node.is_list() => with_edited_items(&self.node, &mut steps),
            Layout::List(_) => self.node.map_values(|key, value| match key {
                "steps" => with_edited_items(value, &mut steps),
                _ => typed(self.shape.workflow_fields(), key, value),
            }),
            Layout::Step => steps.next().unwrap_or_else(|| Node::new_map([])),
            Layout::Events => {
                let events = steps.next().and_then(|step| step.get("events").cloned());
                events.unwrap_or_else(|| Node::new_map([]))
            }
        }
    }
}

impl Step {
    pub(crate) fn to_node(&self) -> Node {
        record(self.shape.step_fields(), &self.node)
    }
}

/// The list with each of its maps replaced by the next edited one; what wasn't readable stays.
fn with_edited_items(list: &Node, edited: &mut impl Iterator<Item = Node>) -> Node {
    list.map_items(|item| {
        if item.is_map()
            && let Some(replacement) = edited.next()
        {
            replacement
        } else {
            item.clone()
        }
    })
}

/// A map with each of its values [`typed`] as `fields` says.
pub(crate) fn record(fields: Fields, node: &Node) -> Node {
    node.map_values(|key, value| typed(fields, key, value))
}

/// Gives a typed field the type that Kandev reads it as: `name: 5.60` is text, and a flag's `yes`
/// is `true`. Otherwise the first would change on the way out, and JSON readers refuse the second.
fn typed(fields: Fields, key: &str, value: &Node) -> Node {
    let converted = match (format::type_of(fields, key), value) {
        (_, Node::Scalar(_, Kind::Null, _)) => None,
        (Some(Type::Text), Node::Scalar(_, _, text)) => Some(Node::new_text(text)),
        (Some(Type::Integer), _) => value.as_integer().map(Node::new_integer),
        (Some(Type::Flag), _) => value.as_flag().map(Node::new_bool),
        (Some(Type::Record(fields)), _) => Some(record(fields, value)),
        (Some(Type::Records(fields)), _) => Some(value.map_items(|item| record(fields, item))),
        _ => None,
    };
    converted.unwrap_or_else(|| value.clone())
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::List(_, items) => serializer.collect_seq(items.iter()),
            Self::Map(_, entries) => {
                serializer.collect_map(entries.iter().map(|(key, value)| (key.written(), value)))
            }
            Self::Scalar(_, Kind::Null, _) => serializer.serialize_unit(),
            Self::Scalar(_, Kind::Bool, _) => {
                serializer.serialize_bool(self.as_flag() == Some(true))
            }
            Self::Scalar(_, _, text) => match self.as_number() {
                Some(Number::Integer(number)) => {
                    match (i64::try_from(number), u64::try_from(number)) {
                        (Ok(number), _) => serializer.serialize_i64(number),
                        (_, Ok(number)) => serializer.serialize_u64(number),
                        _ => serializer.serialize_f64(number as f64),
                    }
                }
                Some(Number::Float(number)) => serializer.serialize_f64(number),
                None => serializer.serialize_str(text),
            },
        }
    }
}

impl Serialize for Document {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_node().serialize(serializer)
    }
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_node().serialize(serializer)
    }
}
