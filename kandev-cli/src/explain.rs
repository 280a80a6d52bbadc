//! `kandev-workflow explain` and `graph`.

use std::io::{self, Write};

use kandev_acp_model::Printable;
use kandev_lint::{Checker, render};
use kandev_pathflow::Analysis;
use kandev_rules::{Document, Reading, Step, Workflow};
use serde_json::{Value, json};

use crate::args::{Explain, Format, Selected};
use crate::error::{Error, Exit};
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
    let valid = sources.iter().zip(&readings);
    let valid = Vec::from_iter(valid.filter_map(|(source, reading)| {
        Some((source, reading, select::valid_document(reading, &source.name)?))
    }));
    let exit = if valid.len() < sources.len() { Exit::Findings } else { Exit::Success };
    if valid.is_empty() {
        return Ok(exit);
    }
    let workflows = valid.iter().flat_map(|(.., document)| document.workflows());
    if let Some(name) = arguments
        .workflow
        .as_deref()
        .filter(|name| !workflows.clone().any(|workflow| workflow.name() == *name))
    {
        return Err(Error::unknown("workflow", name, workflows.map(Workflow::name)));
    }
    // It is enough that one document knows the name.
    let family = arguments.family.as_ref().and_then(|name| {
        valid.iter().map(|(.., document)| select::family(name, document)).reduce(Result::or)
    });
    let family = family.transpose()?;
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
    show(&all).map(|()| exit)
}

pub fn graph(arguments: &Selected, output: &mut Output) -> Result<Exit, Error> {
    analysed(arguments, |all| {
        for (index, document) in all.iter().enumerate() {
            if all.len() > 1 {
                writeln!(
                    output,
                    "{}%% {}",
                    if index == 0 { "" } else { "\n" },
                    Printable(document.name)
                )?;
            }
            write!(output, "{}", document.checker.flowchart(document.reading, &document.analyses))?;
        }
        Ok(())
    })
}

/// A workflow in its document, and the one step of it that is asked about.
type Asked<'a> = (&'a Analysed<'a>, &'a Analysis<'a>, Option<usize>);

pub fn table(arguments: &Explain, output: &mut Output) -> Result<Exit, Error> {
    analysed(&arguments.selected, |all| {
        let mut asked: Vec<Asked<'_>> = all
            .iter()
            .flat_map(|document| {
                document.analyses.iter().map(move |analysis| (document, analysis, None))
            })
            .collect();
        let has_headings = asked.len() > 1;
        if let Some(name) = &arguments.step {
            select::step(
                asked.iter().flat_map(|(_, analysis, _)| analysis.workflow().steps()),
                name,
            )?;
            asked.retain_mut(|(_, analysis, step)| {
                *step = analysis
                    .workflow()
                    .steps()
                    .iter()
                    .position(|candidate| Step::is_named(candidate, name));
                step.is_some()
            });
        }
        if arguments.format == Format::Json {
            return Ok(json(&asked, output)?);
        }
        for (index, &(document, analysis, step)) in asked.iter().enumerate() {
            if has_headings {
                let (gap, name) = (if index == 0 { "" } else { "\n" }, analysis.workflow().name());
                let heading = match document.name {
                    _ if all.len() == 1 => name.to_owned(),
                    file if file.ends_with(name) => file.to_owned(),
                    file => format!("{file}: {name}"),
                };
                writeln!(output, "{gap}# {}\n", Printable(&heading))?;
            }
            let overview = document.checker.overview(analysis);
            let overview = if step.is_some() { overview.with_sights() } else { overview };
            write!(output, "{}", render::table(&overview, step))?;
        }
        Ok(())
    })
}

fn json(asked: &[Asked<'_>], output: &mut Output) -> io::Result<()> {
    write!(output, r#"{{"rows": ["#)?;
    let mut overviews = asked
        .iter()
        .map(|&(document, analysis, _)| document.checker.overview(analysis).with_sights())
        .peekable();
    // A row doesn't name its workflow, so only one workflow can have them.
    if let (Some(&(Analysed { checker, .. }, analysis, step)), Some(overview)) =
        (asked.first(), overviews.peek())
    {
        let families: Vec<&str> = match &checker.assumptions().family {
            Some(family) => vec![family],
            None => analysis.families().collect(),
        };
        for (index, row) in
            families.iter().flat_map(|family| overview.rows(family, step)).enumerate()
        {
            output.json_item(index, &row)?;
        }
    }
    write!(output, "\n], \"steps\": [")?;
    let (mut numbers, mut counts) = (0.., Vec::new());
    for (&(document, analysis, step), overview) in asked.iter().zip(overviews) {
        let file = document.name;
        overview
            .steps(step)
            .zip(&mut numbers)
            .try_for_each(|(step_overview, at)| output.json_item_in(file, at, &step_overview))?;
        counts.push(json!({"file": file, "workflow": analysis.workflow().name(), "conversations": overview.conversations()}));
    }
    writeln!(output, "\n], \"workflows\": {}}}", Value::from(counts))
}
