//! Turns pins into rules, so that steps share one conversation.

mod draft;
mod notes;
mod pins;
mod plan;
mod promise;
mod reason;

use std::ops::Range;

use kandev_pathflow::Analysis;
use kandev_rules::{Descriptor, Document, Step, Workflow};
use serde::Serialize;

use crate::edits::rule::chosen;
use crate::{ChangeError, Checker, Finding};
use plan::{Concern, Plan, Planner};
use reason::Stays;

/// What [`Checker::migrate_with`] leaves alone, and what it may accept. The default is nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MigrateOptions {
    /// The index of the only workflow to migrate.
    pub workflow: Option<usize>,
    /// The names or ids of the steps whose pins stay, such as a review that must not see the work.
    pub keep_pins: Vec<String>,
    /// The permission modes that any step may get as the default profile's, where its `set_session_mode` is skipped.
    pub accepted_modes: Vec<String>,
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
    /// For a change to a file: what may differ between the joined profiles, though a file can't show it. Show it first.
    pub warning: Option<String>,
    /// For a change: one sentence with the default profile, and the steps that may run on it in place of what they did.
    pub summary: Option<String>,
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
    /// What else has changed.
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
    /// The steps of a task that shows it, from where that is created. Empty if every task does.
    pub path: Vec<String>,
    /// What the author could change.
    pub help: String,
}

impl Checker<'_> {
    /// [`Self::migrate_with`] for the workflow with this index, or for all.
    pub fn migrate(&self, text: &str, workflow: Option<usize>) -> Result<Migrated, ChangeError> {
        self.migrate_with(text, &MigrateOptions { workflow, ..MigrateOptions::default() })
    }

    /// Turns pins into a default profile and rules wherever that joins conversations. A pin stays unless
    /// the analysis shows all of this, for this checker's hosts:
    ///
    /// 1. A task from *Start task* keeps its agent, model, options and mode in each step. On the board's moves, each step
    ///    starts its prompt as it did, and has seen all that it had seen.
    /// 2. For every task that [`Self::check`] covers, a step with work keeps its settings or runs on the default. The
    ///    [summary](Migration::summary) names the steps that may.
    /// 3. No step gets a permission mode that it could not have had, except [an accepted one](MigrateOptions::accepted_modes).
    /// 4. The workflow has no new warning, and no workflow a requirement that is newly unmet.
    pub fn migrate_with(
        &self,
        text: &str,
        options: &MigrateOptions,
    ) -> Result<Migrated, ChangeError> {
        let mut document: Document = text.parse()?;
        let old = document.workflows();
        let indices = chosen(&document, options.workflow)?;
        let steps = || old[indices.clone()].iter().flat_map(Workflow::steps);
        if let Some(name) =
            options.keep_pins.iter().find(|name| !steps().any(|step| step.is_named(name)))
        {
            return Err(ChangeError::UnknownName(name.clone()));
        }
        // A workflow's new rules may break a requirement of another workflow until that one has rules too. So all
        // workflows are tried together first.
        let (mut new, mut reports) =
            self.migrate_each(old, &indices, options, Concern::ThisWorkflow);
        if reports.iter().any(|report| report.summary.is_some()) {
            let before = self.unmet_requirements(old, None);
            let after = self.unmet_requirements(&new, None);
            if !Finding::only_new(after, &before).is_empty() {
                (new, reports) = self.migrate_each(old, &indices, options, Concern::AllWorkflows);
            }
        }
        for (index, migrated) in new.into_iter().enumerate() {
            if let Some(workflow) = document.workflow_mut(index)
                && indices.contains(&index)
            {
                *workflow = migrated;
            }
        }
        Ok(Migrated { document: document.rewrite(text)?, workflows: reports })
    }

    /// Migrates the workflows with these indices in turn. Gives all workflows, and a report for each of those indices.
    fn migrate_each(
        &self,
        old: &[Workflow],
        indices: &Range<usize>,
        options: &MigrateOptions,
        concern: Concern,
    ) -> (Vec<Workflow>, Vec<Migration>) {
        let mut workflows = old.to_vec();
        let mut reports = Vec::new();
        for index in indices.clone() {
            let migrated = {
                let mut analysis = Analysis::new(&workflows[index], self.catalogue);
                if workflows[index].steps().iter().any(Step::is_pinned) {
                    analysis = analysis.among(&workflows);
                }
                let planner = Planner::new(self, &workflows, index, &analysis, options, concern);
                let plan = planner.plan();
                reports.push(report(&planner, plan.as_ref()));
                plan.ok().map(|plan| plan.draft.workflow)
            };
            if let Some(migrated) = migrated {
                workflows[index] = migrated;
            }
        }
        (workflows, reports)
    }
}

/// What a migration of one workflow would achieve.
pub(crate) struct Gain {
    /// The first step whose conversation it would join to another.
    pub(crate) step: usize,
    pub(crate) agent_name: String,
    pub(crate) conversations_before: usize,
    pub(crate) conversations_after: usize,
}

/// `None` if [`Checker::migrate`] would leave the workflow with this index as it is.
pub(crate) fn gain(checker: &Checker<'_>, workflows: &[Workflow], index: usize) -> Option<Gain> {
    let analysis = Analysis::new(&workflows[index], checker.catalogue).among(workflows);
    let options = MigrateOptions::default();
    let planner =
        Planner::new(checker, workflows, index, &analysis, &options, Concern::AllWorkflows);
    let plan = planner.plan().ok()?;
    let joined = plan.converted.iter().find(|pin| pin.profile != plan.base.profile)?;
    Some(Gain {
        step: joined.step,
        agent_name: plan.base.settings.agent_name.clone(),
        conversations_before: planner.conversations,
        conversations_after: plan.conversation_count(),
    })
}

fn report(planner: &Planner<'_>, plan: Result<&Plan<'_>, &Stays>) -> Migration {
    let workflow = planner.analysis.workflow();
    let name = |step: usize| workflow.steps()[step].name().to_owned();
    let stays = match plan {
        Ok(plan) => &plan.stays,
        Err(stays) => stays,
    };
    let staying = planner.analysis.board_order().iter().filter_map(|&step| {
        let reason::Reason { code, message, help, path } = stays.get(&step)?.clone();
        Some(StayingPin { step: name(step), reason: code, message, path, help })
    });
    let unchanged = Migration {
        workflow: workflow.name().to_owned(),
        warning: None,
        summary: None,
        conversations_before: planner.conversations,
        conversations_after: planner.conversations,
        default: None,
        converted: Vec::new(),
        staying: staying.collect(),
        notes: Vec::new(),
    };
    let Ok(plan) = plan else { return unchanged };
    Migration {
        warning: notes::blind_spot(planner, plan),
        summary: Some(notes::summary(planner, plan)),
        conversations_after: plan.conversation_count(),
        default: workflow.default_profile().is_none().then(|| plan.base.settings.clone()),
        converted: plan.converted.iter().map(|pin| name(pin.step)).collect(),
        notes: notes::all(planner, plan),
        ..unchanged
    }
}
