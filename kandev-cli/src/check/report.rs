//! Prints `check`'s findings in the format that was asked for, and counts them.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use kandev_acp_model::{Printable, Quoted};
use kandev_lint::Finding;
use kandev_lint::render::{self, Sarif};
use kandev_live::StoredBoard;
use kandev_rules::Severity;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use crate::args::FindingFormat;
use crate::error::tell;
use crate::output::{Output, style_of};
use crate::{input, live};

/// Nobody reads more of one file, and drawing them is slow.
const MOST_SHOWN: usize = 10_000;

const BEYOND_BOARDS: &str = "No board shows a pick in the chat, a task's own pins, an agent's fallback or a move during a turn; `guard` stops those, and `audit` finds them.";

/// What has been checked, for the last lines of the report.
#[derive(Default)]
pub struct Checked {
    pub files: usize,
    /// The workflows of a Kandev.
    pub boards: usize,
    /// The names of the workspaces that were checked on a server.
    pub server_workspaces: Vec<String>,
    /// Whether anything was checked under a policy with a requirement.
    pub has_requirements: bool,
}

pub struct Report<'a> {
    format: FindingFormat,
    output: &'a mut Output,
    /// The severity of each finding that was reported.
    severities: Vec<Severity>,
    /// JSON and SARIF are one document each, so their findings wait here for the end.
    json: Vec<Box<RawValue>>,
    sarif: Sarif,
}

impl<'a> Report<'a> {
    pub fn new(format: FindingFormat, output: &'a mut Output) -> Self {
        Self { format, output, severities: Vec::new(), json: Vec::new(), sarif: Sarif::default() }
    }

    /// Adds the findings of the file at `path`, which messages call `name` and whose text is `source`.
    pub fn add_file(
        &mut self,
        findings: &[Finding],
        path: &Path,
        name: &str,
        source: &str,
    ) -> io::Result<()> {
        let name_for_ci =
            || if input::is_standard(path) { name.to_owned() } else { input::in_repository(path) };
        match self.format {
            // Text merges the findings of one cause, and counts what it shows.
            FindingFormat::Text => return self.add_text(findings, name, source),
            FindingFormat::Json => {
                for finding in findings {
                    self.json.push(to_raw_value(&render::in_file(finding, name))?);
                }
            }
            FindingFormat::Github => {
                let file = name_for_ci();
                for finding in findings {
                    writeln!(self.output, "{}", render::github(finding, &file))?;
                }
            }
            FindingFormat::Sarif => self.sarif.add(findings, &name_for_ci(), source),
        }
        self.severities.extend(findings.iter().map(|finding| finding.severity));
        Ok(())
    }

    /// Adds the findings of one board of the Kandev with this name.
    pub fn add_board(
        &mut self,
        findings: &[Finding],
        board: &StoredBoard,
        kandev_name: &str,
    ) -> io::Result<()> {
        if self.format != FindingFormat::Json {
            return self.add_file(findings, live::policy_path(), kandev_name, "");
        }
        for finding in findings {
            let mut item = json!(render::in_file(finding, kandev_name));
            item["workspace"] = json!(board.workspace);
            item["workflow"] = json!(board.name);
            self.json.push(to_raw_value(&item)?);
            self.severities.push(finding.severity);
        }
        Ok(())
    }

    fn add_text(&mut self, findings: &[Finding], file: &str, source: &str) -> io::Result<()> {
        let style = style_of(&io::stdout());
        for (index, finding) in render::by_cause(findings).enumerate() {
            self.severities.push(finding.severity);
            if index == MOST_SHOWN {
                writeln!(self.output, "This file has more findings; --format json lists them.\n")?;
            } else if index < MOST_SHOWN && !self.output.is_closed() {
                writeln!(self.output, "{}\n", render::text(&finding, file, source, style))?;
            }
        }
        if findings
            .iter()
            .any(|finding| finding.code == "carry-forward" && finding.suggestion.is_some())
        {
            writeln!(
                self.output,
                "`kandev-workflow fix` adds the missing rules to {}; `--with keep` accepts the settings instead.\n",
                Printable(file)
            )?;
        }
        Ok(())
    }

    /// Ends the report, and gives the severity of its worst finding.
    pub fn finish(mut self, checked: &Checked) -> io::Result<Option<Severity>> {
        if !checked.server_workspaces.is_empty() {
            let names = Vec::from_iter(
                checked.server_workspaces.iter().map(|name| Quoted(name).to_string()),
            );
            let line = format!(
                "Workspaces checked: {}. With logins, a token shows only its owner's.",
                names.join(", ")
            );
            match self.format {
                FindingFormat::Text => writeln!(self.output, "{line}")?,
                _ => tell(&line),
            }
        }
        match self.format {
            FindingFormat::Json => self.output.json(&BTreeMap::from([("findings", &self.json)]))?,
            FindingFormat::Sarif => {
                let left_out = self.sarif.left_out();
                if left_out > 0 {
                    tell(&format!(
                        "warning: SARIF has room only for the most severe findings; {left_out} are left out"
                    ));
                }
                self.output.json(&self.sarif.finish())?;
            }
            FindingFormat::Text | FindingFormat::Github => self.write_counts(checked)?,
        }
        Ok(self.severities.into_iter().max())
    }

    fn write_counts(&mut self, checked: &Checked) -> io::Result<()> {
        let files = counted(checked.files, "workflow file");
        let boards = counted(checked.boards, "stored workflow");
        let what = match (checked.files, checked.boards) {
            (_, 0) => files,
            (0, _) => boards,
            _ => format!("{files} and {boards}"),
        };
        let count = |wanted| self.severities.iter().filter(|&&severity| severity == wanted).count();
        let errors = counted(count(Severity::Error), "error");
        let warnings = counted(count(Severity::Warning), "warning");
        let notes = counted(count(Severity::Note), "note");
        writeln!(self.output, "{what} checked: {errors}, {warnings}, {notes}")?;
        if self.format == FindingFormat::Text && checked.has_requirements {
            writeln!(self.output, "{BEYOND_BOARDS}")?;
        }
        Ok(())
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
