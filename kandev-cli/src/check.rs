//! `kandev-workflow check`.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::slice;

use kandev_acp_model::{Printable, Quoted};
use kandev_lint::Finding;
use kandev_lint::render::{self, Sarif};
use kandev_rules::{Document, Severity, Shape};

use crate::args::{Check, FindingFormat as Format};
use crate::error::{Error, Exit, tell};
use crate::input::{self, Origin};
use crate::live::{self, Address};
use crate::output::{Output, style_of};
use crate::policies::Policies;

/// Nobody reads more of one file, and drawing them is slow.
const MOST_SHOWN: usize = 10_000;

const BEYOND_BOARDS: &str = "No board shows a pick in the chat, a task's own pins, an agent's fallback or a move during a turn; `guard` stops those, and `audit` finds them.";

pub fn execute(arguments: &Check, output: &mut Output) -> Result<Exit, Error> {
    let mut policies = Policies::checked(&arguments.checks)?;
    let mut run = Run {
        format: arguments.format,
        workflow: arguments.workflow.as_deref(),
        workflow_names: Vec::new(),
        has_requirements: false,
        server_workspaces: Vec::new(),
        output,
        checked: HashSet::new(),
        documents_read: 0,
        files: 0,
        boards: 0,
        severities: Vec::new(),
        sarif: Sarif::default(),
        errors: HashSet::new(),
        governed: Vec::new(),
    };
    if run.format == Format::Json {
        write!(run.output, r#"{{"findings": ["#)?;
    }
    let origin = |origin| if arguments.only_workflows { Origin::Found } else { origin };
    for named in &arguments.paths {
        let before = (run.documents_read, run.errors.len());
        for found in input::files(slice::from_ref(named)) {
            let checked = found
                .and_then(|(path, given)| run.path(&path, given, origin(given), &mut policies));
            run.note(checked)?;
        }
        let is_empty_folder = named.is_dir() && (run.documents_read, run.errors.len()) == before;
        if is_empty_folder && !arguments.only_workflows {
            run.note(Err(Error::NoWorkflowIn(named.display().to_string())))?;
        }
    }
    for (settings, folder) in std::mem::take(&mut run.governed) {
        for found in input::files(&[folder]) {
            let checked =
                found.and_then(|(path, _)| match run.checked.contains(&input::placed(&path)) {
                    true => Ok(()),
                    false => run.file(&path, Origin::Found, &mut policies),
                });
            run.note(checked)?;
        }
        if run.documents_read == 0 && run.errors.is_empty() {
            run.note(Err(Error::NoWorkflowUnder(settings.display().to_string())))?;
        }
    }
    if let Some(name) = run.workflow
        && run.files + run.boards == 0
        && run.errors.is_empty()
    {
        let unknown =
            Error::unknown("workflow", name, run.workflow_names.iter().map(String::as_str));
        run.note(Err(unknown))?;
    }
    for (path, loaded) in policies
        .all()
        .filter(|_| run.errors.is_empty() && !run.checked.is_empty())
        .collect::<Vec<_>>()
    {
        let findings = policies.unused(path, |file| run.checked.contains(file));
        run.report(&findings, &loaded.name, &loaded.name.display().to_string(), &loaded.text)?;
    }
    run.finish()?;
    let failing = if arguments.deny_warnings { Severity::Warning } else { Severity::Error };
    Ok(match run.severities.iter().any(|&severity| severity >= failing) {
        _ if !run.errors.is_empty() => Exit::CannotRun,
        true => Exit::Findings,
        false => Exit::Success,
    })
}

/// Whether it has neither a step nor a named workflow, as `[]`. An export without workflows has an error of its own.
fn holds_no_workflow(document: &Document) -> bool {
    let mut workflows = document.workflows().iter();
    document.shape() != Shape::Export
        && workflows.all(|workflow| workflow.name().is_empty() && workflow.steps().is_empty())
}

struct Run<'a> {
    format: Format,
    /// The only workflow to report on.
    workflow: Option<&'a str>,
    /// The names that `--workflow` could have been.
    workflow_names: Vec<String>,
    /// Whether anything was checked under a policy with a requirement.
    has_requirements: bool,
    /// The names of the workspaces that were checked on a server, quoted.
    server_workspaces: Vec<String>,
    output: &'a mut Output,
    checked: HashSet<PathBuf>,
    /// The workflow files that were read, with those that `--workflow` leaves out.
    documents_read: usize,
    files: usize,
    /// Those of a Kandev.
    boards: usize,
    severities: Vec<Severity>,
    sarif: Sarif,
    errors: HashSet<String>,
    /// The policies and capabilities files that were named, each with the folder that it bears on.
    governed: Vec<(PathBuf, PathBuf)>,
}

impl Run<'_> {
    /// Reports an error and goes on, unless nothing more can be written.
    fn note(&mut self, result: Result<(), Error>) -> Result<(), Error> {
        match result {
            Err(error @ Error::Write(_)) => return Err(error),
            // A broken policy is the same error for all its files.
            Err(error) if self.errors.insert(error.to_string()) => _ = error.report(),
            _ => {}
        }
        Ok(())
    }

    /// A change to a policy or its capabilities can break any workflow under it, so naming one checks those.
    fn path(
        &mut self,
        path: &Path,
        given: Origin,
        origin: Origin,
        policies: &mut Policies,
    ) -> Result<(), Error> {
        if given == Origin::Named && !input::is_standard(path) {
            if let Some(address) = Address::of(path) {
                return self.kandev(&address, policies);
            }
            let folders = policies.folders_under(path)?;
            if !folders.is_empty() {
                self.governed.extend(folders.into_iter().map(|folder| (path.to_owned(), folder)));
                return Ok(());
            }
        }
        self.file(path, origin, policies)
    }

    fn kandev(&mut self, address: &Address<'_>, policies: &mut Policies) -> Result<(), Error> {
        let (loaded, (name, kandev)) = (policies.of_kandev(address)?, address.read()?);
        if kandev.boards.is_empty() {
            return Err(match address {
                Address::Server(_) => Error::NoWorkflowShown(name),
                Address::Database(_) => Error::NoWorkflowIn(name),
            });
        }
        self.checked.insert(name.clone().into());
        self.has_requirements |= loaded.has_requirements();
        let checker = loaded.checker(live::policy_path());
        for (board, findings) in kandev.check(&checker, &mut loaded.usage) {
            self.workflow_names.push(board.name.clone());
            if self.workflow.is_some_and(|wanted| wanted != board.name && wanted != board.id) {
                continue;
            }
            let workspace = Quoted(&board.workspace).to_string();
            if matches!(address, Address::Server(_)) && !self.server_workspaces.contains(&workspace)
            {
                self.server_workspaces.push(workspace);
            }
            self.boards += 1;
            if self.format != Format::Json {
                self.report(&findings, live::policy_path(), &name, "")?;
                continue;
            }
            for finding in &findings {
                let mut item = serde_json::json!(render::in_file(finding, &name));
                (item["workspace"], item["workflow"]) =
                    (board.workspace.as_str().into(), board.name.as_str().into());
                self.output.json_item(self.severities.len(), &item)?;
                self.severities.push(finding.severity);
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &Path, origin: Origin, policies: &mut Policies) -> Result<(), Error> {
        let input = input::read(path)?;
        let reading = Document::read_bytes(&input.bytes);
        if origin == Origin::Found && !reading.is_workflow() {
            return Ok(());
        }
        if reading.document().is_some_and(holds_no_workflow) {
            return Err(Error::NoWorkflowIn(input.name));
        }
        let loaded = policies.of(path)?;
        let mut findings = loaded.checker(path).check_noting(&reading, &mut loaded.usage);
        self.documents_read += 1;
        self.checked.insert(input::placed(path));
        // A file that can't be read may hold the workflow, so its errors are reported.
        if let (Some(wanted), Some(document)) = (self.workflow, reading.document()) {
            let workflows = document.workflows();
            self.workflow_names.extend(workflows.iter().map(|workflow| workflow.name().to_owned()));
            if !workflows.iter().any(|workflow| workflow.name() == wanted) {
                return Ok(());
            }
            // Kandev rejects the whole file for an error in any of its workflows.
            findings.retain(|finding| {
                finding.is_rejection()
                    || finding.workflow.as_deref().is_none_or(|name| name == wanted)
            });
        }
        self.files += 1;
        self.has_requirements |= loaded.has_requirements();
        Ok(self.report(&findings, path, &input.name, reading.text())?)
    }

    fn report(
        &mut self,
        findings: &[Finding],
        path: &Path,
        name: &str,
        source: &str,
    ) -> io::Result<()> {
        let for_ci =
            || if input::is_standard(path) { name.to_owned() } else { input::in_repository(path) };
        match self.format {
            // What is counted is what is shown.
            Format::Text => return self.text(findings, name, source),
            Format::Json => {
                for (index, finding) in (self.severities.len()..).zip(findings) {
                    self.output.json_item(index, &render::in_file(finding, name))?;
                }
            }
            Format::Github => {
                let file = for_ci();
                findings.iter().try_for_each(|finding| {
                    writeln!(self.output, "{}", render::github(finding, &file))
                })?;
            }
            Format::Sarif => self.sarif.add(findings, &for_ci(), source),
        }
        self.severities.extend(findings.iter().map(|finding| finding.severity));
        Ok(())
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
        if findings
            .iter()
            .any(|finding| finding.code == "carry-forward" && finding.suggestion.is_some())
        {
            writeln!(
                self.output,
                "`kandev-workflow fix FILE --with restore` (or `keep`) adds the missing rules to {}.\n",
                Printable(file)
            )?;
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        if !self.server_workspaces.is_empty() {
            let line = format!(
                "Workspaces checked: {}. With logins, a token shows only its owner's.",
                self.server_workspaces.join(", ")
            );
            match self.format {
                Format::Text => writeln!(self.output, "{line}")?,
                _ => tell(&line),
            }
        }
        match self.format {
            Format::Json => {
                writeln!(self.output, "{}]}}", if self.severities.is_empty() { "" } else { "\n" })
            }
            Format::Sarif => {
                if let left_out @ 1.. = self.sarif.left_out() {
                    tell(&format!(
                        "warning: SARIF has room only for the most severe findings; {left_out} are left out"
                    ));
                }
                self.output.json(&std::mem::take(&mut self.sarif).finish())
            }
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
                    counted(
                        self.severities.iter().filter(|&&severity| severity == kind).count(),
                        noun,
                    )
                });
                let files = (self.files > 0 || self.boards == 0)
                    .then(|| counted(self.files, "workflow file"));
                let boards = (self.boards > 0).then(|| counted(self.boards, "stored workflow"));
                let checked = Vec::from_iter(files.into_iter().chain(boards)).join(" and ");
                writeln!(self.output, "{checked} checked: {}", counts.join(", "))?;
                if self.format == Format::Text && self.has_requirements {
                    writeln!(self.output, "{BEYOND_BOARDS}")?;
                }
                Ok(())
            }
        }
    }
}
