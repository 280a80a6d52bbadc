//! What a command that changes workflows must say, and what it is given.

use kandev_lint::Checker;
use kandev_live::Kandev;
use kandev_rules::{Document, Severity};

use super::remarks;
use crate::args::Editing;
use crate::error::{Error, tell};
use crate::policies::ensure_placed;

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

    pub fn edited(&self, edit: &dyn Edit) -> Result<NewText, Error> {
        ensure_placed(&self.checker, self.name)?;
        edit.make(self)
    }

    /// Declines a new text that brings a new error; under `--deny-warnings`, also a new warning.
    pub fn ensure_harmless(&self, new_text: &str, editing: &Editing) -> Result<(), Error> {
        if editing.force || new_text == self.text {
            return Ok(());
        }
        let (least, why) = if editing.deny_warnings {
            (Severity::Warning, "the change would bring a new error or warning")
        } else {
            (Severity::Error, "the change would bring a new error; --force makes it all the same")
        };
        let findings = remarks::new_findings(&self.checker, self.text, new_text, least);
        if !findings.is_empty() {
            for line in &findings {
                tell(line);
            }
            return Err(self.declined(why));
        }
        Ok(())
    }
}

/// A file's new text, and what to tell of it.
pub struct NewText {
    pub document: String,
    pub remarks: Vec<String>,
    /// False if something is left that the edit was to change.
    pub is_whole: bool,
}

impl NewText {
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
    /// The edit changes the workflow that [`Source::workflow`] gives, and is made once for each workflow.
    EachWorkflow,
    /// Unless one is named, it is made once for all of a workspace.
    AllWorkflowsAtOnce,
}

/// The change that a command makes to a workflow's text.
#[cfg_attr(
    not(feature = "server"),
    expect(dead_code, reason = "only a server needs the last three")
)]
pub trait Edit {
    /// Fails unless the document has the steps and agents that the command line names. Gives the index of a named
    /// workflow. Of several files, those that fail here are passed over.
    fn find_names(
        &self,
        document: &Document,
        workflow: Option<&str>,
    ) -> Result<Option<usize>, Error>;

    /// Makes the edit in one text, and writes nothing.
    fn make(&self, source: &Source<'_>) -> Result<NewText, Error>;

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
