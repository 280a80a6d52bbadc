//! What a team says once about all its workflows.

mod compare;
#[cfg(feature = "toml")]
mod file;
mod glob;
pub(crate) mod inline;
mod schema;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kandev_pathflow::{Host, Moves};
use kandev_rules::{Location, Severity, Step, Workflow};
use serde::Deserialize;

pub use compare::Requirements;
pub(crate) use compare::{Ask, Facts, Key};
#[cfg(feature = "toml")]
pub use file::PolicyError;
pub(crate) use glob::Globs;
pub use glob::UnplacedFile;

use crate::finding::listed;
use crate::lint::{UNUSED_ALLOW, UNUSED_REQUIREMENT};
use crate::{Finding, Lint};

/// Severities, allowances and requirements, for [`Checker::with_policy`](crate::Checker::with_policy).
///
/// It is the content of a `kandev-workflow.toml`, and deserializes from the same shape in any format.
/// With the feature `toml`, it is parsed from that file's text.
///
/// ```
/// # use kandev_lint::{Checker, Policy};
/// let policy: Policy = r#"
/// [[require]]
/// steps = ["Review*"]
/// models = ["opus*"]
/// "#.parse()?;
/// let board = kandev_rules::Document::read("
/// - {name: Build, position: 0, agent_profile: {agent_name: Claude, model: haiku}}
/// - {name: Review, position: 1}
/// ");
/// let findings = Checker::default().with_policy(policy, "board.yml").check(&board);
/// assert_eq!(findings[0].code, "unmet-requirement");
/// # Ok::<(), kandev_lint::PolicyError>(())
/// ```
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    capabilities: Vec<String>,
    pub(crate) families: Vec<String>,
    pub(crate) agents: Vec<String>,
    pub(crate) host: Host,
    pub(crate) moves: Moves,
    severity: BTreeMap<Lint, Level>,
    pub(crate) allow: Vec<Allowance>,
    pub(crate) require: Arc<[Requirement]>,
    /// Where each allowance and each requirement stands, if this came from text.
    #[serde(skip)]
    places: [Vec<Location>; 2],
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Off,
    Note,
    Warning,
    Error,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Allowance {
    pub(crate) code: Lint,
    files: Option<Globs>,
    workflows: Option<Globs>,
    steps: Option<Globs>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub(crate) struct Requirement {
    files: Option<Globs>,
    workflows: Option<Globs>,
    steps: Option<Globs>,
    pub(crate) families: Option<Globs>,
    pub(crate) models: Option<Globs>,
    #[serde(default)]
    pub(crate) original: bool,
    #[serde(default)]
    pub(crate) options: BTreeMap<String, Globs>,
    pub(crate) modes: Option<Globs>,
    pub(crate) sees: Option<Globs>,
    #[serde(default)]
    pub(crate) fresh_context: bool,
    #[serde(default)]
    pub(crate) in_every_workflow: bool,
    /// The key `enforce`, as it was written.
    #[serde(rename = "enforce")]
    written_enforce: Option<bool>,
    /// Whether a prompt that breaks it is held: it asks something of the settings, and doesn't say `enforce = false`.
    #[serde(skip)]
    enforce: bool,
    #[serde(default)]
    pub(crate) fallback: Vec<String>,
}

impl<'de> Deserialize<'de> for Requirement {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut requirement = Self::deserialize(deserializer)?;
        requirement.enforce =
            requirement.asks_for_settings() && requirement.written_enforce.unwrap_or(true);
        match requirement.fault() {
            Some(fault) => Err(serde::de::Error::custom(fault)),
            None => Ok(requirement),
        }
    }
}

/// The files, workflows and steps that an entry is for. An absent list is all.
pub(crate) struct Reach<'a> {
    files: &'a Option<Globs>,
    workflows: &'a Option<Globs>,
    steps: &'a Option<Globs>,
}

impl Reach<'_> {
    pub(crate) fn covers(
        &self,
        file: &str,
        workflow: Option<&Workflow>,
        step: Option<&Step>,
    ) -> bool {
        self.covers_names(file, workflow.map(Workflow::name), step.map(Step::name))
    }

    fn covers_names(&self, file: &str, workflow: Option<&str>, step: Option<&str>) -> bool {
        let names = |globs: &Option<Globs>, name: Option<&str>| {
            globs.as_ref().is_none_or(|globs| name.is_some_and(|name| globs.has(name)))
        };
        names(self.workflows, workflow)
            && names(self.steps, step)
            && self.files.as_ref().is_none_or(|globs| globs.has_file(file))
    }

    /// Whether it is for this workflow, whatever its steps are named.
    pub(crate) fn covers_workflow(&self, file: &str, workflow: &Workflow) -> bool {
        Reach { steps: &None, ..*self }.covers(file, Some(workflow), None)
    }

    /// Such as " for steps `Review*`". With `step`, only that one of its patterns for steps.
    pub(crate) fn describe(&self, step: Option<usize>) -> String {
        let part = |key: &str, globs: &Option<Globs>, only: Option<usize>| {
            let patterns = globs.as_ref()?.patterns().enumerate();
            let shown = patterns.filter(|&(at, _)| only.is_none_or(|only| only == at));
            Some(format!("{key} {}", listed(shown.map(|(_, pattern)| pattern))))
        };
        let parts = [
            part("steps", self.steps, step),
            part("workflows", self.workflows, None),
            part("files", self.files, None),
        ];
        parts
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(at, part)| format!(" {} {part}", if at == 0 { "for" } else { "in" }))
            .collect()
    }
}

impl Allowance {
    pub(crate) fn reach(&self) -> Reach<'_> {
        Reach { files: &self.files, workflows: &self.workflows, steps: &self.steps }
    }
}

impl Requirement {
    fn asks_for_settings(&self) -> bool {
        self.original
            || !self.options.is_empty()
            || self.families.is_some()
            || self.models.is_some()
            || self.modes.is_some()
    }

    /// Why its keys make no sense together.
    fn fault(&self) -> Option<&'static str> {
        let has_fallback = !self.fallback.is_empty();
        if has_fallback && self.written_enforce == Some(false) {
            Some("`fallback` is never tried under `enforce = false`")
        } else if self.asks_for_settings() {
            None
        } else if self.written_enforce == Some(true) {
            Some("`enforce` needs `models`, `original`, `families`, `options` or `modes`")
        } else if has_fallback {
            Some("`fallback` needs `models`, `original`, `families`, `options` or `modes`")
        } else if self.sees.is_some() || self.fresh_context || self.in_every_workflow {
            None
        } else {
            Some(
                "a requirement needs `models`, `original`, `families`, `options`, `modes`, `sees`, `fresh_context` or `in_every_workflow`",
            )
        }
    }

    /// The indices of its patterns for steps, or of those that match a name. No list counts as one `*`.
    pub(crate) fn step_patterns(&self, name: Option<&str>) -> Vec<usize> {
        match (&self.steps, name) {
            (None, _) => vec![0],
            (Some(steps), None) => (0..steps.patterns().count()).collect(),
            (Some(steps), Some(name)) => steps.matching(name).collect(),
        }
    }

    pub(crate) fn reach(&self) -> Reach<'_> {
        Reach { files: &self.files, workflows: &self.workflows, steps: &self.steps }
    }
}

/// Which of a [`Policy`]'s entries have mattered so far. One serves all the files under that policy.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct PolicyUsage {
    pub(crate) allowances: BTreeSet<usize>,
    /// The index of a requirement, and of each of its `steps` patterns that has matched.
    pub(crate) requirements: BTreeSet<(usize, usize)>,
    /// The same for its `sees` patterns.
    pub(crate) sights: BTreeSet<(usize, usize)>,
    pub(crate) has_unread_file: bool,
}

impl Policy {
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

    /// How many requirements name this file in their `files`. Where links give a file several paths, this tells which
    /// of them the policy knows it by.
    pub fn count_requirements_naming(&self, file: &str) -> usize {
        let lists = self.require.iter().filter_map(|requirement| requirement.files.as_ref());
        lists.filter(|files| files.has_file(file)).count()
    }

    /// Whether it has any `[[require]]`.
    pub fn has_requirements(&self) -> bool {
        !self.require.is_empty()
    }

    /// Whether any requirement can hold a prompt. Each one about settings can, unless it says `enforce = false`.
    pub fn enforces(&self) -> bool {
        self.require.iter().any(|requirement| requirement.enforce)
    }

    /// `None` if it is off.
    pub(crate) fn severity(&self, lint: Lint) -> Option<Severity> {
        match self.severity.get(&lint) {
            None => Some(lint.severity),
            Some(Level::Off) => None,
            Some(Level::Note) => Some(Severity::Note),
            Some(Level::Warning) => Some(Severity::Warning),
            Some(Level::Error) => Some(Severity::Error),
        }
    }

    pub(crate) fn unused(&self, usage: &PolicyUsage) -> impl Iterator<Item = (Lint, Finding)> {
        let finding = |lint: Lint, place: Option<&Location>, message: String| {
            let help = Some("correct its names, or remove it".to_owned());
            (
                lint,
                Finding {
                    location: place.cloned(),
                    help,
                    ..Finding::new(lint.code, lint.severity, message)
                },
            )
        };
        let allowances =
            self.allow.iter().enumerate().filter(|(at, _)| !usage.allowances.contains(at));
        let requirements = self.require.iter().enumerate().flat_map(move |(at, requirement)| {
            let patterns = requirement.step_patterns(None).into_iter();
            let idle =
                patterns.filter(move |&pattern| !usage.requirements.contains(&(at, pattern)));
            let seen = requirement.sees.iter().flat_map(Globs::patterns).enumerate();
            let unseen = seen.filter(move |(pattern, _)| !usage.sights.contains(&(at, *pattern)));
            let idle = idle.map(move |pattern| (at, requirement.reach().describe(Some(pattern))));
            idle.chain(
                unseen.map(move |(_, name)| (at, format!("'s {} in `sees`", listed([name])))),
            )
        });
        let allowances = allowances.map(move |(at, allowance)| {
            let message = format!(
                "the allowance of `{}`{} silences nothing",
                allowance.code.code,
                allowance.reach().describe(None)
            );
            finding(UNUSED_ALLOW, self.places[0].get(at), message)
        });
        allowances.chain(requirements.map(move |(at, reach)| {
            let message = format!("the requirement{reach} matches no step");
            finding(UNUSED_REQUIREMENT, self.places[1].get(at), message)
        }))
    }
}
