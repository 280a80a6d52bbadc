//! Holds an agent's settings to a requirement: those that a step may run with, or those that it really has.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use kandev_acp_model::{Catalogue, Field, Quoted};
use kandev_session::{Gate, Observed, Shortfall};

use super::{Globs, Policy, Requirement, UnplacedFile};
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
            let is_met = value
                .is_some_and(|value| Option::is_some_and(globs, |globs: &Globs| globs.has(value)));
            Ask { key, value, is_met, globs, takes_original: false }
        };
        let mut asks = Vec::new();
        if let Some(families) = &self.families {
            let mut agent = ask(Key::Agent, Some(families), facts.family);
            agent.is_met |=
                families.patterns().any(|name| Some(catalogue.family_id(name)) == facts.family);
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

/// The requirements of a policy that are for one step: the [`Gate`] of its prompts. [`Policy::gate`] finds them.
#[derive(Debug, Clone, Default)]
pub struct Requirements {
    all: Arc<[Requirement]>,
    indices: Vec<usize>,
    takes_acknowledgements: bool,
}

impl Policy {
    /// What a step's prompts must pass, for `Session::enforce`. `file` is the workflow's path from the policy's folder, and
    /// may be empty unless a requirement has `files`.
    pub fn gate(
        &self,
        file: &str,
        workflow: &str,
        step: &str,
    ) -> Result<Requirements, UnplacedFile> {
        self.check_file(file)?;
        Ok(self.requirements(file, Some(workflow), step))
    }

    fn requirements(&self, file: &str, workflow: Option<&str>, step: &str) -> Requirements {
        let covers =
            |index: &usize| self.require[*index].reach().covers_names(file, workflow, Some(step));
        let indices = (0..self.require.len()).filter(covers).collect();
        Requirements { all: Arc::clone(&self.require), indices, takes_acknowledgements: false }
    }
}

impl Checker<'_> {
    /// The policy's requirements for the step with this name. Without the workflow's name, those that name workflows are left out.
    pub fn requirements(&self, workflow: Option<&str>, step: &str) -> Requirements {
        self.policy.requirements(&self.file, workflow, step)
    }

    /// Whether a requirement may be for some step of the workflow with this name; with `None`, of any workflow.
    pub fn has_requirements_for(&self, workflow: Option<&str>) -> bool {
        let is_for_it = |requirement: &Requirement| {
            workflow.zip(requirement.workflows.as_ref()).is_none_or(|(name, globs)| globs.has(name))
        };
        self.policy.require.iter().any(is_for_it)
    }
}

impl Requirements {
    fn each(&self) -> impl Iterator<Item = &Requirement> {
        self.indices.iter().map(|&index| &self.all[index])
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.indices.is_empty()
    }

    /// Only those that can hold a prompt.
    #[must_use]
    pub fn enforced(mut self) -> Self {
        self.indices.retain(|&index| self.all[index].enforce);
        self
    }

    /// This gate, passing a value once the agent has acknowledged it. A call that the agent ignores then shows only at
    /// the end of the turn.
    #[must_use]
    pub fn taking_acknowledgements(self) -> Self {
        Self { takes_acknowledgements: true, ..self }
    }
}

impl Gate for Requirements {
    /// It compares the agent, model, options and mode, and not the conversation.
    fn shortfalls(&self, observed: &Observed, catalogue: &Catalogue) -> Vec<Shortfall> {
        let facts = Facts {
            family: observed.runs_with.family.as_deref().map(|name| catalogue.family_id(name)),
            model: observed.runs_with.model.as_deref(),
            options: Some(&observed.runs_with.config_options),
            mode: observed.runs_with.mode.as_deref(),
            is_on_first_model: observed.runs_with.model.is_some()
                && observed.runs_with.model == observed.original_model,
        };
        let mut shortfalls = Vec::new();
        for requirement in self.each() {
            for ask in requirement.asks(&facts, catalogue).into_iter().filter(|ask| !ask.is_met) {
                shortfalls.push(Shortfall {
                    what: ask.key.to_string(),
                    value: ask.value.map(str::to_owned),
                    wanted: ask.wanted(),
                    is_certain: ask.value.is_some()
                        && !(ask.takes_original && observed.original_model.is_none()),
                    is_enforced: requirement.enforce,
                });
            }
        }
        shortfalls
    }

    /// A `fallback` that the `models` of any enforced requirement rules out is left out.
    fn fallbacks(&self) -> Vec<&str> {
        let mut fallbacks = Vec::new();
        for model in self.each().flat_map(|requirement| &requirement.fallback).map(String::as_str) {
            let may_pass =
                self.each().filter(|requirement| requirement.enforce).all(|requirement| {
                    requirement.original
                        || requirement.models.as_ref().is_none_or(|models| models.has(model))
                });
            if may_pass && !fallbacks.contains(&model) {
                fallbacks.push(model);
            }
        }
        fallbacks
    }

    fn takes_acknowledgements(&self) -> bool {
        self.takes_acknowledgements
    }
}
