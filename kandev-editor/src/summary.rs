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
    /// Its conversation, from 1; none for a step that a task passes over.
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
    /// Its colour in `graph`, warnings aside: `original`, `changed` or `pinned`.
    pub colour: &'static str,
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
        };
        let mut overview = checker.overview(&analysis);
        if analysis.board_order().len() <= MOST_STEPS_WITH_SIGHTS {
            overview = overview.with_sights();
        }
        let board = checker.board(&analysis);
        let mut views = Vec::new();
        for (step, on_board) in overview.steps(None).zip(&board.steps) {
            let mut usual = Vec::from_iter(step.usual());
            if usual.iter().any(|run| !run.is_as_picked()) {
                usual.retain(|run| !run.is_as_picked());
            } else if let Some(plain) =
                usual.iter().min_by_key(|run| run.runs_with.family.is_some())
            {
                usual = vec![plain];
            }
            let mut others = step.other_models();
            if usual.is_empty() && !others.is_empty() {
                usual.push(others.remove(0).0);
            }
            let mut runs = Vec::new();
            for run in usual.into_iter().map(words) {
                if !runs.contains(&run) {
                    runs.push(run);
                }
            }
            let others = others.into_iter().map(|(run, cause)| format!("{} ({cause})", words(run)));
            views.push(RunsView {
                step: step.step_index,
                conversation: step.conversation,
                resets_context: step.resets_context,
                has_seen: render::has_seen(&step, MOST_SEEN),
                runs,
                other_models: others.chain(step.has_more.then(|| "More".to_owned())).collect(),
                colour: render::colour(&overview, on_board),
            });
        }
        views
    }

    /// The line on which each of the workflow's steps begins in the document's text, in the order written.
    #[doc(hidden)]
    pub fn step_lines(&self, text: &str) -> Vec<usize> {
        let Some(outline) = Outline::of(text) else { return Vec::new() };
        let spans = (0..self.workflow().steps().len())
            .map_while(|step| outline.span(&self.workflow().step_path(step)));
        spans.map(|span| Location::of(text, span).line).collect()
    }

    /// With the context's policy, and its offers unless those are examples.
    pub(crate) fn checker(&self) -> Checker<'_> {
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
            (Document::read(text), self.checker(), PolicyUsage::default());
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
                message: self.context.message_of(&finding),
                help: finding
                    .help
                    .as_deref()
                    .filter(|_| finding.suggestion.is_none())
                    .map(reworded),
                line: finding.location.as_ref().map(|at| at.line),
                workflow: workflows
                    .iter()
                    .position(|workflow| finding.path.starts_with(&workflow.path())),
                step: finding.step_index,
                family: finding.family.clone(),
            }
        };
        findings.into_iter().chain(idle).map(view).collect()
    }
}
