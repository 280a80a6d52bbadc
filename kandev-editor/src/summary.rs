//! What the whole board runs with, and what `check` says of the whole file.

use kandev_acp_model::Configuration;
use kandev_lint::{Checker, Finding, MayRunWith, Usage, render};
use kandev_rules::{Document, Severity};
use serde::Serialize;

use crate::Editor;

/// What a step has seen takes a search for each step, which would slow the editing of a larger board.
const MOST_STEPS_WITH_SIGHTS: usize = 100;
const MOST_SEEN: usize = 12;

/// What one step may run with, in words.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RunsView {
    /// The step's index.
    pub step: usize,
    /// Its conversation, from 1; none for a step that a task passes over.
    pub conversation: Option<usize>,
    /// Whether it resets the context.
    pub resets_context: bool,
    /// The earlier steps whose turns it has, such as `Plan; not Test`. None on a board of over 100 steps.
    pub has_seen: Option<String>,
    /// Such as `Codex · 6 Luna · High`, nearest first.
    pub runs: Vec<String>,
}

/// One of `check`'s findings, by the names that the lists show.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FindingView {
    /// Its code.
    pub code: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// Whether Kandev would reject the file for it, whatever the policy says.
    pub is_rejected: bool,
    /// What is the matter. Names stand in backticks.
    pub message: String,
    /// What to do.
    pub help: Option<String>,
    /// Its line in the text that was checked.
    pub line: Option<usize>,
    /// The index of its workflow.
    pub workflow: Option<usize>,
    /// The index of its step.
    pub step: Option<usize>,
    /// The id of its family.
    pub family: Option<String>,
}

impl Editor {
    /// What each step may run with, for tasks that this family starts or for all.
    pub fn runs(&self, family: Option<&str>) -> Vec<RunsView> {
        let (analysis, checker) = (self.analysis(), self.context.checker().with_family(family));
        let words = |run: &MayRunWith| {
            let mut values = Configuration::new();
            values.model.clone_from(&run.model);
            values.config_options = run.config_options.clone();
            let profile = run.profile_id.as_ref().map(|id| format!("Profile {id}"));
            let agent =
                run.family.as_deref().or(profile.as_deref()).unwrap_or("As picked for the task");
            let host = if run.only_on.is_some() { " (only on Kandev)" } else { "" };
            self.context.describe(agent, &values, run.mode.as_deref()) + host
        };
        let mut overview = checker.overview(&analysis);
        if analysis.board_order().len() <= MOST_STEPS_WITH_SIGHTS {
            overview = overview.with_sights();
        }
        let views = overview.steps(None).map(|own| {
            let mut runs = Vec::new();
            for run in own.worth_showing().map(words).chain(own.has_more.then(|| "More".to_owned()))
            {
                if !runs.contains(&run) {
                    runs.push(run);
                }
            }
            RunsView {
                step: own.step_index,
                conversation: own.conversation,
                resets_context: own.resets_context,
                has_seen: render::has_seen(&own, MOST_SEEN),
                runs,
            }
        });
        views.collect()
    }

    /// With the context's policy, and its offers unless those are examples.
    fn checker(&self) -> Checker<'_> {
        let real = self.context.offers.keys().filter(|_| !self.context.has_example_offers);
        let lists = real.filter_map(|family| Some((family, self.context.offered(family).ok()?)));
        lists.fold(self.context.checker(), |checker, (family, list)| {
            checker.with_capabilities(family, list.clone())
        })
    }

    /// What `check` finds in the document's text as it would be saved; then, as notes, the policy's requirements
    /// that match nothing in it. They may be for its other files.
    pub fn check(&self, text: &str) -> Vec<FindingView> {
        let (reading, checker, mut usage) =
            (Document::read(text), self.checker(), Usage::default());
        let findings = checker.check_noting(&reading, &mut usage);
        let mut idle = checker.check_policy(&usage);
        idle.retain(|finding| finding.code == "unused-requirement");
        for finding in &mut idle {
            (finding.severity, finding.help) = (Severity::Note, None);
        }
        let view = |finding: Finding| {
            let reworded = |text: &str| self.context.reworded(text, finding.family.as_deref());
            let workflows = self.document().workflows();
            FindingView {
                code: finding.code,
                severity: finding.severity,
                is_rejected: finding.is_rejection(),
                message: reworded(&finding.message),
                help: finding
                    .help
                    .as_deref()
                    .filter(|_| finding.suggestion.is_none())
                    .map(reworded),
                line: finding.location.as_ref().map(|at| at.line),
                workflow: workflows.iter().position(|own| finding.path.starts_with(&own.path())),
                step: finding.step_index,
                family: finding.family.clone(),
            }
        };
        findings.into_iter().chain(idle).map(view).collect()
    }
}
