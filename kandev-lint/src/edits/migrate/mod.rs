//! Turns pins into rules, so that steps share one conversation.

mod draft;
mod notes;
mod plan;
mod promise;

use kandev_pathflow::{Analysis, TooLarge};
use kandev_rules::{Descriptor, Document};
use serde::Serialize;

use crate::answers::conversations::{count, numbers};
use crate::answers::pins::Stays;
use crate::edits::rule::chosen;
use crate::{ChangeError, Checker};
use plan::{Plan, Planner};

/// What [`Checker::migrate_with`] leaves alone. The default is nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MigrateOptions {
    /// The index of the only workflow to migrate.
    pub workflow: Option<usize>,
    /// The names or ids of the steps whose pins stay, such as a review that must not see the work.
    pub keep_pins: Vec<String>,
}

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
    /// [`Self::migrate_with`] for the workflow with this index, or for all.
    pub fn migrate(&self, text: &str, workflow: Option<usize>) -> Result<Migrated, ChangeError> {
        self.migrate_with(text, &MigrateOptions { workflow, keep_pins: Vec::new() })
    }

    /// Turns pins into a default profile and rules wherever that joins conversations. A pin stays unless
    /// the analysis shows all of this, for this checker's hosts:
    ///
    /// 1. On the board's moves, each step that ran on a profile keeps its agent, model, options and mode. Each step
    ///    starts its prompt as it did, and has seen all that it had seen.
    /// 2. On any move, a step that had its own pin keeps its settings.
    /// 3. On any move, no step gets a permission mode that it could not have had.
    /// 4. This checker has no new warning.
    ///
    /// The [notes](Migration::notes) name the steps where a task that begins there is an exception.
    pub fn migrate_with(
        &self,
        text: &str,
        options: &MigrateOptions,
    ) -> Result<Migrated, ChangeError> {
        let (mut document, mut workflows) = (text.parse::<Document>()?, Vec::new());
        let indices = chosen(&document, options.workflow)?;
        let steps = || document.workflows()[indices.clone()].iter().flat_map(|own| own.steps());
        if let Some(name) =
            options.keep_pins.iter().find(|name| !steps().any(|step| step.is_named(name)))
        {
            return Err(ChangeError::UnknownName(name.clone()));
        }
        for index in indices {
            let Some(workflow) = document.workflow_mut(index) else { continue };
            let analysis = Analysis::new(workflow, self.catalogue);
            let planner = match Planner::new(self, &analysis, &options.keep_pins) {
                Ok(planner) => planner,
                Err(refusal) => {
                    workflows.push(too_large(&analysis, refusal));
                    continue;
                }
            };
            let plan = planner.plan();
            workflows.push(report(&planner, plan.as_ref()));
            if let Ok(Plan { draft, .. }) = plan {
                *workflow = draft.workflow;
            }
        }
        Ok(Migrated { document: document.rewrite(text)?, workflows })
    }
}

fn too_large(analysis: &Analysis<'_>, refusal: TooLarge) -> Migration {
    let workflow = analysis.workflow();
    let conversations = count(&numbers(analysis, workflow.start_step()));
    let pinned = analysis
        .board_order()
        .iter()
        .map(|&step| &workflow.steps()[step])
        .filter(|step| step.is_pinned());
    let message = format!("the workflow is too large to be sure of a rule: {refusal}");
    Migration {
        workflow: workflow.name().to_owned(),
        conversations_before: conversations,
        conversations_after: conversations,
        default: None,
        converted: Vec::new(),
        staying: pinned
            .map(|step| StayingPin {
                step: step.name().to_owned(),
                reason: "too-tangled",
                message: message.clone(),
            })
            .collect(),
        notes: Vec::new(),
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
        conversations_after: plan.map_or(planner.conversations, |plan| count(&plan.conversations)),
        default: plan
            .filter(|_| workflow.default_profile().is_none())
            .map(|plan| plan.base.settings.clone()),
        converted: plan
            .iter()
            .flat_map(|plan| &plan.converted)
            .map(|(step, _)| name(*step).to_owned())
            .collect(),
        staying: staying.collect(),
        notes: plan.map(|plan| notes::all(planner, plan)).unwrap_or_default(),
    }
}
