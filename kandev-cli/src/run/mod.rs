//! `kandev-workflow run`.

mod plan;
mod report;

use std::io::{self, Write};

use kandev_acp_model::Catalogue;
use kandev_lint::{Checker, render};
use kandev_rules::{Document, Reading, Severity};
use kandev_session::Start;
use kandev_testkit::{MemoryStore, SimulatedAgent, Walk};

use crate::args::Run;
use crate::error::{Error, Exit};
use crate::input;
use crate::output::{Output, style_of};
use plan::Plan;
use report::Report;

pub fn execute(arguments: &Run, output: &mut Output) -> Result<Exit, Error> {
    let input = input::read(&arguments.file)?;
    let reading = Document::read_bytes(&input.bytes);
    let Some(document) = valid_document(&reading, &input.name) else {
        return Ok(Exit::Findings);
    };
    let offered = arguments.capabilities.as_deref().map(input::capabilities).transpose()?;
    let plan = Plan::new(arguments, document, offered.as_ref())?;
    let mut agent = match offered.and_then(|mut offered| offered.remove(&plan.family)) {
        Some(list) => SimulatedAgent::new(list),
        None => SimulatedAgent::for_workflow(plan.workflow, Catalogue::builtin(), &plan.family),
    };

    let store = MemoryStore::new();
    store.create_session("task", "session", &plan.family);
    let mut walk =
        Walk::new(plan.workflow, Catalogue::builtin(), &store, "task", "session", Start::First);
    let mut report = Report::new(&plan, arguments.format, output);
    for &step in &plan.path {
        report.step(step, &pollster::block_on(walk.enter(&mut agent, step))?)?;
    }
    report.finish()?;
    Ok(Exit::Success)
}

/// The document, unless it has errors; those go to standard error.
fn valid_document<'a>(reading: &'a Reading<'_>, file: &str) -> Option<&'a Document> {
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
