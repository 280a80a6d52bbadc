//! Finds what the names on the command line stand for. A wrong one lists the right ones.

use std::collections::HashSet;
use std::io::{self, Write};

use kandev_acp_model::Catalogue;
use kandev_lint::{Checker, render};
use kandev_rules::{Document, Reading, Rule, Rules, Severity, Step, Workflow};

use crate::error::Error;
use crate::input::family_id;
use crate::output::style_of;

/// The document, unless it has errors; those go to standard error.
pub fn valid_document<'a>(reading: &'a Reading<'_>, file: &str) -> Option<&'a Document> {
    if reading.problems().iter().all(|problem| problem.severity != Severity::Error) {
        return reading.document();
    }
    let style = style_of(&io::stderr());
    for finding in Checker::default()
        .check(reading)
        .iter()
        .filter(|finding| finding.severity == Severity::Error)
    {
        writeln!(io::stderr(), "{}\n", render::text(finding, file, reading.text(), style)).ok()?;
    }
    None
}

pub fn workflow<'a>(document: &'a Document, name: Option<&str>) -> Result<&'a Workflow, Error> {
    let mut workflows = document.workflows().iter();
    let unknown = || {
        Error::unknown(
            "workflow",
            name.unwrap_or_default(),
            document.workflows().iter().map(Workflow::name),
        )
    };
    workflows.find(|workflow| name.is_none_or(|name| workflow.name() == name)).ok_or_else(unknown)
}

/// The index of the first step with this name or id.
pub fn step<'a>(steps: impl Iterator<Item = &'a Step> + Clone, name: &str) -> Result<usize, Error> {
    steps
        .clone()
        .position(|step| step.is_named(name))
        .ok_or_else(|| Error::unknown("step", name, steps.map(Step::name)))
}

/// The family's id. A typo would silently match no rule, so the name must be known from somewhere.
pub fn family<'a>(name: &'a str, document: &Document) -> Result<&'a str, Error> {
    let steps = document.workflows().iter().flat_map(Workflow::steps);
    let rules = steps.filter_map(Step::rules).flat_map(Rules::as_slice);
    let built_in =
        Catalogue::builtin().families().iter().map(|family| family.display_name.as_str());
    let mut ids = HashSet::new();
    let known: Vec<&str> = rules
        .map(Rule::agent_name)
        .chain(built_in)
        .filter(|name| ids.insert(family_id(name)))
        .collect();
    Some(family_id(name))
        .filter(|id| ids.contains(id))
        .ok_or_else(|| Error::unknown("agent family", name, known))
}
