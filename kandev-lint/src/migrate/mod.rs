//! Turns pins into rules, so that steps share one conversation.

mod draft;
mod plan;

use kandev_acp_model::Quoted;
use kandev_pathflow::Analysis;
use kandev_rules::{Descriptor, Document};
use serde::Serialize;

pub(crate) use plan::Planner;
use plan::{Plan, Stays};

use crate::checks::listed;
use crate::edit::chosen;
use crate::{ChangeError, Checker};

/// The result of [`Checker::migrate`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Migrated {
    /// The whole new text, as [`Document::rewrite`] writes it.
    pub document: String,
    /// What was done, or why not, for each workflow that was looked at.
    pub workflows: Vec<Migration>,
}

/// What became of one workflow's pins.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Migration {
    /// The workflow's name.
    pub workflow: String,
    /// As [`Overview::conversations`](crate::Overview::conversations) counts them.
    pub conversations_before: usize,
    /// The same now.
    pub conversations_after: usize,
    /// The default profile, if it is new.
    pub default: Option<Descriptor>,
    /// The steps whose pins are gone.
    pub converted: Vec<String>,
    /// The pins that stay.
    pub staying: Vec<StayingPin>,
    /// What else has changed, and what the file can't show.
    pub notes: Vec<String>,
}

/// A pin that a migration leaves.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StayingPin {
    /// The step's name.
    pub step: String,
    /// The stable name of the reason, such as `other-agent`.
    pub reason: &'static str,
    /// The reason as a clause.
    pub message: String,
}

impl Checker<'_> {
    /// Turns pins into a default profile and rules wherever that joins conversations, in the workflow
    /// with this index or in all.
    ///
    /// On every path, each step that ran on a profile runs on the same agent, model, options and
    /// mode, and starts its prompt just as before; and this checker has no new warning. A pin stays
    /// if the analysis can't show that.
    pub fn migrate(&self, text: &str, workflow: Option<usize>) -> Result<Migrated, ChangeError> {
        let (mut document, mut workflows) = (text.parse::<Document>()?, Vec::new());
        for index in chosen(&document, workflow)? {
            let Some(workflow) = document.workflow_mut(index) else { continue };
            let analysis = Analysis::new(workflow, self.catalogue);
            let planner = Planner::new(self, &analysis);
            let plan = planner.plan();
            workflows.push(report(&planner, plan.as_ref()));
            if let Ok(Plan { draft, .. }) = plan {
                *workflow = draft.workflow;
            }
        }
        Ok(Migrated { document: document.rewrite(text)?, workflows })
    }
}

fn report(planner: &Planner<'_>, plan: Result<&Plan<'_>, &Stays>) -> Migration {
    let workflow = planner.analysis.workflow();
    let name = |step: usize| workflow.steps()[step].name();
    let stays = plan.map_or_else(|stays| stays, |plan| &plan.stays);
    let staying = planner.analysis.board_order().iter().filter_map(|step| {
        let (reason, message) = stays.get(step)?.clone();
        Some(StayingPin { step: name(*step).to_owned(), reason, message })
    });
    let plan = plan.ok();
    Migration {
        workflow: workflow.name().to_owned(),
        conversations_before: planner.conversations,
        conversations_after: plan.map_or(planner.conversations, |plan| plan.conversations),
        default: plan.filter(|plan| plan.base.is_new_default).map(|plan| plan.base.profile.clone()),
        converted: plan
            .iter()
            .flat_map(|plan| &plan.converted)
            .map(|(step, _)| name(*step).to_owned())
            .collect(),
        staying: staying.collect(),
        notes: plan.map(|plan| notes(planner, plan)).unwrap_or_default(),
    }
}

fn notes(planner: &Planner<'_>, plan: &Plan<'_>) -> Vec<String> {
    let steps = planner.analysis.workflow().steps();
    let about = |indices: &[usize], text: &str| {
        let names = listed(indices.iter().map(|&step| steps[step].name()));
        (!indices.is_empty()).then(|| format!("{names}: {text}"))
    };
    let was_picked = |step: &usize| planner.runs.at(*step).iter().any(|run| run.is_picked);
    let picked: Vec<usize> = planner
        .analysis
        .board_order()
        .iter()
        .copied()
        .filter(|step| plan.base.is_new_default && was_picked(step))
        .collect();
    let agent = Quoted(&plan.base.profile.agent_name);
    let hidden = if plan.base.profile.config_options.is_none() {
        "a version 1 or 2 export doesn't show a profile's options, nor any export its environment or tools"
    } else {
        "an export doesn't show a profile's environment or tools"
    };
    let notes = [
        about(&picked, &format!("ran on the agent that a person picked, and now on {agent}")),
        about(&plan.draft.pinned, "now pinned, to stay on the profile of the step before"),
        about(
            &plan.draft.started,
            "now has `auto_start_agent`, since only a switch of session started its prompt",
        ),
        Some(format!("{hidden}; the converted steps now have those of the first profile")),
    ];
    notes.into_iter().flatten().collect()
}
