//! A change to single fields of a session's metadata.

use std::borrow::Cow;
use std::collections::BTreeMap;

use kandev_acp_model::Field;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::Event;
use crate::notes::{CONVERSATION_KEY, NOTES_KEY};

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
    /// The layer's key in the metadata.
    #[doc(hidden)]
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
/// takes as it is. The [`events`](Self::events) are not part of that.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Patch {
    fields: BTreeMap<(Layer, Field), Option<String>>,
    pub(crate) mode: Option<String>,
    pub(crate) conversation: Option<String>,
    /// Null removes a note.
    pub(crate) notes: Vec<(Cow<'static, str>, Value)>,
    events: Vec<Event>,
}

impl Patch {
    /// A patch that changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a field, replacing what this patch said of it.
    pub fn set(&mut self, layer: Layer, field: Field, value: impl Into<String>) -> &mut Self {
        self.fields.insert((layer, field), Some(value.into()));
        self
    }

    /// Removes a field, replacing what this patch said of it.
    pub fn remove(&mut self, layer: Layer, field: Field) -> &mut Self {
        self.fields.insert((layer, field), None);
        self
    }

    /// Stores the agent's own id for the session's conversation.
    pub fn set_conversation(&mut self, id: impl Into<String>) -> &mut Self {
        self.conversation = Some(id.into());
        self
    }

    /// Adds an event for the history.
    #[doc(hidden)]
    pub fn record(&mut self, event: Event) -> &mut Self {
        self.events.push(event);
        self
    }

    /// Stores the session's permission mode.
    #[doc(hidden)]
    pub fn set_mode(&mut self, mode: impl Into<String>) -> &mut Self {
        self.mode = Some(mode.into());
        self
    }

    /// Adds a patch that was meant to follow this one.
    #[doc(hidden)]
    pub fn append(&mut self, mut later: Self) {
        self.fields.append(&mut later.fields);
        self.mode = later.mode.or(self.mode.take());
        self.conversation = later.conversation.or(self.conversation.take());
        self.notes.append(&mut later.notes);
        self.events.append(&mut later.events);
    }

    /// Whether it changes nothing, and has no event.
    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        !self.changes_metadata() && self.events.is_empty()
    }

    pub(crate) fn changes_metadata(&self) -> bool {
        let changes_other_keys =
            self.mode.is_some() || self.conversation.is_some() || !self.notes.is_empty();
        changes_other_keys || !self.fields.is_empty()
    }

    /// Each change to a layer's model or options; `None` removes the field. A patch may have other keys too.
    pub fn changes(&self) -> impl Iterator<Item = (Layer, &Field, Option<&str>)> {
        self.fields.iter().map(|((layer, field), value)| (*layer, field, value.as_deref()))
    }

    /// What a store that keeps a history appends to it, in the same transaction.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Applies it to a session's metadata, for stores that hold a lock while they do.
    pub fn apply(&self, metadata: &mut Value) {
        for (layer, field, value) in self.changes() {
            let map = holder(metadata, layer, field);
            match value {
                Some(value) => put(map, field.name(), value.into()),
                None => map.retain(|key, _| key != field.name()),
            }
        }
        self.apply_other_keys(metadata);
        if self.notes.iter().any(|(_, value)| value.is_null()) {
            child(object(metadata), NOTES_KEY).retain(|_, value| !value.is_null());
        }
    }

    /// The merge patch.
    pub fn to_value(&self) -> Value {
        let mut patch = Value::Object(Map::new());
        for (layer, field, value) in self.changes() {
            put(holder(&mut patch, layer, field), field.name(), value.into());
        }
        self.apply_other_keys(&mut patch);
        patch
    }

    fn apply_other_keys(&self, metadata: &mut Value) {
        if let Some(mode) = &self.mode {
            put(child(object(metadata), Layer::Overrides.key()), "mode", mode.as_str().into());
        }
        if let Some(id) = &self.conversation {
            put(object(metadata), CONVERSATION_KEY, id.as_str().into());
        }
        if !self.notes.is_empty() {
            let notes = child(object(metadata), NOTES_KEY);
            for (key, value) in &self.notes {
                put(notes, key, value.clone());
            }
        }
    }
}

/// The map that holds a field.
fn holder<'a>(metadata: &'a mut Value, layer: Layer, field: &Field) -> &'a mut Map<String, Value> {
    let layer = child(object(metadata), layer.key());
    match field {
        Field::Model => layer,
        Field::Option(_) => child(layer, "config_options"),
    }
}

/// The map under a key. As in a merge patch, whatever is there and isn't a map becomes one.
fn child<'a>(map: &'a mut Map<String, Value>, key: &str) -> &'a mut Map<String, Value> {
    object(map.entry(key).or_insert(Value::Null))
}

/// Sets a key, and copies its name only if the key is new.
fn put(map: &mut Map<String, Value>, key: &str, value: Value) {
    match map.get_mut(key) {
        Some(old) => *old = value,
        None => {
            map.insert(key.to_owned(), value);
        }
    }
}

/// The value as a map. Any other value is replaced by an empty map first.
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
