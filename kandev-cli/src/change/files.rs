//! Makes one edit in each of some files, or in none if any refuses it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use kandev_rules::Document;

use super::edit::{Edit, NewText, Outcome, Source};
use super::locked::Locked;
use super::patch;
use crate::args::Editing;
use crate::error::{Error, tell};
use crate::input::{self, Input, Origin};
use crate::interrupt::Deferred;
use crate::output::Output;
use crate::policies::Policies;
use crate::select;

/// The edit of a single file, before it is saved.
struct Planned {
    path: PathBuf,
    name: String,
    old_text: String,
    new: NewText,
}

impl Planned {
    fn has_change(&self) -> bool {
        self.old_text != self.new.document
    }
}

enum Plan {
    /// The file was found in a folder, and is some other YAML or JSON.
    NoWorkflow,
    /// The file lacks a step or an agent that the command line names.
    LacksName(Error),
    Edit(Planned),
}

struct Batch<'a> {
    edit: &'a dyn Edit,
    editing: &'a Editing,
    policies: &'a mut Policies,
}

pub fn apply(
    edit: &dyn Edit,
    paths: &[PathBuf],
    editing: &Editing,
    policies: &mut Policies,
    output: &mut Output,
) -> Result<Outcome, Error> {
    if paths.len() > 1 && paths.iter().any(|path| input::is_standard(path)) {
        return Err(Error::SharedInput);
    }
    let is_one_file = matches!(paths, [path] if !path.is_dir());
    let mut batch = Batch { edit, editing, policies };
    let planned = batch.plan_all(paths, is_one_file)?;

    let patched = planned
        .iter()
        .filter(|file| editing.diff && file.has_change() && !input::is_standard(&file.path));
    let patch_folder = patch::base(patched.map(|file| file.path.as_path()));
    // Ctrl-C must not leave some files changed and others not.
    let deferred = if editing.diff { None } else { Some(Deferred::begin()?) };
    let mut outcome = Outcome { has_changed: false, is_whole: true };
    for mut file in planned {
        if editing.diff {
            output.document(&patch::unified(
                &file.path,
                &patch_folder,
                &file.old_text,
                &file.new.document,
            ))?;
        } else if input::is_standard(&file.path) {
            output.document(&file.new.document)?;
        } else if file.has_change() {
            file = batch.save(file)?;
        }
        output.flush()?;
        outcome.has_changed |= file.has_change();
        outcome.is_whole &= file.new.is_whole;
        for remark in &file.new.remarks {
            tell(&if is_one_file { remark.clone() } else { format!("{}: {remark}", file.name) });
        }
    }
    if deferred.is_some_and(|deferred| deferred.has_signal()) {
        return Err(Error::FinishedFirst);
    }
    Ok(outcome)
}

fn lock(path: &Path) -> Result<(Locked, Input), Error> {
    let file = path.display().to_string();
    match Locked::open(path) {
        Ok(locked) => input::read_from(file, Ok(locked.file())).map(|input| (locked, input)),
        Err(cause) => Err(Error::Read { file, cause }),
    }
}

impl Batch<'_> {
    /// Fails if any file refuses the edit, or if none has the names on the command line.
    fn plan_all(&mut self, paths: &[PathBuf], is_one_file: bool) -> Result<Vec<Planned>, Error> {
        let mut planned = Vec::new();
        let mut first_unknown_name = None;
        let mut failures = Vec::new();
        let mut seen = HashSet::new();
        for found in input::files(paths) {
            if let Ok((path, _)) = &found
                && !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()))
            {
                continue;
            }
            match found.and_then(|(path, origin)| self.read_and_plan(&path, origin)) {
                Ok(Plan::NoWorkflow) => {}
                Ok(Plan::LacksName(error)) => {
                    first_unknown_name = first_unknown_name.or(Some(error))
                }
                Ok(Plan::Edit(file)) => planned.push(file),
                Err(error) => failures.push(error),
            }
        }
        if is_one_file && let Some(error) = failures.pop() {
            return Err(error);
        }
        if let Some(worst_exit) = failures.iter().map(Error::report).max() {
            return Err(Error::BatchDeclined(worst_exit));
        }
        match first_unknown_name {
            Some(error) if planned.is_empty() => Err(error),
            _ => Ok(planned),
        }
    }

    fn read_and_plan(&mut self, path: &Path, origin: Origin) -> Result<Plan, Error> {
        if self.editing.diff || input::is_standard(path) {
            return self.plan(path, input::read(path)?, origin);
        }
        let (locked, input) = lock(path)?;
        let plan = self.plan(path, input, origin)?;
        if let Plan::Edit(file) = &plan
            && file.has_change()
        {
            locked
                .ensure_writable()
                .map_err(|cause| Error::Save { file: file.name.clone(), cause })?;
        }
        Ok(plan)
    }

    fn plan(&mut self, path: &Path, input: Input, origin: Origin) -> Result<Plan, Error> {
        let Input { name, bytes } = input;
        let declined = |why: &str| Error::Declined { file: name.clone(), why: why.to_owned() };
        let reading = Document::read_bytes(&bytes);
        if origin == Origin::Found && !reading.is_workflow() {
            return Ok(Plan::NoWorkflow);
        }
        let document =
            select::valid_document(&reading, &name).ok_or_else(|| declined("it has errors"))?;
        let workflow = match self.edit.find_names(document, self.edit.workflow()) {
            Ok(workflow) => workflow,
            Err(error) => return Ok(Plan::LacksName(error)),
        };
        // An edit reads the text itself, and a second copy of a large document would double the memory.
        drop(reading);
        let old_text = String::from_utf8(bytes).map_err(|_| declined("save it as UTF-8 first"))?;
        let checker = self.policies.checker(path)?;
        let source = Source { name: &name, text: &old_text, workflow, checker, kandev: None };
        let new = source.edited(self.edit)?;
        source.ensure_harmless(&new.document, self.editing)?;
        Ok(Plan::Edit(Planned { path: path.to_owned(), name, old_text, new }))
    }

    /// Makes the edit anew if the file has changed since it was planned.
    fn save(&mut self, mut file: Planned) -> Result<Planned, Error> {
        let (locked, input) = lock(&file.path)?;
        if input.bytes != file.old_text.as_bytes() {
            let Plan::Edit(anew) = self.plan(&file.path, input, Origin::Named)? else {
                let why = "another program has changed it meanwhile".to_owned();
                return Err(Error::Declined { file: file.name, why });
            };
            file = anew;
        }
        if file.has_change() {
            let saved = locked.replace(&file.new.document);
            saved.map_err(|cause| Error::Save { file: file.name.clone(), cause })?;
        }
        Ok(file)
    }
}
