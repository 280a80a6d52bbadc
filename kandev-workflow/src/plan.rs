//! All that an entry needs from the workflow, so that it can outlive the caller's borrow.

use std::fmt::Display;

use kandev_rules::{Demand, Earlier, Step, Via, Workflow};
use kandev_session::internal::Note;
use kandev_session::{AgentProfile, Patch};

use crate::engine::Shared;

/// A step's name or id, or its index in [`Workflow::steps`].
pub trait StepName: Display {
    /// The index of the first step that it names.
    fn find(&self, workflow: &Workflow) -> Option<usize>;
}

impl StepName for usize {
    fn find(&self, _: &Workflow) -> Option<usize> {
        Some(*self)
    }
}

impl StepName for str {
    fn find(&self, workflow: &Workflow) -> Option<usize> {
        workflow.steps().iter().position(|step| step.is_named(self))
    }
}

impl StepName for String {
    fn find(&self, workflow: &Workflow) -> Option<usize> {
        StepName::find(self.as_str(), workflow)
    }
}

impl<N: StepName + ?Sized> StepName for &N {
    fn find(&self, workflow: &Workflow) -> Option<usize> {
        N::find(self, workflow)
    }
}

/// The step that a `session_target` names.
pub(crate) struct Target {
    pub(crate) index: usize,
    /// The keys of all steps. A stored key that is none of them is from before an edit of the workflow.
    pub(crate) keys: Vec<String>,
    pub(crate) ending: String,
}

pub(crate) struct Plan {
    pub(crate) step: Step,
    pub(crate) index: usize,
    /// What the step is stored as.
    pub(crate) key: String,
    pub(crate) via: Via,
    pub(crate) workflow: String,
    pub(crate) demand: Demand<AgentProfile>,
    pub(crate) target: Option<Target>,
    /// The start step's profile. Version 0.1 stored none, and took a session to have this one.
    pub(crate) assumed: Option<AgentProfile>,
}

impl Plan {
    pub(crate) fn new(
        engine: &Shared,
        workflow: &Workflow,
        index: usize,
        via: Via,
    ) -> Option<Self> {
        let step = workflow.steps().get(index)?;
        let demand = workflow.demand(index).map(|profile| engine.resolve(profile));
        let target = match demand.target {
            Some(Earlier::Step(source)) => {
                let keys = workflow.steps().iter().map(|step| key(workflow, step)).collect();
                Some(Target { index: source, keys, ending: ending(workflow.steps().get(source)?) })
            }
            _ => None,
        };
        let start = demand.profile.as_ref().and_then(|_| workflow.start_step());
        let assumed =
            start.and_then(|start| workflow.demand(start).profile).map(|own| engine.resolve(own));
        Some(Self {
            step: step.clone(),
            key: key(workflow, step),
            via,
            workflow: workflow.name().to_owned(),
            demand,
            target,
            index,
            assumed,
        })
    }

    pub(crate) fn note_step(&self, patch: &mut Patch) {
        patch.note(Note::Step(&self.key));
        patch.note(Note::StepName(self.step.name()));
    }

    /// Records the task's arrival in this step without looking at its rows, for when they can't be read.
    pub(crate) fn place_blindly(&self, patch: &mut Patch) {
        self.note_step(patch);
        patch.note(Note::Workflow(&self.workflow));
        patch.note(Note::Via(self.via));
        patch.note(Note::HasSwitched(false));
        patch.note(Note::Completes(self.step.completes_session()));
    }
}

/// What a step is stored as. Neither its name nor its id is enough: names can repeat, and every workflow made from
/// one template has the same ids.
pub(crate) fn key(workflow: &Workflow, step: &Step) -> String {
    match step.id() {
        Some(id) => [workflow.name(), id].join("/"),
        None => [workflow.name(), &step.position().to_string(), step.name()].join("/"),
    }
}

/// The end of a step's key, which stays when the step is moved or its workflow is renamed.
pub(crate) fn ending(step: &Step) -> String {
    format!("/{}", step.id().unwrap_or(step.name()))
}
