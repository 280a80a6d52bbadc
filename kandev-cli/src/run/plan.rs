//! Turns the names on the command line into a workflow, a family and steps.

use std::sync::Arc;

use kandev_acp_model::Configuration;
use kandev_lint::{Checker, Gate, Policy};
use kandev_rules::{Document, Profile, Workflow};

use crate::args::Run;
use crate::error::Error;
use crate::{input, select};

pub struct Plan<'a> {
    pub workflow: &'a Workflow,
    /// The id of the family that `--family` names.
    pub family: Option<String>,
    pub path: Vec<usize>,
    pub policy: Arc<Policy>,
    /// The name by which the policy knows the workflow's file.
    pub file: String,
}

impl<'a> Plan<'a> {
    pub fn new(
        arguments: &Run,
        document: &'a Document,
        policy: Arc<Policy>,
        file: String,
    ) -> Result<Self, Error> {
        let workflow = select::workflow(document, arguments.workflow.as_deref())?;
        // A capabilities file may know a family that the catalogue doesn't.
        if let (Some(name), None) = (&arguments.family, &arguments.capabilities) {
            select::family(name, document)?;
        }
        let family = arguments.family.as_deref().map(|name| input::family_id(name).to_owned());
        let board = workflow.index().board_order().to_vec();
        let path = match &arguments.path {
            Some(names) => named_steps(names, workflow, &board)?,
            None => {
                let start = workflow.start_step();
                board.into_iter().skip_while(|&step| Some(step) != start).collect()
            }
        };
        Ok(Self { workflow, family, path, policy, file })
    }

    /// Each fallback that the policy has for any step.
    pub fn fallbacks(&self) -> Vec<Configuration> {
        let checker = Checker::default().with_policy(Arc::clone(&self.policy), &self.file);
        let mut all = Vec::new();
        for step in self.workflow.steps() {
            let requirements = checker.requirements(Some(self.workflow.name()), step.name());
            all.extend(
                requirements
                    .fallbacks()
                    .into_iter()
                    .map(|model| Configuration::new().with_model(model)),
            );
        }
        all
    }

    /// The family of the first step's profile, if the file says.
    pub fn pinned_family(&self) -> Option<String> {
        match self.workflow.demand(*self.path.first()?).profile? {
            Profile::Descriptor(pin) => Some(input::family_id(&pin.agent_name).to_owned()),
            Profile::Id(_) => None,
        }
    }

    /// Leaves out the steps before this one. Off the default path, the board goes on from it.
    pub fn continue_from(&mut self, step: usize, is_default_path: bool) -> Result<(), Error> {
        if is_default_path {
            self.path = self.workflow.index().board_order().to_vec();
        }
        let name = |step: &usize| self.workflow.steps()[*step].name();
        let off_path =
            || Error::unknown("step in --path named", name(&step), self.path.iter().map(name));
        let done =
            self.path.iter().position(|&candidate| candidate == step).ok_or_else(off_path)?;
        self.path.drain(..done);
        Ok(())
    }
}

/// Splits at commas, except where a step's own name holds them. A stored step's id works too.
fn named_steps(names: &str, workflow: &Workflow, board: &[usize]) -> Result<Vec<usize>, Error> {
    let steps = workflow.steps();
    let mut path = Vec::new();
    let mut rest = Some(names);
    while let Some(text) = rest.map(str::trim_start) {
        let follows = |name: &str| {
            let after = text.strip_prefix(name.trim())?.trim_start();
            (after.is_empty() || after.starts_with(',')).then_some(after)
        };
        let by_name = board.iter().filter_map(|&step| Some((step, follows(steps[step].name())?)));
        let by_id = board.iter().filter_map(|&step| Some((step, follows(steps[step].id()?)?)));
        let (step, after) =
            by_name.chain(by_id).min_by_key(|(_, after)| after.len()).ok_or_else(|| {
                let name = text.split(',').next().unwrap_or_default();
                Error::unknown("step", name, board.iter().map(|&step| steps[step].name()))
            })?;
        path.push(step);
        rest = after.strip_prefix(',');
    }
    Ok(path)
}
