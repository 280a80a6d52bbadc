//! `kandev-workflow explain` and `graph`.

use std::cell::RefCell;
use std::io::{self, Write};

use kandev_acp_model::Printable;
use kandev_lint::{Checker, Overview, render};
use kandev_pathflow::Analysis;
use kandev_rules::{Document, Reading, Workflow};
use serde::Serialize;
use serde_json::{Value, json};

use crate::args::{Explain, Format, Selected};
use crate::error::{Error, Exit};
use crate::json::{InFile, Lines};
use crate::output::Output;
use crate::policies::{Policies, ensure_placed};
use crate::{select, sources};

/// A valid document, and those of its workflows that were asked for.
struct Analysed<'a> {
    name: &'a str,
    checker: Checker<'static>,
    reading: &'a Reading<'a>,
    analyses: Vec<Analysis<'a>>,
}

/// Shows the documents that have no errors, and prints the errors of the others.
fn analysed(
    arguments: &Selected,
    show: impl FnOnce(&[Analysed<'_>]) -> Result<(), Error>,
) -> Result<Exit, Error> {
    let sources = sources::read(&arguments.file, &mut Policies::new(&arguments.checks))?;
    if sources.is_empty() {
        return Err(Error::NoWorkflowIn(sources::name(&arguments.file)));
    }
    let readings = Vec::from_iter(sources.iter().map(|source| Document::read_bytes(&source.bytes)));
    let mut valid = Vec::new();
    for (source, reading) in sources.iter().zip(&readings) {
        if let Some(document) = select::valid_document(reading, &source.name) {
            valid.push((source, reading, document));
        }
    }
    let exit = if valid.len() < sources.len() { Exit::Findings } else { Exit::Success };
    if valid.is_empty() {
        return Ok(exit);
    }
    let documents = Vec::from_iter(valid.iter().map(|&(.., document)| document));
    let family = ensure_names_are_known(arguments, &documents)?;

    let mut all = Vec::new();
    for (source, reading, document) in valid {
        let Ok(workflows) = select::workflows(document, arguments.workflow.as_deref()) else {
            continue;
        };
        ensure_placed(&source.checker, &source.name)?;
        let checker = source.checker.clone().with_family(family);
        let is_selected = |analysis: &Analysis<'_>| {
            workflows.iter().any(|selected| std::ptr::eq(selected, analysis.workflow()))
        };
        let analyses = Analysis::of_each(document.workflows(), checker.catalogue())
            .filter(is_selected)
            .collect();
        all.push(Analysed { name: &source.name, checker, reading, analyses });
    }
    show(&all)?;
    Ok(exit)
}

/// Fails unless some document has the workflow and knows the family that were asked for. Gives that family's id.
fn ensure_names_are_known<'a>(
    arguments: &'a Selected,
    documents: &[&Document],
) -> Result<Option<&'a str>, Error> {
    let workflow_names =
        documents.iter().flat_map(|document| document.workflows()).map(Workflow::name);
    if let Some(name) = &arguments.workflow
        && !workflow_names.clone().any(|known| known == name)
    {
        return Err(Error::unknown("workflow", name, workflow_names));
    }
    let Some(name) = &arguments.family else { return Ok(None) };
    documents.iter().map(|document| select::family(name, document)).reduce(Result::or).transpose()
}

pub fn graph(arguments: &Selected, output: &mut Output) -> Result<Exit, Error> {
    analysed(arguments, |documents| {
        for (index, document) in documents.iter().enumerate() {
            if index > 0 {
                writeln!(output)?;
            }
            if documents.len() > 1 {
                writeln!(output, "%% {}", Printable(document.name))?;
            }
            write!(output, "{}", document.checker.flowchart(document.reading, &document.analyses))?;
        }
        Ok(())
    })
}

/// A workflow to explain.
struct Asked<'a> {
    document: &'a Analysed<'a>,
    analysis: &'a Analysis<'a>,
    /// The index of the step that `--step` names.
    step: Option<usize>,
}

impl<'a> Asked<'a> {
    fn overview(&self) -> Overview<'a> {
        self.document.checker.overview(self.analysis)
    }
}

pub fn table(arguments: &Explain, output: &mut Output) -> Result<Exit, Error> {
    analysed(&arguments.selected, |documents| {
        let mut asked = Vec::new();
        for document in documents {
            for analysis in &document.analyses {
                asked.push(Asked { document, analysis, step: None });
            }
        }
        let has_headings = asked.len() > 1;
        if let Some(name) = &arguments.step {
            select::step(asked.iter().flat_map(|asked| asked.analysis.workflow().steps()), name)?;
            for asked in &mut asked {
                asked.step =
                    asked.analysis.workflow().steps().iter().position(|step| step.is_named(name));
            }
            asked.retain(|asked| asked.step.is_some());
        }
        if arguments.format == Format::Json {
            return Ok(json(&asked, output)?);
        }
        for (index, asked) in asked.iter().enumerate() {
            if index > 0 {
                writeln!(output)?;
            }
            if has_headings {
                let name = asked.analysis.workflow().name();
                let heading = match asked.document.name {
                    _ if documents.len() == 1 => name.to_owned(),
                    file if file.ends_with(name) => file.to_owned(),
                    file => format!("{file}: {name}"),
                };
                writeln!(output, "# {}\n", Printable(&heading))?;
            }
            let mut overview = asked.overview();
            if asked.step.is_some() {
                overview = overview.with_sights();
            }
            write!(output, "{}", render::table(&overview, asked.step))?;
        }
        Ok(())
    })
}

#[derive(Serialize)]
struct JsonAnswer<'a, Rows, Steps> {
    rows: Rows,
    steps: Steps,
    /// Filled in while `steps` is written, so that each workflow's overview can be dropped before the next is made.
    workflows: &'a RefCell<Vec<Value>>,
}

fn json(asked: &[Asked<'_>], output: &mut Output) -> io::Result<()> {
    let first = asked.first().map(|asked| (asked, asked.overview().with_sights()));
    // A row doesn't name its workflow, so only the first workflow has rows.
    let rows = Lines(|| {
        first.iter().flat_map(|(asked, overview)| {
            let families = match &asked.document.checker.assumptions().family {
                Some(family) => vec![family.as_str()],
                None => asked.analysis.families().collect(),
            };
            families.into_iter().flat_map(|family| overview.rows(family, asked.step))
        })
    });
    let workflows = &RefCell::new(Vec::new());
    let steps = Lines(|| {
        asked.iter().enumerate().flat_map(|(index, asked)| {
            let overview = match &first {
                Some((_, overview)) if index == 0 => overview,
                _ => &asked.overview().with_sights(),
            };
            let file = asked.document.name;
            workflows.borrow_mut().push(json!({
                "file": file,
                "workflow": asked.analysis.workflow().name(),
                "conversations": overview.conversations(),
            }));
            Vec::from_iter(overview.steps(asked.step).map(|item| InFile { file, item }))
        })
    });
    output.json(&JsonAnswer { rows, steps, workflows })
}
