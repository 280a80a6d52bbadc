//! Holds an agent's settings to a requirement: those that a step may run with, or those that it really has.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use kandev_acp_model::{Catalogue, Field, Quoted};

use super::Globs;
use super::keys::RequirementKeys;

/// An agent's settings. `None` is unknown.
#[derive(Default)]
pub(crate) struct Facts<'a> {
    pub(crate) family: Option<&'a str>,
    pub(crate) model: Option<&'a str>,
    pub(crate) options: Option<&'a BTreeMap<String, String>>,
    pub(crate) mode: Option<&'a str>,
    pub(crate) is_on_first_model: bool,
}

#[derive(PartialEq)]
pub(crate) enum Key {
    Agent,
    Field(Field),
    Mode,
}

impl Display for Key {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent => f.write_str("agent"),
            Self::Field(Field::Model) => f.write_str("model"),
            Self::Field(option) => Quoted(option.name()).fmt(f),
            Self::Mode => f.write_str("mode"),
        }
    }
}

/// Something that a requirement asks for, and the actual value.
pub(crate) struct Ask<'a, 'r> {
    pub(crate) key: Key,
    pub(crate) value: Option<&'a str>,
    pub(crate) is_met: bool,
    globs: Option<&'r Globs>,
    pub(super) takes_original: bool,
}

impl<'a, 'r> Ask<'a, 'r> {
    /// Words such as "`opus*` or the model that the task started with".
    pub(crate) fn wanted(&self) -> String {
        let mut choices = Vec::new();
        if let Some(globs) = self.globs {
            choices.push(globs.either());
        }
        if self.takes_original {
            choices.push("the model that the task started with".to_owned());
        }
        choices.join(" or ")
    }

    /// An ask that is met if the value is known, and matches one of the patterns.
    fn matching(key: Key, globs: Option<&'r Globs>, value: Option<&'a str>) -> Self {
        let is_met = match (globs, value) {
            (Some(globs), Some(value)) => globs.has(value),
            _ => false,
        };
        Self { key, value, is_met, globs, takes_original: false }
    }
}

impl RequirementKeys {
    /// All that the requirement asks of an agent's settings. An unknown value meets nothing.
    ///
    /// `check`, the engine, the guard and `audit` all compare here, so a key that is judged here holds in all four.
    pub(crate) fn asks<'a>(&self, facts: &Facts<'a>, catalogue: &Catalogue) -> Vec<Ask<'a, '_>> {
        let mut asks = Vec::new();
        if let Some(families) = &self.families {
            let mut agent = Ask::matching(Key::Agent, Some(families), facts.family);
            // A family may also be given by another of its names.
            agent.is_met |=
                families.patterns().any(|name| Some(catalogue.family_id(name)) == facts.family);
            asks.push(agent);
        }
        if self.models.is_some() || self.original {
            let mut model =
                Ask::matching(Key::Field(Field::Model), self.models.as_ref(), facts.model);
            model.takes_original = self.original;
            model.is_met |= self.original && facts.is_on_first_model;
            asks.push(model);
        }
        for (id, globs) in &self.options {
            let value = facts.options.and_then(|options| options.get(id)).map(String::as_str);
            asks.push(Ask::matching(Key::Field(Field::option(id)), Some(globs), value));
        }
        if let Some(modes) = &self.modes {
            asks.push(Ask::matching(Key::Mode, Some(modes), facts.mode));
        }
        asks
    }

    /// Whether this model meets all that the requirement asks of the model. This is how a fallback is judged.
    pub(crate) fn allows_model(&self, model: &str, is_on_first_model: bool) -> bool {
        let facts = Facts { model: Some(model), is_on_first_model, ..Facts::default() };
        let asks = self.asks(&facts, Catalogue::builtin());
        asks.iter().all(|ask| ask.is_met || ask.key != Key::Field(Field::Model))
    }
}
