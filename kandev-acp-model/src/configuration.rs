//! A model and option values.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use crate::Printable;

/// A part of a configuration. Fields sort in the order they are applied: the model, then options
/// by id. In JSON, `{"kind": "model"}` or `{"kind": "option", "id": "effort"}`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(tag = "kind", content = "id", rename_all = "snake_case")]
pub enum Field {
    /// The model.
    Model,
    /// The select option with this id.
    Option(String),
}

impl Field {
    /// The option with this id.
    pub fn option(id: impl Into<String>) -> Self {
        Self::Option(id.into())
    }

    /// `model`, or the option's id.
    pub fn name(&self) -> &str {
        match self {
            Self::Model => "model",
            Self::Option(id) => id,
        }
    }

    /// Whether this is an option named `model` or `mode`, in any case. Those are never sent as
    /// options: the model has its own field, and the permission mode belongs to the host.
    #[doc(hidden)]
    pub fn is_reserved(&self) -> bool {
        matches!(self, Self::Option(id) if names_model(id) || names_mode(id))
    }

    /// Whether this is an option named `mode`, in any case.
    #[doc(hidden)]
    pub fn is_mode(&self) -> bool {
        matches!(self, Self::Option(id) if names_mode(id))
    }
}

pub(crate) fn names_model(name: &str) -> bool {
    name.eq_ignore_ascii_case("model")
}

pub(crate) fn names_mode(name: &str) -> bool {
    name.eq_ignore_ascii_case("mode")
}

/// A model and select-option values, each of which may be absent. Identifiers are opaque.
///
/// Its JSON is Kandev's `{model?, config_options?}`. It displays as `model=luna, effort=max`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Configuration {
    /// The model's id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Values by option id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub config_options: BTreeMap<String, String>,
}

impl Configuration {
    /// A configuration with no values.
    pub fn new() -> Self {
        Self::default()
    }

    /// This configuration with the model set.
    #[must_use]
    pub fn with_model(mut self, model: impl Into<String>) -> Self {
        self.set(Field::Model, model);
        self
    }

    /// This configuration with one option set.
    #[must_use]
    pub fn with_option(mut self, id: impl Into<String>, value: impl Into<String>) -> Self {
        self.set(Field::option(id), value);
        self
    }

    /// Whether there is neither a model nor an option.
    pub fn is_empty(&self) -> bool {
        self.model.is_none() && self.config_options.is_empty()
    }

    /// The value of the given field.
    pub fn get(&self, field: &Field) -> Option<&str> {
        match field {
            Field::Model => self.model.as_deref(),
            Field::Option(id) => self.config_options.get(id).map(String::as_str),
        }
    }

    /// Sets one field.
    pub fn set(&mut self, field: Field, value: impl Into<String>) {
        match field {
            Field::Model => self.model = Some(value.into()),
            Field::Option(id) => {
                self.config_options.insert(id, value.into());
            }
        }
    }

    /// Removes one field and returns its value.
    pub fn remove(&mut self, field: &Field) -> Option<String> {
        match field {
            Field::Model => self.model.take(),
            Field::Option(id) => self.config_options.remove(id),
        }
    }

    /// Every value: the model first, then options by id.
    pub fn fields(&self) -> impl Iterator<Item = (Field, &str)> {
        let model = self.model.iter().map(|model| (Field::Model, model.as_str()));
        let options = self.config_options.iter();
        model.chain(options.map(|(id, value)| (Field::option(id), value.as_str())))
    }

    /// Replaces the fields that `upper` names and keeps the others.
    pub fn overlay(&mut self, upper: &Self) {
        for (field, value) in upper.fields() {
            self.set(field, value);
        }
    }
}

impl<V: Into<String>> FromIterator<(Field, V)> for Configuration {
    fn from_iter<I: IntoIterator<Item = (Field, V)>>(fields: I) -> Self {
        let mut configuration = Self::new();
        for (field, value) in fields {
            configuration.set(field, value);
        }
        configuration
    }
}

impl Display for Configuration {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, (field, value)) in self.fields().enumerate() {
            let separator = if index == 0 { "" } else { ", " };
            write!(f, "{separator}{}={}", Printable(field.name()), Printable(value))?;
        }
        Ok(())
    }
}
