//! A finding: something to tell the author.

use std::collections::HashMap;
use std::hash::Hash;

use kandev_acp_model::Quoted;
use kandev_pathflow::NamedStep;
use kandev_rules::{Location, Path, Severity, Step, Workflow};
use serde::Serialize;

use crate::answers::tasks::named;

/// A second place that helps to understand a finding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Label {
    /// Where it is.
    #[serde(flatten)]
    pub location: Location,
    /// What it has to do with the finding.
    pub message: String,
}

/// Something to tell the author. A finding's messages hold no control characters; the names are as written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Finding {
    /// The stable name of its kind, such as `carry-forward`.
    pub code: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// Where it is in the text, if the document came from text.
    #[serde(flatten)]
    pub location: Option<Location>,
    /// Where it is in the document's structure.
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub path: Path,
    /// The name of the workflow that it is in.
    pub workflow: Option<String>,
    /// The name of the step that it is in.
    pub step: Option<String>,
    /// The index, in its workflow, of the step that the finding is in.
    pub step_index: Option<usize>,
    /// The id of the agent family that it concerns.
    pub family: Option<String>,
    /// What is the matter, in one line.
    pub message: String,
    /// The steps from which a value can arrive: all of them, or ten where there are more.
    pub sources: Vec<String>,
    /// Other places that it involves.
    pub labels: Vec<Label>,
    /// Further facts, a line each.
    pub notes: Vec<String>,
    /// What to do about it.
    pub help: Option<String>,
    /// Text to paste, as `help` describes.
    pub suggestion: Option<String>,
    /// What was most likely meant in place of the misspelt text at its location.
    #[serde(skip)]
    pub correction: Option<String>,
    /// For a broken requirement on settings: what that asks for, as it stands at the end of the message.
    #[serde(skip)]
    pub required: Option<String>,
    /// Equal among a document's findings that one edit would resolve together.
    #[serde(skip)]
    pub(crate) cause: Option<String>,
    /// Whether Kandev would reject the file for this finding.
    #[serde(skip)]
    pub(crate) is_rejection: bool,
    /// For a broken requirement: the indices of this workflow's steps on the commonest way that breaks it.
    #[serde(skip)]
    pub(crate) way: Vec<usize>,
    /// The same way, with the steps of other workflows too.
    #[serde(skip)]
    pub(crate) way_by_name: Vec<String>,
    #[serde(skip)]
    pub(crate) unmet: Option<Unmet>,
    /// Whether its step starts a prompt.
    #[serde(skip)]
    pub(crate) prompts: bool,
}

/// Which part of which requirement an `unmet-requirement` is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Unmet {
    /// The requirement's index in the policy.
    pub(crate) requirement: usize,
    pub(crate) key: &'static str,
    pub(crate) gravity: Gravity,
}

/// Which tasks break a requirement, the least grave first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Gravity {
    /// Only a task that is dragged, or is created in another way than by *Start task*.
    Unusual,
    /// An ordinary task may, depending on what a person picks.
    DependsOnPick,
    /// An ordinary task does.
    Ordinary,
}

impl Finding {
    /// Keeps only the findings that an edit has caused; `earlier` has those from before the edit. A requirement that only
    /// unusual tasks broke counts as newly broken once ordinary tasks break it.
    #[doc(hidden)]
    pub fn only_new(mut findings: Vec<Self>, earlier: &[Self]) -> Vec<Self> {
        let mut gravest = HashMap::new();
        for finding in earlier {
            let gravity = gravest.entry(finding.identity()).or_insert(finding.gravity());
            *gravity = finding.gravity().max(*gravity);
        }
        findings.retain(|finding| {
            gravest.get(&finding.identity()).is_none_or(|&old| old < finding.gravity())
        });
        findings
    }

    /// Equal for the same finding before and after an edit. For a requirement the family is left out, since an edit may
    /// change which agent is the first to break it.
    fn identity(&self) -> impl Hash + Eq + use<> {
        let unmet = self.unmet.map(|unmet| (unmet.requirement, unmet.key));
        let family = if unmet.is_none() { self.family.clone() } else { None };
        (self.code, self.workflow.clone(), self.step_index, unmet, family)
    }

    fn gravity(&self) -> Option<Gravity> {
        self.unmet.map(|unmet| unmet.gravity)
    }

    /// This finding for one key of a requirement, with the way that breaks it.
    pub(crate) fn breaking(self, unmet: Unmet, way: &[NamedStep<'_>]) -> Self {
        Self {
            unmet: Some(unmet),
            way: way.iter().filter_map(|step| step.index).collect(),
            way_by_name: way.iter().copied().map(named).collect(),
            ..self
        }
    }

    /// Whether Kandev would reject the file for it. Any other error is one of the policy's.
    pub fn is_rejection(&self) -> bool {
        self.is_rejection
    }

    /// For a broken requirement, the indices of the steps on the commonest way that breaks it.
    #[doc(hidden)]
    pub fn way(&self) -> &[usize] {
        &self.way
    }

    /// This finding with the help "did you mean …?". If nothing was `meant`, the help comes from `otherwise`.
    pub(crate) fn correcting(
        self,
        meant: Option<&str>,
        otherwise: impl FnOnce() -> String,
    ) -> Self {
        let help = meant.map_or_else(otherwise, did_you_mean);
        Self { help: Some(help), correction: meant.map(str::to_owned), ..self }
    }

    pub(crate) fn new(code: &'static str, severity: Severity, message: String) -> Self {
        Self {
            code,
            severity,
            location: None,
            path: Path::default(),
            workflow: None,
            step: None,
            step_index: None,
            family: None,
            message,
            sources: Vec::new(),
            labels: Vec::new(),
            notes: Vec::new(),
            help: None,
            suggestion: None,
            correction: None,
            required: None,
            cause: None,
            is_rejection: false,
            way: Vec::new(),
            way_by_name: Vec::new(),
            unmet: None,
            prompts: false,
        }
    }

    /// This finding with the names of its workflow and step, where they have any.
    pub(crate) fn within(self, workflow: Option<&Workflow>, step_index: Option<usize>) -> Self {
        let named = |name: Option<&str>| name.filter(|name| !name.is_empty()).map(str::to_owned);
        let step = workflow.and_then(|workflow| workflow.steps().get(step_index?));
        Self {
            workflow: named(workflow.map(Workflow::name)),
            step: named(step.map(Step::name)),
            step_index: if step.is_some() { step_index } else { None },
            prompts: step.is_some_and(|step| step.starts_prompt(true)),
            ..self
        }
    }
}

pub(crate) fn did_you_mean(meant: &str) -> String {
    format!("did you mean {}?", Quoted(meant))
}

/// Such as "`a`, `b`", cut where it would fill the screen.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 40;
    let names = names.into_iter().take(MOST + 1).enumerate();
    let names: Vec<String> = names
        .map(|(index, name)| if index < MOST { Quoted(name).to_string() } else { "…".to_owned() })
        .collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
