//! Turns the names on the command line into a workflow, a family and steps.

use std::collections::HashSet;

use kandev_acp_model::{Capabilities, Catalogue};
use kandev_rules::{Document, Rule, Rules, Step, Workflow};

use crate::args::Run;
use crate::error::Error;
use crate::input;

pub struct Plan<'a> {
    pub workflow: &'a Workflow,
    /// The family's id.
    pub family: String,
    /// What `--capabilities` says that the family offers.
    pub offered: Option<Capabilities>,
    pub path: Vec<usize>,
}

impl<'a> Plan<'a> {
    pub fn new(arguments: &Run, document: &'a Document) -> Result<Self, Error> {
        let (workflows, wanted) = (document.workflows(), arguments.workflow.as_deref());
        let workflow = workflows
            .iter()
            .find(|workflow| wanted.is_none_or(|name| workflow.name() == name))
            .ok_or_else(|| {
                Error::unknown(
                    "workflow",
                    wanted.unwrap_or_default(),
                    workflows.iter().map(Workflow::name),
                )
            })?;
        let offered = match &arguments.capabilities {
            Some(file) => {
                Some(input::offered_by(&input::capabilities(file)?, &arguments.family)?.clone())
            }
            None => check_family(&arguments.family, workflow).map(|()| None)?,
        };
        let family = input::family_id(&arguments.family).to_owned();
        let board = workflow.index().board_order().to_vec();
        let path = match &arguments.path {
            Some(names) => named_steps(names, workflow, &board)?,
            None => {
                let start = workflow.start_step();
                board.into_iter().skip_while(|&step| Some(step) != start).collect()
            }
        };
        Ok(Self { workflow, family, offered, path })
    }
}

/// A typo would silently match no rule, so the name must be known from somewhere.
fn check_family(name: &str, workflow: &Workflow) -> Result<(), Error> {
    let rules = workflow.steps().iter().filter_map(Step::rules).flat_map(Rules::as_slice);
    let built_in =
        Catalogue::builtin().families().iter().map(|family| family.display_name.as_str());
    let mut ids = HashSet::new();
    let names = rules.map(Rule::agent_name).chain(built_in);
    let known: Vec<&str> = names.filter(|name| ids.insert(input::family_id(name))).collect();
    if ids.contains(input::family_id(name)) {
        Ok(())
    } else {
        Err(Error::unknown("agent family", name, known))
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
