//! The policy, `kandev-workflow.toml`: what a team asks of all its workflows.

mod compare;
#[cfg(feature = "toml")]
mod file;
mod gate;
mod glob;
pub(crate) mod inline;
mod keys;
mod reach;
mod requirement;
mod starter;
mod usage;

use kandev_rules::Severity;

pub(crate) use compare::{Ask, Facts, Key};
#[cfg(feature = "toml")]
pub use file::PolicyError;
pub use gate::Requirements;
pub(crate) use glob::Globs;
pub use glob::UnplacedFile;
pub use keys::Policy;
use keys::{Allowance, Level};
use reach::Reach;
pub(crate) use requirement::Requirement;
pub use starter::StarterPolicy;
pub use usage::PolicyUsage;

use crate::Lint;

impl Allowance {
    pub(crate) fn reach(&self) -> Reach<'_> {
        Reach {
            files: self.files.as_ref(),
            workflows: self.workflows.as_ref(),
            steps: self.steps.as_ref(),
        }
    }
}

impl Policy {
    /// The JSON Schema of a policy (draft 2020-12), which TOML editors take too.
    #[cfg(feature = "schemars")]
    pub fn schema() -> serde_json::Value {
        let mut schema = schemars::schema_for!(Self);
        schema.insert("title".to_owned(), "kandev-workflow policy".into());
        schema.into()
    }

    /// The files of `probe` output that it names, relative to its own. The host reads them, and passes
    /// each list to [`Checker::with_capabilities`](crate::Checker::with_capabilities).
    pub fn capability_files(&self) -> &[String] {
        &self.capabilities
    }

    /// Fails if some requirement has `files`, and they can't be matched with this name, so that the requirement would
    /// apply to nothing. The name must be a path from the policy's folder: not empty, `-` or absolute. It may leave the
    /// folder by `..` only if each such requirement has a pattern that leaves it as far.
    pub fn check_file(&self, file: &str) -> Result<(), UnplacedFile> {
        for requirement in self.require.iter() {
            if let Some(files) = &requirement.files {
                files.check_file(file)?;
            }
        }
        Ok(())
    }

    /// How many requirements name this file in their `files`. Where symbolic links give a file several paths, this tells which
    /// of them the policy knows it by.
    #[doc(hidden)]
    pub fn count_requirements_naming(&self, file: &str) -> usize {
        let lists = self.require.iter().filter_map(|requirement| requirement.files.as_ref());
        lists.filter(|files| files.has_file(file)).count()
    }

    /// Whether it has any `[[require]]`.
    #[doc(hidden)]
    pub fn has_requirements(&self) -> bool {
        !self.require.is_empty()
    }

    /// Whether any requirement can hold a prompt. Each one about settings can, unless it says `enforce = false`.
    #[doc(hidden)]
    pub fn enforces(&self) -> bool {
        self.require.iter().any(|requirement| requirement.is_enforced)
    }

    /// Whether this policy contains every enforced requirement of `other`.
    #[doc(hidden)]
    pub fn enforces_all_of(&self, other: &Self) -> bool {
        let mut enforced = other.require.iter().filter(|requirement| requirement.is_enforced);
        enforced.all(|requirement| self.require.contains(requirement))
    }

    /// How much a kind of finding matters; `None` if it is turned off.
    pub(crate) fn severity(&self, lint: Lint) -> Option<Severity> {
        match self.severity.get(&lint) {
            None => Some(lint.severity),
            Some(Level::Off) => None,
            Some(Level::Note) => Some(Severity::Note),
            Some(Level::Warning) => Some(Severity::Warning),
            Some(Level::Error) => Some(Severity::Error),
        }
    }
}
