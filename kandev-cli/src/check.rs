//! `kandev-workflow check`.

use std::io::{self, Write};
use std::path::Path;

use kandev_acp_model::Printable;
use kandev_lint::{Checker, Finding, render};
use kandev_rules::{Document, Severity};
use serde_json::Value;

use crate::args::{Check, FindingFormat as Format};
use crate::error::{Error, Exit};
use crate::input::{self, Origin};
use crate::output::{Output, style_of};

/// Nobody reads more of one file, and drawing them is slow.
const MOST_SHOWN: usize = 10_000;
/// GitHub takes no larger SARIF run.
const MOST_IN_SARIF: usize = 25_000;

pub fn execute(arguments: &Check, output: &mut Output) -> Result<Exit, Error> {
    let mut run = Run {
        checker: input::checker(&arguments.checks)?,
        format: arguments.format,
        output,
        files: 0,
        severities: Vec::new(),
        sarif: Vec::new(),
        exit: Exit::Success,
    };
    if run.format == Format::Json {
        write!(run.output, r#"{{"findings": ["#)?;
    }
    for found in input::files(&arguments.paths) {
        match found {
            Ok((path, _)) if arguments.only_workflows => run.file(&path, Origin::Found)?,
            Ok((path, origin)) => run.file(&path, origin)?,
            Err(error) => run.exit = error.report(),
        }
    }
    run.finish()?;
    let failing = if arguments.deny_warnings { Severity::Warning } else { Severity::Error };
    let has_failed = run.severities.iter().any(|&severity| severity >= failing);
    Ok(run.exit.max(if has_failed { Exit::Findings } else { Exit::Success }))
}

struct Run<'a> {
    checker: Checker<'a>,
    format: Format,
    output: &'a mut Output,
    files: usize,
    severities: Vec<Severity>,
    sarif: Vec<Value>,
    exit: Exit,
}

impl Run<'_> {
    fn file(&mut self, path: &Path, origin: Origin) -> io::Result<()> {
        let input = match input::read(path) {
            Ok(input) => input,
            Err(error) => {
                self.exit = error.report();
                return Ok(());
            }
        };
        let reading = Document::read_bytes(&input.bytes);
        if origin == Origin::Found && !reading.is_workflow() {
            return Ok(());
        }
        self.files += 1;
        let (findings, file) = (self.checker.check(&reading), &input.name);
        let first = self.severities.len();
        if self.format == Format::Text {
            // What is counted is what is shown.
            self.text(&findings, file, reading.text())
        } else {
            self.severities.extend(findings.iter().map(|finding| finding.severity));
            findings.iter().enumerate().try_for_each(|(index, finding)| match self.format {
                Format::Json => {
                    self.output.json_item(first + index, &render::in_file(finding, file))
                }
                Format::Github => writeln!(self.output, "{}", render::github(finding, file)),
                Format::Text | Format::Sarif => {
                    let has_room = self.sarif.len() < MOST_IN_SARIF;
                    self.sarif.extend(has_room.then(|| render::sarif_result(finding, file)));
                    Ok(())
                }
            })
        }
    }

    fn text(&mut self, findings: &[Finding], file: &str, source: &str) -> io::Result<()> {
        let style = style_of(&io::stdout());
        for (index, finding) in render::by_cause(findings).enumerate() {
            self.severities.push(finding.severity);
            if index == MOST_SHOWN {
                writeln!(self.output, "This file has more findings; --format json lists them.\n")?;
            } else if index < MOST_SHOWN && !self.output.is_closed() {
                writeln!(self.output, "{}\n", render::text(&finding, file, source, style))?;
            }
        }
        if findings.iter().any(|own| own.code == "carry-forward" && own.suggestion.is_some()) {
            writeln!(
                self.output,
                "`kandev-workflow fix FILE --with restore` (or `keep`) adds the missing rules to {}.\n",
                Printable(file)
            )?;
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        match self.format {
            Format::Json => {
                writeln!(self.output, "{}]}}", if self.severities.is_empty() { "" } else { "\n" })
            }
            Format::Sarif => self.output.json(&render::sarif_log(std::mem::take(&mut self.sarif))),
            Format::Text | Format::Github => {
                let counted = |count: usize, noun: &str| {
                    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
                };
                let kinds = [
                    (Severity::Error, "error"),
                    (Severity::Warning, "warning"),
                    (Severity::Note, "note"),
                ];
                let counts = kinds.map(|(kind, noun)| {
                    counted(self.severities.iter().filter(|&&own| own == kind).count(), noun)
                });
                writeln!(
                    self.output,
                    "{} checked: {}",
                    counted(self.files, "workflow file"),
                    counts.join(", ")
                )
            }
        }
    }
}
