//! Finds what the names on the command line stand for. A wrong one lists the right ones.

use std::collections::HashSet;
use std::io::{self, Write};

use kandev_acp_model::{Catalogue, Quoted, Resolution};
use kandev_lint::{Checker, render};
use kandev_rules::{Demand, Document, Profile, Reading, Severity, Step, Workflow, nearest};

use crate::error::{Error, tell};
use crate::input::family_id;
use crate::output::style_of;

/// Every command treats a typo as a family of its own, which would otherwise puzzle.
fn mention_unknown_agents(document: &Document) {
    let mut names = document.agent_names();
    if let Some(name) =
        names.find(|name| matches!(Catalogue::builtin().resolve(name), Resolution::Unknown(_)))
    {
        tell(&format!(
            "note: no known agent is named {}; `kandev-workflow check` suggests what was meant",
            Quoted(name)
        ));
    }
}

/// The document, unless it has errors; those go to standard error.
pub fn valid_document<'a>(reading: &'a Reading<'_>, file: &str) -> Option<&'a Document> {
    if reading.problems().iter().all(|problem| problem.severity != Severity::Error) {
        return reading.document().inspect(|document| mention_unknown_agents(document));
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
    if let (None, [first, _, ..]) = (name, document.workflows()) {
        let (first, count) = (Quoted(first.name()), document.workflows().len());
        tell(&format!(
            "note: this is {first}, the first of {count} workflows; --workflow names another"
        ));
    }
    workflows(document, name)?.first().ok_or_else(|| Error::unknown("workflow", "", []))
}

/// The first workflow with this name, or all.
pub fn workflows<'a>(document: &'a Document, name: Option<&str>) -> Result<&'a [Workflow], Error> {
    let all = document.workflows();
    Ok(workflow_index(document, name)?.map_or(all, |index| &all[index..=index]))
}

pub fn workflow_index(document: &Document, name: Option<&str>) -> Result<Option<usize>, Error> {
    let names = document.workflows().iter().map(Workflow::name);
    let find = |name: &str| {
        let index = names.clone().position(|candidate| candidate == name);
        index.ok_or_else(|| Error::unknown("workflow", name, names.clone()))
    };
    name.map(find).transpose()
}

/// As [`workflow_index`], if that workflow, or else any, has each of these steps.
pub fn workflow_with_steps(
    document: &Document,
    name: Option<&str>,
    steps: &[impl AsRef<str>],
) -> Result<Option<usize>, Error> {
    let candidates = workflows(document, name)?;
    for step_name in steps {
        step(candidates.iter().flat_map(Workflow::steps), step_name.as_ref())?;
    }
    workflow_index(document, name)
}

/// The index of the first step with this name or id.
pub fn step<'a>(steps: impl Iterator<Item = &'a Step> + Clone, name: &str) -> Result<usize, Error> {
    steps
        .clone()
        .position(|step| step.is_named(name))
        .ok_or_else(|| Error::unknown("step", name, steps.map(Step::name)))
}

/// The family's id.
pub fn family<'a>(name: &'a str, document: &Document) -> Result<&'a str, Error> {
    if document.knows_family(Catalogue::builtin(), name) {
        return Ok(family_id(name));
    }
    let built_in =
        Catalogue::builtin().families().iter().map(|family| family.display_name.as_str());
    let mut ids = HashSet::new();
    Err(Error::unknown(
        "agent family",
        name,
        document.agent_names().chain(built_in).filter(|name| ids.insert(family_id(name))),
    ))
}

/// Takes a custom agent that the document doesn't name yet, unless it looks like a typo.
pub fn new_family(name: &str, document: &Document) -> Result<(), Error> {
    match family(name, document) {
        Err(Error::UnknownName { known, .. })
            if nearest(name, known.iter().map(String::as_str)).is_none() =>
        {
            Ok(())
        }
        known => known.map(drop),
    }
}

/// Refuses a name that is neither a known agent nor one that the workflow pins.
pub fn agent_of(name: &str, workflow: &Workflow) -> Result<(), Error> {
    let is_own = |demand: Demand| matches!(demand.profile, Some(Profile::Descriptor(pin)) if pin.agent_name.trim() == name);
    if matches!(Catalogue::builtin().resolve(name), Resolution::Known(_))
        || workflow.demands().any(is_own)
    {
        return Ok(());
    }
    let built_in =
        Catalogue::builtin().families().iter().map(|family| family.display_name.as_str());
    Err(Error::unknown("agent family", name, built_in))
}
