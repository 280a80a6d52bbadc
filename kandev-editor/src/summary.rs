//! What the whole board runs with, and what `check` says of the whole file.

use kandev_acp_model::Configuration;
use kandev_lint::{Checker, Finding, MayRunWith, PolicyUsage, render};
use kandev_rules::{Document, Location, Outline, Severity};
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
    /// The number of the step's conversation, from 1; none for a step that a task passes over.
    pub conversation: Option<usize>,
    /// Whether it resets the context.
    pub resets_context: bool,
    /// The earlier steps whose turns it has, such as `Plan; not Test`. None on a board of over 100 steps.
    pub has_seen: Option<String>,
    /// What a task from *Start task* runs with, such as `Codex · 6 Luna · High`: one for each agent that a person may pick.
    /// A step that such a task passes over has its commonest run.
    pub runs: Vec<String>,
    /// The other models that it may run on, each with what leads to that.
    pub other_models: Vec<String>,
    /// The step's colour in `graph`, warnings aside: `original`, `changed` or `pinned`.
    pub colour: &'static str,
}

/// A finding of `check`, by the names that the lists show.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FindingView {
    /// The finding's code.
    pub code: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// Whether Kandev would reject the file for it, whatever the policy says.
    pub is_rejected: bool,
    /// What is the matter. Names stand in backticks.
    pub message: String,
    /// What to do.
    pub help: Option<String>,
    /// The finding's line in the text that was checked.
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
        let analysis = self.analysis();
        let checker = self.context.checker().with_family(family);
        let mut overview = checker.overview(&analysis);
        if analysis.board_order().len() <= MOST_STEPS_WITH_SIGHTS {
            overview = overview.with_sights();
        }
        let board = checker.board(&analysis);
        let mut views = Vec::new();
        for (step, on_board) in overview.steps(None).zip(&board.steps) {
            let mut usual = step.main_runs();
            let mut others = step.other_models();
            if usual.is_empty() && !others.is_empty() {
                let (commonest, _) = others.remove(0);
                usual.push(commonest);
            }
            let mut runs = Vec::new();
            for run in usual {
                let words = self.describe_run(run);
                if !runs.contains(&words) {
                    runs.push(words);
                }
            }
            let mut other_models: Vec<String> = others
                .into_iter()
                .map(|(run, cause)| format!("{} ({cause})", self.describe_run(run)))
                .collect();
            if step.has_more {
                other_models.push("More".to_owned());
            }
            views.push(RunsView {
                step: step.step_index,
                conversation: step.conversation,
                resets_context: step.resets_context,
                has_seen: render::has_seen(&step, MOST_SEEN),
                runs,
                other_models,
                colour: render::colour(&overview, on_board),
            });
        }
        views
    }

    fn describe_run(&self, run: &MayRunWith) -> String {
        let mut values = Configuration::new();
        values.model.clone_from(&run.runs_with.model);
        values.config_options = run.runs_with.config_options.clone();
        let profile = run.profile_id.as_ref().map(|id| format!("Profile {id}"));
        let agent = run
            .runs_with
            .family
            .as_deref()
            .or(profile.as_deref())
            .unwrap_or("As picked for the task");
        let host = if run.only_on.is_some() { " (only on Kandev)" } else { "" };
        self.context.describe(agent, &values, run.runs_with.mode.as_deref()) + host
    }

    /// The line on which each of the workflow's steps begins in the document's text, in the order written.
    #[doc(hidden)]
    pub fn step_lines(&self, text: &str) -> Vec<usize> {
        let Some(outline) = Outline::of(text) else { return Vec::new() };
        let spans = (0..self.workflow().steps().len())
            .map_while(|step| outline.span(&self.workflow().step_path(step)));
        spans.map(|span| Location::of(text, span).line).collect()
    }

    /// A checker with the context's policy, and with its offers unless those are examples.
    pub(crate) fn checker(&self) -> Checker<'_> {
        let mut checker = self.context.checker();
        if self.context.has_example_offers {
            return checker;
        }
        for family in self.context.offers.keys() {
            if let Ok(list) = self.context.offered(family) {
                checker = checker.with_capabilities(family, list.clone());
            }
        }
        checker
    }

    /// What `check` finds in the document's text as it would be saved; then, as notes, the policy's requirements
    /// that match nothing in it. They may be for its other files.
    pub fn check(&self, text: &str) -> Vec<FindingView> {
        let reading = Document::read(text);
        let checker = self.checker();
        let mut usage = PolicyUsage::default();
        let mut findings = checker.check_noting(&reading, &mut usage);
        for mut finding in checker.check_policy(&usage) {
            if finding.code == "unused-requirement" {
                finding.severity = Severity::Note;
                finding.help = None;
                findings.push(finding);
            }
        }
        findings.iter().map(|finding| self.finding_view(finding)).collect()
    }

    fn finding_view(&self, finding: &Finding) -> FindingView {
        // Help that introduces a suggested rule makes no sense without that rule.
        let help = match &finding.help {
            Some(help) if finding.suggestion.is_none() => {
                Some(self.context.reworded(help, finding.family.as_deref()))
            }
            _ => None,
        };
        let mut workflows = self.document.workflows().iter();
        FindingView {
            code: finding.code,
            severity: finding.severity,
            is_rejected: finding.is_rejection(),
            message: self.context.message_of(finding),
            help,
            line: finding.location.as_ref().map(|location| location.line),
            workflow: workflows.position(|workflow| finding.path.starts_with(&workflow.path())),
            step: finding.step_index,
            family: finding.family.clone(),
        }
    }
}
