//! A change to single fields of a session's metadata.

use std::collections::BTreeMap;

use kandev_acp_model::Field;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

/// A stored configuration that a patch can change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Layer {
    /// What the provider last reported.
    Runtime,
    /// What rules and people chose.
    Overrides,
}

impl Layer {
    /// Its key in the metadata.
    pub fn key(self) -> &'static str {
        match self {
            Self::Runtime => "runtime_config",
            Self::Overrides => "runtime_config_overrides",
        }
    }
}

/// Fields to set and to remove, in one atomic write.
///
/// Its JSON is a merge patch (RFC 7396) for the whole metadata object, which SQLite's `json_patch`
/// takes as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Patch(BTreeMap<(Layer, Field), Option<String>>);

impl Patch {
    /// A patch that changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a field, replacing what this patch said of it.
    pub fn set(&mut self, layer: Layer, field: Field, value: impl Into<String>) -> &mut Self {
        self.0.insert((layer, field), Some(value.into()));
        self
    }

    /// Removes a field, replacing what this patch said of it.
    pub fn remove(&mut self, layer: Layer, field: Field) -> &mut Self {
        self.0.insert((layer, field), None);
        self
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each change; `None` removes the field.
    pub fn changes(&self) -> impl Iterator<Item = (Layer, &Field, Option<&str>)> {
        self.0.iter().map(|((layer, field), value)| (*layer, field, value.as_deref()))
    }

    /// Applies it to a session's metadata, for stores that hold a lock while they do.
    pub fn apply(&self, metadata: &mut Value) {
        for (layer, field, value) in self.changes() {
            let map = holder(metadata, layer, field);
            match value {
                Some(value) => drop(map.insert(field.name().to_owned(), value.into())),
                None => map.retain(|key, _| key != field.name()),
            }
        }
    }

    /// The merge patch.
    pub fn to_value(&self) -> Value {
        let mut patch = Value::Object(Map::new());
        for (layer, field, value) in self.changes() {
            holder(&mut patch, layer, field).insert(field.name().to_owned(), value.into());
        }
        patch
    }
}

/// The map that holds a field. As in a merge patch, whatever isn't a map on the way becomes one.
fn holder<'a>(metadata: &'a mut Value, layer: Layer, field: &Field) -> &'a mut Map<String, Value> {
    let layer = object(object(metadata).entry(layer.key()).or_insert(Value::Null));
    match field {
        Field::Model => layer,
        Field::Option(_) => object(layer.entry("config_options").or_insert(Value::Null)),
    }
}

fn object(value: &mut Value) -> &mut Map<String, Value> {
    match value {
        Value::Object(map) => map,
        _ => {
            *value = Value::Object(Map::new());
            object(value)
        }
    }
}

impl Serialize for Patch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_value().serialize(serializer)
    }
}
