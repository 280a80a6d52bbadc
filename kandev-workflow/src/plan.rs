//! All that an entry needs from the workflow, so that it can outlive the caller's borrow.

use std::fmt::Display;

use kandev_rules::{Demand, Earlier, Step, Via, Workflow};
use kandev_session::{AgentProfile, StepPlace};

use crate::Error;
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
    /// The keys of all steps. A stored key that is not among them dates from before an edit of the workflow.
    pub(crate) keys: Vec<String>,
    pub(crate) identity: StepIdentity,
}

/// The plan for a single entry into a step.
pub(crate) struct Plan {
    pub(crate) step: Step,
    pub(crate) index: usize,
    /// The step's [`key`].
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
                Some(Target {
                    index: source,
                    keys,
                    identity: StepIdentity::of(workflow.steps().get(source)?),
                })
            }
            _ => None,
        };
        let mut assumed = None;
        if demand.profile.is_some()
            && let Some(start) = workflow.start_step()
        {
            assumed = workflow.demand(start).profile.map(|profile| engine.resolve(profile));
        }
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

    /// Notes that a session is in this step.
    pub(crate) fn name_step(&self, place: &mut StepPlace) {
        // `clone_from` and `clone_into` reuse the strings that the place has already.
        place.step.get_or_insert_default().clone_from(&self.key);
        self.step.name().clone_into(place.step_name.get_or_insert_default());
        place.workflow.get_or_insert_default().clone_from(&self.workflow);
    }
}

/// What a step is stored as. Neither its name nor its id is enough: names can repeat, and every workflow made from
/// one template has the same ids.
fn key(workflow: &Workflow, step: &Step) -> String {
    match step.id() {
        Some(id) => [workflow.name(), id].join("/"),
        None => [workflow.name(), &step.position().to_string(), step.name()].join("/"),
    }
}

/// A workflow's steps in order, as much of each as is needed to find the step that a session has stored.
pub(crate) struct StepKeys(Vec<StepKey>);

struct StepKey {
    key: String,
    identity: StepIdentity,
}

impl StepKeys {
    pub(crate) fn of(workflow: &Workflow) -> Self {
        let steps = workflow
            .steps()
            .iter()
            .map(|step| StepKey { key: key(workflow, step), identity: StepIdentity::of(step) });
        Self(steps.collect())
    }

    /// The index of the step that a session is in, if any. It is an error if the workflow no longer has that step.
    pub(crate) fn find(&self, place: &StepPlace) -> Result<Option<usize>, Error> {
        let Some(stored_key) = &place.step else { return Ok(None) };
        if let Some(index) = self.0.iter().position(|step| step.key == *stored_key) {
            return Ok(Some(index));
        }
        // The step may have been moved since, or its workflow renamed.
        let stored_name = place.step_name.as_deref();
        let mut matching = self
            .0
            .iter()
            .enumerate()
            .filter(|(_, step)| step.identity.is_in(stored_key, stored_name));
        if let Some((index, _)) = matching.next()
            && matching.next().is_none()
        {
            return Ok(Some(index));
        }
        let name = stored_name.or(stored_key.rsplit('/').next()).unwrap_or_default();
        Err(Error::UnknownStep(name.to_owned()))
    }
}

/// The part of a step's key that stays when the step is moved or its workflow is renamed.
pub(crate) enum StepIdentity {
    Id(String),
    Name(String),
}

impl StepIdentity {
    fn of(step: &Step) -> Self {
        match step.id() {
            Some(id) => Self::Id(id.to_owned()),
            None => Self::Name(step.name().to_owned()),
        }
    }

    /// Whether a stored key is of this step. Names may hold slashes, so a key's end alone doesn't tell. `name` is the
    /// step's name as it was stored with the key, if it was.
    pub(crate) fn is_in(&self, key: &str, name: Option<&str>) -> bool {
        let (Self::Id(end) | Self::Name(end)) = self;
        let Some(start) = key.strip_suffix(end).and_then(|start| start.strip_suffix('/')) else {
            return false;
        };
        match self {
            Self::Id(_) => true,
            Self::Name(_) => {
                let follows_position =
                    start.rsplit_once('/').is_some_and(|(_, last)| last.parse::<i64>().is_ok());
                follows_position && name.is_none_or(|name| name == end)
            }
        }
    }
}
