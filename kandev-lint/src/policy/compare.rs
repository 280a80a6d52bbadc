//! Holds an agent's settings to a requirement: those that a step may run with, or those that it really has.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use kandev_acp_model::{Catalogue, Field, Quoted};
use serde::{Deserialize, Serialize};

use super::{Globs, Policy, Requirement};
use crate::Checker;

/// An agent's settings. `None` is unknown.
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

/// One thing that a requirement asks for, and the value that there is.
pub(crate) struct Ask<'a, 'r> {
    pub(crate) key: Key,
    pub(crate) value: Option<&'a str>,
    pub(crate) is_met: bool,
    globs: Option<&'r Globs>,
    takes_original: bool,
}

impl Ask<'_, '_> {
    pub(crate) fn wanted(&self) -> String {
        let original =
            self.takes_original.then(|| "the model that the task started with".to_owned());
        Vec::from_iter(self.globs.map(Globs::either).into_iter().chain(original)).join(" or ")
    }
}

impl Requirement {
    /// All that it asks of the settings. An unknown value meets nothing.
    pub(crate) fn asks<'a>(&self, facts: &Facts<'a>, catalogue: &Catalogue) -> Vec<Ask<'a, '_>> {
        let ask = |key, globs, value: Option<&'a str>| {
            let is_met =
                value.is_some_and(|value| Option::is_some_and(globs, |own: &Globs| own.has(value)));
            Ask { key, value, is_met, globs, takes_original: false }
        };
        let mut asks = Vec::new();
        if let Some(families) = &self.families {
            let mut agent = ask(Key::Agent, Some(families), facts.family);
            agent.is_met |=
                families.patterns().any(|own| Some(catalogue.family_id(own)) == facts.family);
            asks.push(agent);
        }
        if self.models.is_some() || self.original {
            let model = ask(Key::Field(Field::Model), self.models.as_ref(), facts.model);
            let is_met = model.is_met || self.original && facts.is_on_first_model;
            asks.push(Ask { is_met, takes_original: self.original, ..model });
        }
        for (id, globs) in &self.options {
            let value = facts.options.and_then(|options| options.get(id)).map(String::as_str);
            asks.push(ask(Key::Field(Field::option(id)), Some(globs), value));
        }
        asks.extend(self.modes.as_ref().map(|modes| ask(Key::Mode, Some(modes), facts.mode)));
        asks
    }
}

/// What an agent runs with, as far as it has told.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Observed {
    /// The agent's name.
    pub family: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// The other options.
    pub config_options: BTreeMap<String, String>,
    /// The permission mode.
    pub mode: Option<String>,
    /// The model that the task started with, if that was of the same agent.
    pub original_model: Option<String>,
}

/// One way in which [`Observed`] settings fail a requirement. It displays as "model `luna`, but the policy requires `opus*`".
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Shortfall {
    /// `agent`, `model`, `mode`, or an option's id in backticks.
    pub what: String,
    /// The value that it has, if that is known.
    pub value: Option<String>,
    /// What would do, in words.
    pub wanted: String,
    /// False if it might pass with more known: the value, or the task's first model.
    pub is_certain: bool,
}

impl Display for Shortfall {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(f, "{} {}", self.what, Quoted(value))?,
            None => write!(f, "an unconfirmed {}", self.what)?,
        }
        write!(f, ", but the policy requires {}", self.wanted)
    }
}

/// The requirements of a policy that are for one step. [`Checker::requirements`] finds them.
#[derive(Debug, Clone, Default)]
pub struct Requirements {
    policy: Arc<Policy>,
    indices: Vec<usize>,
}

impl Checker<'_> {
    /// The policy's requirements for the step with this name. Without the workflow's name, those that name workflows are left out.
    pub fn requirements(&self, workflow: Option<&str>, step: &str) -> Requirements {
        let all = self.policy.require.iter().enumerate();
        let covering =
            all.filter(|(_, own)| own.reach().covers_names(&self.file, workflow, Some(step)));
        Requirements {
            policy: Arc::clone(&self.policy),
            indices: covering.map(|(index, _)| index).collect(),
        }
    }
}

impl Requirements {
    /// Whether the policy enforces something only in some files, which a checker without a file name would pass over.
    pub fn depend_on_the_file(&self) -> bool {
        self.policy.require.iter().any(|own| own.enforce && own.reach().names_files())
    }

    fn each(&self) -> impl Iterator<Item = &Requirement> {
        self.indices.iter().map(|&index| &self.policy.require[index])
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.indices.is_empty()
    }

    /// Only those with `enforce`.
    #[must_use]
    pub fn enforced(mut self) -> Self {
        self.indices.retain(|&index| self.policy.require[index].enforce);
        self
    }

    /// Their `fallback` models, in order, without one that the `models` of any of them rules out.
    pub fn fallbacks(&self) -> Vec<&str> {
        let mut fallbacks = Vec::new();
        for model in self.each().flat_map(|own| &own.fallback).map(String::as_str) {
            let passes = self.each().all(|own| {
                own.original || own.models.as_ref().is_none_or(|models| models.has(model))
            });
            fallbacks.extend((passes && !fallbacks.contains(&model)).then_some(model));
        }
        fallbacks
    }

    /// How these settings fail them. It compares the agent, model, options and mode, and not the conversation.
    pub fn shortfalls(&self, observed: &Observed, catalogue: &Catalogue) -> Vec<Shortfall> {
        let facts = Facts {
            family: observed.family.as_deref().map(|name| catalogue.family_id(name)),
            model: observed.model.as_deref(),
            options: Some(&observed.config_options),
            mode: observed.mode.as_deref(),
            is_on_first_model: observed.model.is_some()
                && observed.model == observed.original_model,
        };
        let shortfall = |ask: Ask<'_, '_>| Shortfall {
            what: ask.key.to_string(),
            value: ask.value.map(str::to_owned),
            wanted: ask.wanted(),
            is_certain: ask.value.is_some()
                && !(ask.takes_original && observed.original_model.is_none()),
        };
        self.each()
            .flat_map(|own| own.asks(&facts, catalogue))
            .filter(|ask| !ask.is_met)
            .map(shortfall)
            .collect()
    }
}
