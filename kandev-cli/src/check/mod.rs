//! `kandev-workflow check`: finds the workflows that the arguments stand for, and checks each under its policy.

mod report;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::slice;

use kandev_rules::{Document, Severity, Shape};

use crate::args::Check;
use crate::error::{Error, Exit};
use crate::input::{self, Origin};
use crate::live::{self, Address};
use crate::output::Output;
use crate::policies::Policies;
use crate::prefix;
use report::{Checked, Report};

pub fn execute(arguments: &Check, output: &mut Output) -> Result<Exit, Error> {
    let mut run = Run {
        arguments,
        policies: Policies::checked(&arguments.checks)?,
        report: Report::new(arguments.format, output),
        checked: Checked::default(),
        checked_paths: HashSet::new(),
        documents_read: 0,
        workflow_names: Vec::new(),
        errors: HashSet::new(),
        named_policies: Vec::new(),
    };
    for path in &arguments.paths {
        run.check_argument(path)?;
    }
    run.check_under_named_policies()?;
    run.ensure_workflow_was_found()?;
    run.report_unused_entries()?;

    let worst = run.report.finish(&run.checked)?;
    let failing = if arguments.deny_warnings { Severity::Warning } else { Severity::Error };
    if !run.errors.is_empty() {
        Ok(Exit::CannotRun)
    } else if worst >= Some(failing) {
        Ok(Exit::Findings)
    } else {
        Ok(Exit::Success)
    }
}

struct Run<'a> {
    arguments: &'a Check,
    policies: Policies,
    report: Report<'a>,
    checked: Checked,
    checked_paths: HashSet<PathBuf>,
    /// The workflow files that were read, with those that `--workflow` leaves out.
    documents_read: usize,
    /// The names that `--workflow` could have been.
    workflow_names: Vec<String>,
    /// The messages of the errors that have been printed.
    errors: HashSet<String>,
    named_policies: Vec<NamedPolicy>,
}

/// An argument that is a policy, or a policy's capabilities file. A change to it can break any workflow under the
/// policy, so those are checked in its place.
struct NamedPolicy {
    path: PathBuf,
    folder: PathBuf,
}

impl Run<'_> {
    /// Prints an error and goes on, unless nothing more can be written.
    fn go_on_after(&mut self, result: Result<(), Error>) -> Result<(), Error> {
        let Err(error) = result else { return Ok(()) };
        if let Error::Write(_) = error {
            return Err(error);
        }
        // A broken policy is the same error for all its files.
        if self.errors.insert(error.to_string()) {
            error.report();
        }
        Ok(())
    }

    fn check_argument(&mut self, argument: &PathBuf) -> Result<(), Error> {
        let read_before = self.documents_read + self.errors.len();
        for found in input::files(slice::from_ref(argument)) {
            let result = found.and_then(|(path, origin)| self.check_path(&path, origin));
            self.go_on_after(result)?;
        }
        let has_read_nothing = self.documents_read + self.errors.len() == read_before;
        if argument.is_dir() && has_read_nothing && !self.arguments.only_workflows {
            self.go_on_after(Err(Error::NoWorkflowIn(argument.display().to_string())))?;
        }
        Ok(())
    }

    fn check_path(&mut self, path: &Path, origin: Origin) -> Result<(), Error> {
        if origin == Origin::Named && !input::is_standard(path) {
            if let Some(address) = Address::of(path) {
                return self.check_kandev(&address);
            }
            let folders = self.policies.folders_under(path)?;
            if !folders.is_empty() {
                for folder in folders {
                    self.named_policies.push(NamedPolicy { path: path.to_owned(), folder });
                }
                return Ok(());
            }
        }
        self.check_file(path, if self.arguments.only_workflows { Origin::Found } else { origin })
    }

    fn check_under_named_policies(&mut self) -> Result<(), Error> {
        for policy in std::mem::take(&mut self.named_policies) {
            for found in input::files(&[policy.folder]) {
                let result = match found {
                    Ok((path, _)) if self.checked_paths.contains(&input::placed(&path)) => Ok(()),
                    Ok((path, _)) => self.check_file(&path, Origin::Found),
                    Err(error) => Err(error),
                };
                self.go_on_after(result)?;
            }
            if self.documents_read == 0 && self.errors.is_empty() {
                self.go_on_after(Err(Error::NoWorkflowUnder(policy.path.display().to_string())))?;
            }
        }
        Ok(())
    }

    fn ensure_workflow_was_found(&mut self) -> Result<(), Error> {
        let Some(name) = &self.arguments.workflow else { return Ok(()) };
        if self.checked.files + self.checked.boards > 0 || !self.errors.is_empty() {
            return Ok(());
        }
        let unknown =
            Error::unknown("workflow", name, self.workflow_names.iter().map(String::as_str));
        self.go_on_after(Err(unknown))
    }

    /// Reports each policy's entries that match nothing. After an error, a file that uses them may have gone unread.
    fn report_unused_entries(&mut self) -> Result<(), Error> {
        if !self.errors.is_empty() || self.checked_paths.is_empty() {
            return Ok(());
        }
        for (path, loaded) in self.policies.all() {
            let findings = self.policies.unused(path, |file| self.checked_paths.contains(file));
            let name = loaded.name.display().to_string();
            self.report.add_file(&findings, &loaded.name, &name, &loaded.text)?;
        }
        Ok(())
    }

    fn check_kandev(&mut self, address: &Address<'_>) -> Result<(), Error> {
        let loaded = self.policies.of_kandev(address)?;
        let (name, mut kandev) = address.read()?;
        if kandev.boards.is_empty() {
            return Err(match address {
                Address::Server(_) => Error::NoWorkflowShown(name),
                Address::Database(_) => Error::NoWorkflowIn(name),
            });
        }
        prefix::discount_guards_without(loaded.policy(), &mut kandev, address);
        self.checked_paths.insert(name.clone().into());
        self.checked.has_requirements |= loaded.has_requirements();
        let checker = loaded.checker(live::policy_path());
        for (board, findings) in kandev.check(&checker, &mut loaded.usage) {
            self.workflow_names.push(board.name.clone());
            if let Some(wanted) = &self.arguments.workflow
                && *wanted != board.name
                && *wanted != board.id
            {
                continue;
            }
            if matches!(address, Address::Server(_))
                && !self.checked.server_workspaces.contains(&board.workspace)
            {
                self.checked.server_workspaces.push(board.workspace.clone());
            }
            self.checked.boards += 1;
            self.report.add_board(&findings, board, &name)?;
        }
        Ok(())
    }

    fn check_file(&mut self, path: &Path, origin: Origin) -> Result<(), Error> {
        let input = input::read(path)?;
        let reading = Document::read_bytes(&input.bytes);
        if origin == Origin::Found && !reading.is_workflow() {
            return Ok(());
        }
        if reading.document().is_some_and(holds_no_workflow) {
            return Err(Error::NoWorkflowIn(input.name));
        }
        let loaded = self.policies.of(path)?;
        let mut findings = loaded.checker(path).check_noting(&reading, &mut loaded.usage);
        self.documents_read += 1;
        self.checked_paths.insert(input::placed(path));
        // A file that can't be read may hold the workflow, so its errors are reported.
        if let (Some(wanted), Some(document)) =
            (self.arguments.workflow.as_deref(), reading.document())
        {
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
        self.checked.files += 1;
        self.checked.has_requirements |= loaded.has_requirements();
        Ok(self.report.add_file(&findings, path, &input.name, reading.text())?)
    }
}

/// Whether a document has neither a step nor a named workflow, as `[]`. An export without workflows has an error of its own.
fn holds_no_workflow(document: &Document) -> bool {
    let mut workflows = document.workflows().iter();
    document.shape() != Shape::Export
        && workflows.all(|workflow| workflow.name().is_empty() && workflow.steps().is_empty())
}
