//! The requirements for one step, as the runtime asks them before each prompt.

use std::sync::Arc;

use kandev_acp_model::Catalogue;
use kandev_session::{Gate, Observed, Shortfall};

use super::{Facts, Policy, Requirement, UnplacedFile};
use crate::Checker;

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
    #[doc(hidden)]
    pub fn requirements(&self, workflow: Option<&str>, step: &str) -> Requirements {
        self.policy.requirements(&self.file, workflow, step)
    }

    /// Whether a requirement may be for some step of the workflow with this name; with `None`, of any workflow.
    #[doc(hidden)]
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
    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        self.indices.is_empty()
    }

    /// Only those that can hold a prompt.
    #[must_use]
    #[doc(hidden)]
    pub fn enforced(mut self) -> Self {
        self.indices.retain(|&index| self.all[index].is_enforced);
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
    /// Compares the agent, model, options and mode, and not the conversation.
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
                    is_enforced: requirement.is_enforced,
                });
            }
        }
        shortfalls
    }

    /// A `fallback` that the `models` of any enforced requirement rules out is left out.
    fn fallbacks(&self) -> Vec<&str> {
        let mut fallbacks = Vec::new();
        for model in self.each().flat_map(|requirement| &requirement.fallback).map(String::as_str) {
            // The fallback may turn out to be the task's first model.
            let mut enforced = self.each().filter(|requirement| requirement.is_enforced);
            let may_pass = enforced.all(|requirement| requirement.allows_model(model, true));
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
