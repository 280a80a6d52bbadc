//! `kandev-workflow explain` and `graph`.

use std::io::{self, Write};

use kandev_acp_model::{Catalogue, Printable};
use kandev_lint::{Board, Possibility, Row, explain, render};
use kandev_pathflow::Analysis;
use kandev_rules::Document;

use crate::args::{Explain, Format, Selected};
use crate::error::{Error, Exit};
use crate::output::{Output, column_width};
use crate::{input, select};

fn analysed(
    arguments: &Selected,
    show: impl FnOnce(&Analysis<'_>, Option<&str>) -> Result<(), Error>,
) -> Result<Exit, Error> {
    let input = input::read(&arguments.file)?;
    let reading = Document::read_bytes(&input.bytes);
    let Some(document) = select::valid_document(&reading, &input.name) else {
        return Ok(Exit::Findings);
    };
    let workflow = select::workflow(document, arguments.workflow.as_deref())?;
    let family =
        arguments.family.as_deref().map(|name| select::family(name, document)).transpose()?;
    show(&Analysis::new(workflow, Catalogue::builtin()), family).map(|()| Exit::Success)
}

pub fn graph(arguments: &Selected, output: &mut Output) -> Result<Exit, Error> {
    analysed(arguments, |analysis, family| {
        Ok(write!(output, "{}", render::mermaid(&Board::new(analysis, family)))?)
    })
}

pub fn table(arguments: &Explain, output: &mut Output) -> Result<Exit, Error> {
    analysed(&arguments.selected, |analysis, family| {
        let step = arguments
            .step
            .as_deref()
            .map(|name| select::step(analysis.workflow().steps().iter(), name))
            .transpose()?;
        let families: Vec<&str> =
            family.map_or_else(|| analysis.families().collect(), |family| vec![family]);
        let mut tables = families.iter().map(|family| explain(analysis, family, step));
        match arguments.format {
            Format::Json => {
                write!(output, r#"{{"rows": ["#)?;
                for (index, row) in tables.flatten().enumerate() {
                    output.json_item(index, &row)?;
                }
                writeln!(output, "\n]}}")?;
            }
            Format::Text if families.is_empty() => writeln!(
                output,
                "No step has a rule, so every session keeps its original settings."
            )?,
            Format::Text => tables.try_for_each(|rows| text(&rows, output))?,
        }
        Ok(())
    })
}

fn text(rows: &[Row<'_>], output: &mut Output) -> io::Result<()> {
    let Some(first) = rows.first() else { return Ok(()) };
    let width = column_width(rows.iter().map(|row| row.step).chain(["Step"]));
    let mut line = |step: &str, rule: &str, rest: &str| {
        writeln!(output, "{:width$}  {rule:7}  {}", Printable(step).to_string(), Printable(rest))
    };
    line("Step", "Rule", &format!("What {} may run with", first.family))?;
    for row in rows {
        let field = |values: &[Possibility<'_>]| {
            let show = |value: &Possibility<'_>| {
                value
                    .value
                    .zip(value.source)
                    .map_or("the original".to_owned(), |(value, source)| {
                        format!("{value} (from {source})")
                    })
            };
            format!(
                "{}: {}",
                values[0].field.name(),
                values.iter().map(show).collect::<Vec<_>>().join(" or ")
            )
        };
        let mut lines: Vec<String> =
            row.values.chunk_by(|a, b| a.field == b.field).map(field).collect();
        if row.is_pinned {
            lines = vec!["the profile that the step pins".to_owned()];
        } else if lines.is_empty() {
            lines.push("the original settings".to_owned());
        } else if row.has_more {
            lines.push("and more: --step lists them all".to_owned());
        }
        lines.extend(
            (!row.path.is_empty())
                .then(|| format!("changed settings arrive by {}", row.path.join(" → "))),
        );
        line(
            row.step,
            row.operation.map_or("-", |name| name.trim_end_matches("_original")),
            &lines[0],
        )?;
        lines[1..].iter().try_for_each(|rest| line("", "", rest))?;
    }
    writeln!(output)
}
