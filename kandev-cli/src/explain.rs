//! `kandev-workflow explain` and `graph`.

use std::io::{self, Write};

use kandev_acp_model::Printable;
use kandev_lint::{Checker, render};
use kandev_pathflow::Analysis;
use kandev_rules::{Document, Reading, Step};

use crate::args::{Explain, Format, Selected};
use crate::error::{Error, Exit};
use crate::output::Output;
use crate::policies::Policies;
use crate::{input, select};

fn analysed(
    arguments: &Selected,
    show: impl FnOnce(&Checker<'_>, &Reading<'_>, &[Analysis<'_>]) -> Result<(), Error>,
) -> Result<Exit, Error> {
    let input = input::read(&arguments.file)?;
    let reading = Document::read_bytes(&input.bytes);
    let Some(document) = select::valid_document(&reading, &input.name) else {
        return Ok(Exit::Findings);
    };
    let workflows = select::workflows(document, arguments.workflow.as_deref())?;
    let family =
        arguments.family.as_ref().map(|name| select::family(name, document)).transpose()?;
    let checker = Policies::new(&arguments.checks).checker(&arguments.file)?.with_family(family);
    let analyses: Vec<_> =
        workflows.iter().map(|own| Analysis::new(own, checker.catalogue())).collect();
    show(&checker, &reading, &analyses).map(|()| Exit::Success)
}

pub fn graph(arguments: &Selected, output: &mut Output) -> Result<Exit, Error> {
    analysed(arguments, |checker, reading, analyses| {
        Ok(write!(output, "{}", checker.flowchart(reading, analyses))?)
    })
}

/// A workflow, and the one step of it that is asked about.
type Asked<'a> = (&'a Analysis<'a>, Option<usize>);

pub fn table(arguments: &Explain, output: &mut Output) -> Result<Exit, Error> {
    analysed(&arguments.selected, |checker, _, analyses| {
        let mut asked: Vec<Asked<'_>> = analyses.iter().map(|analysis| (analysis, None)).collect();
        if let Some(name) = &arguments.step {
            select::step(analyses.iter().flat_map(|own| own.workflow().steps()), name)?;
            asked.retain_mut(|(analysis, step)| {
                *step =
                    analysis.workflow().steps().iter().position(|own| Step::is_named(own, name));
                step.is_some()
            });
        }
        match arguments.format {
            Format::Json => json(&asked, checker, output)?,
            Format::Text => {
                for (index, &(analysis, step)) in asked.iter().enumerate() {
                    if analyses.len() > 1 {
                        let gap = if index == 0 { "" } else { "\n" };
                        writeln!(output, "{gap}# {}\n", Printable(analysis.workflow().name()))?;
                    }
                    write!(output, "{}", render::table(&checker.overview(analysis), step))?;
                }
            }
        }
        Ok(())
    })
}

fn json(asked: &[Asked<'_>], checker: &Checker<'_>, output: &mut Output) -> io::Result<()> {
    write!(output, r#"{{"rows": ["#)?;
    // A row doesn't name its workflow, so only one workflow can have them.
    if let Some(&(analysis, step)) = asked.first() {
        let overview = checker.overview(analysis);
        let families: Vec<&str> = match &checker.assumptions().family {
            Some(family) => vec![family],
            None => analysis.families().collect(),
        };
        for (index, row) in families.iter().flat_map(|own| overview.rows(own, step)).enumerate() {
            output.json_item(index, &row)?;
        }
    }
    write!(output, "\n], \"steps\": [")?;
    let (mut numbers, mut counts) = (0.., Vec::new());
    for &(analysis, step) in asked {
        let overview = checker.overview(analysis);
        overview
            .steps(step)
            .zip(&mut numbers)
            .try_for_each(|(own, at)| output.json_item(at, &own))?;
        counts.push(serde_json::json!({
            "workflow": analysis.workflow().name(), "conversations": overview.conversations(),
        }));
    }
    writeln!(output, "\n], \"workflows\": {}}}", serde_json::Value::from(counts))
}
