//! `kandev-workflow check`.

use std::io::{self, Write};
use std::path::Path;

use kandev_acp_model::Printable;
use kandev_lint::{Checker, render};
use kandev_rules::{Document, Severity};
use serde_json::Value;

use crate::args::{Check, FindingFormat as Format};
use crate::error::{Error, Exit};
use crate::input;
use crate::output::{Output, style_of};

/// Nobody reads more of one file, and drawing them is slow.
const MOST_SHOWN: usize = 10_000;
/// GitHub takes no larger SARIF run.
const MOST_IN_SARIF: usize = 25_000;

pub fn execute(arguments: &Check, output: &mut Output) -> Result<Exit, Error> {
    let mut checker = arguments.allow.iter().copied().fold(Checker::default(), Checker::allowing);
    for file in &arguments.capabilities {
        checker = input::capabilities(file)?
            .into_iter()
            .fold(checker, |checker, (family, list)| checker.with_capabilities(&family, list));
    }
    let mut run = Run {
        checker,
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
    for path in &arguments.paths {
        if !path.is_dir() {
            run.file(path, if arguments.only_workflows { Origin::Found } else { Origin::Named })?;
            continue;
        }
        for found in input::search(path) {
            match found {
                Ok(path) => run.file(&path, Origin::Found)?,
                Err(error) => run.exit = error.report(),
            }
        }
    }
    run.finish()?;
    let failing = if arguments.deny_warnings { Severity::Warning } else { Severity::Error };
    let has_failed = run.severities.iter().any(|&severity| severity >= failing);
    Ok(run.exit.max(if has_failed { Exit::Findings } else { Exit::Success }))
}

#[derive(PartialEq)]
enum Origin {
    Named,
    /// In a folder, where it may be any other YAML.
    Found,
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
        let mut is_fixable = false;
        let (style, file) = (style_of(&io::stdout()), &input.name);
        for (index, finding) in self.checker.check(&reading).into_iter().enumerate() {
            match self.format {
                _ if self.output.is_closed() => {}
                Format::Text if index > MOST_SHOWN => {}
                Format::Text if index == MOST_SHOWN => writeln!(
                    self.output,
                    "This file has more findings; --format json lists them.\n"
                )?,
                Format::Text => writeln!(
                    self.output,
                    "{}\n",
                    render::text(&finding, file, reading.text(), style)
                )?,
                Format::Json => self
                    .output
                    .json_item(self.severities.len(), &render::in_file(&finding, file))?,
                Format::Github => writeln!(self.output, "{}", render::github(&finding, file))?,
                Format::Sarif if self.sarif.len() == MOST_IN_SARIF => {}
                Format::Sarif => self.sarif.push(render::sarif_result(&finding, file)),
            }
            self.severities.push(finding.severity);
            is_fixable |= finding.code == "carry-forward" && finding.suggestion.is_some();
        }
        if is_fixable && self.format == Format::Text {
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
