//! Makes one edit in each of some files, or in none if any refuses it.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use kandev_acp_model::Printable;
use kandev_lint::Checker;
use kandev_live::Kandev;
use kandev_rules::{Document, Severity};

use super::file::Locked;
use super::{patch, remarks};
use crate::args::Editing;
use crate::error::{Error, tell};
use crate::input::{self, Input, Origin};
use crate::interrupt::Deferred;
use crate::live::Address;
use crate::output::Output;
use crate::policies::{Policies, ensure_placed};
use crate::select;

/// A valid workflow file.
pub struct Source<'a> {
    pub name: &'a str,
    pub text: &'a str,
    /// What [`Edit::find_names`] gave.
    pub workflow: Option<usize>,
    /// Under the file's policy.
    pub checker: Checker<'static>,
    /// The Kandev whose boards the text has. Its change is shown before it is agreed to.
    pub kandev: Option<&'a Kandev>,
}

impl Source<'_> {
    pub fn declined(&self, why: impl ToString) -> Error {
        Error::Declined { file: self.name.to_owned(), why: why.to_string() }
    }

    pub fn edited(&self, edit: &dyn Edit) -> Result<Change, Error> {
        ensure_placed(&self.checker, self.name)?;
        edit.make(self)
    }

    /// Declines a new text that brings a new error; under `--deny-warnings`, also a new warning.
    pub fn ensure_harmless(&self, new_text: &str, editing: &Editing) -> Result<(), Error> {
        if editing.force || new_text == self.text {
            return Ok(());
        }
        let (least, why) = match editing.deny_warnings {
            true => (Severity::Warning, "the change would bring a new error or warning"),
            false => (
                Severity::Error,
                "the change would bring a new error; --force makes it all the same",
            ),
        };
        let findings = remarks::new_findings(&self.checker, self.text, new_text, least);
        if !findings.is_empty() {
            findings.iter().for_each(|line| tell(line));
            return Err(self.declined(why));
        }
        Ok(())
    }
}

/// A file's new text, and what to tell of it.
pub struct Change {
    pub document: String,
    pub remarks: Vec<String>,
    /// False if something is left that the edit was to change.
    pub is_whole: bool,
}

impl Change {
    pub fn new(document: String, remarks: Vec<String>) -> Self {
        Self { document, remarks, is_whole: true }
    }
}

/// What an edit has come to, in all its files or boards.
pub struct Outcome {
    /// Whether it changed anything, or would have.
    pub has_changed: bool,
    /// False if something is left that it was to change.
    pub is_whole: bool,
}

/// How an edit goes through a server's workflows.
#[derive(PartialEq)]
pub enum Reach {
    /// Only one of them may have the names on the command line.
    OneWorkflow,
    /// It changes the one that [`Source::workflow`] gives, and is made once for each.
    EachWorkflow,
    /// Unless one is named, it is made once for all of a workspace.
    AllWorkflowsAtOnce,
}

#[cfg_attr(
    not(feature = "server"),
    expect(dead_code, reason = "only a server needs the last three")
)]
pub trait Edit {
    /// Holds the names on the command line to a file, and gives the index of a named workflow. In a
    /// batch, it is enough that one file has them.
    fn find_names(
        &self,
        document: &Document,
        workflow: Option<&str>,
    ) -> Result<Option<usize>, Error>;

    fn make(&self, source: &Source<'_>) -> Result<Change, Error>;

    /// The name of the only workflow that it is for. On a server, that may be an id.
    fn workflow(&self) -> Option<&str> {
        None
    }

    fn reach(&self) -> Reach {
        Reach::EachWorkflow
    }

    /// Whether its remarks say which workflow they are about, and so need no heading.
    fn names_its_workflows(&self) -> bool {
        false
    }

    /// The family, and the old and the new model, if no session is to stay on the old one.
    fn retired_model(&self) -> Option<(&str, [&str; 2])> {
        None
    }
}

struct Planned {
    path: PathBuf,
    name: String,
    old: String,
    change: Change,
}

enum Plan {
    /// The file is no workflow; or it lacks the names on the command line, as this says.
    PassOver(Option<Error>),
    Change(Planned),
}

pub fn apply(
    edit: &dyn Edit,
    paths: &[PathBuf],
    editing: &Editing,
    output: &mut Output,
) -> Result<Outcome, Error> {
    let (only_prints, policies) = (editing.diff, &mut Policies::checked(&editing.checks)?);
    match (paths.iter().find_map(|path| Address::of(path)), paths) {
        #[cfg(feature = "server")]
        (Some(Address::Server(address)), [_]) => {
            return super::server::apply(edit, address, editing, policies, output);
        }
        #[cfg(not(feature = "server"))]
        (Some(Address::Server(_)), [_]) => return Err(Error::NotBuiltIn("server")),
        (Some(_), _) => return Err(Error::NeedsServer),
        (None, _) => {}
    }
    if paths.len() > 1 && paths.iter().any(|path| input::is_standard(path)) {
        return Err(Error::SharedInput);
    }
    let (mut planned, mut unknown, mut failures) = (Vec::new(), None, Vec::new());
    let mut seen = HashSet::new();
    let mut is_new = |(path, _): &(PathBuf, Origin)| {
        seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()))
    };
    for found in input::files(paths).filter(|found| found.as_ref().map_or(true, &mut is_new)) {
        match found.and_then(|(path, origin)| prepare(edit, editing, policies, &path, origin)) {
            Ok(Plan::PassOver(error)) => unknown = unknown.or(error),
            Ok(Plan::Change(file)) => planned.push(file),
            Err(error) => failures.push(error),
        }
    }
    let is_one_file = matches!(paths, [path] if !path.is_dir());
    if let Some(exit) = failures.iter().map(Error::exit).max().filter(|_| !is_one_file) {
        failures.iter().for_each(|error| _ = error.report());
        return Err(Error::BatchDeclined(exit));
    }
    if let Some(error) = failures.pop().or(unknown.filter(|_| planned.is_empty())) {
        return Err(error);
    }
    let changed = planned.iter().filter(|file| only_prints && file.old != file.change.document);
    let base = patch::base(
        changed.map(|file| file.path.as_path()).filter(|path| !input::is_standard(path)),
    );
    let mut outcome = Outcome { has_changed: false, is_whole: true };
    let deferred = (!only_prints).then(Deferred::begin).transpose()?;
    for mut file in planned {
        if only_prints {
            print(&patch::unified(&file.path, &base, &file.old, &file.change.document), output)?;
        } else if input::is_standard(&file.path) {
            print(&file.change.document, output)?;
        } else if file.old != file.change.document {
            file = save(edit, editing, policies, file)?;
        }
        output.flush()?;
        outcome.has_changed |= file.old != file.change.document;
        outcome.is_whole &= file.change.is_whole;
        for remark in &file.change.remarks {
            tell(&if is_one_file { remark.clone() } else { format!("{}: {remark}", file.name) });
        }
    }
    match deferred {
        Some(deferred) if deferred.has_signal() => Err(Error::FinishedFirst),
        _ => Ok(outcome),
    }
}

fn lock(path: &Path) -> Result<(Locked, Input), Error> {
    let file = path.display().to_string();
    match Locked::open(path) {
        Ok(locked) => input::read_from(file, Ok(locked.file())).map(|input| (locked, input)),
        Err(cause) => Err(Error::Read { file, cause }),
    }
}

fn prepare(
    edit: &dyn Edit,
    editing: &Editing,
    policies: &mut Policies,
    path: &Path,
    origin: Origin,
) -> Result<Plan, Error> {
    if editing.diff || input::is_standard(path) {
        return plan(edit, editing, policies, path, input::read(path)?, origin);
    }
    let (locked, input) = lock(path)?;
    let plan = plan(edit, editing, policies, path, input, origin)?;
    if let Plan::Change(file) = &plan
        && file.old != file.change.document
    {
        locked.ensure_writable().map_err(|cause| Error::Save { file: file.name.clone(), cause })?;
    }
    Ok(plan)
}

fn plan(
    edit: &dyn Edit,
    editing: &Editing,
    policies: &mut Policies,
    path: &Path,
    input: Input,
    origin: Origin,
) -> Result<Plan, Error> {
    let Input { name, bytes } = input;
    let declined = |why: &str| Error::Declined { file: name.clone(), why: why.to_owned() };
    let reading = Document::read_bytes(&bytes);
    if origin == Origin::Found && !reading.is_workflow() {
        return Ok(Plan::PassOver(None));
    }
    let document = select::valid_document(&reading, &name);
    let workflow = match edit
        .find_names(document.ok_or_else(|| declined("it has errors"))?, edit.workflow())
    {
        Ok(workflow) => workflow,
        Err(error) => return Ok(Plan::PassOver(Some(error))),
    };
    // An edit reads the text itself, and a second copy of a large document would double the memory.
    drop(reading);
    let old = String::from_utf8(bytes).map_err(|_| declined("save it as UTF-8 first"))?;
    let checker = policies.checker(path)?;
    let source = Source { name: &name, text: &old, workflow, checker, kandev: None };
    let change = source.edited(edit)?;
    source.ensure_harmless(&change.document, editing)?;
    Ok(Plan::Change(Planned { path: path.to_owned(), name, old, change }))
}

/// Makes the edit anew if the file has changed since it was planned.
fn save(
    edit: &dyn Edit,
    editing: &Editing,
    policies: &mut Policies,
    mut file: Planned,
) -> Result<Planned, Error> {
    let (locked, input) = lock(&file.path)?;
    if input.bytes != file.old.as_bytes() {
        let Plan::Change(anew) = plan(edit, editing, policies, &file.path, input, Origin::Named)?
        else {
            let why = "another program has changed it meanwhile".to_owned();
            return Err(Error::Declined { file: file.name, why });
        };
        file = anew;
    }
    if file.old != file.change.document {
        let saved = locked.replace(&file.change.document);
        saved.map_err(|cause| Error::Save { file: file.name.clone(), cause })?;
    }
    Ok(file)
}

/// Exact for a pipe or a file, and harmless on a terminal.
pub fn print(text: &str, output: &mut Output) -> io::Result<()> {
    if io::stdout().is_terminal() {
        text.lines().try_for_each(|line| writeln!(output, "{}", Printable(line)))
    } else {
        output.write_all(text.as_bytes())
    }
}
