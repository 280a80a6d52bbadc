//! Turns pins into rules, so that steps share one conversation.

mod draft;
mod plan;

use std::collections::BTreeSet;

use kandev_acp_model::Quoted;
use kandev_pathflow::{Analysis, Moves};
use kandev_rules::{Descriptor, Document, Profile};
use serde::Serialize;

use crate::answers::pins::Stays;
use plan::{Plan, Planner};

use crate::edits::rule::chosen;
use crate::finding::listed;
use crate::{ChangeError, Checker};

const MOST_LEAKS: usize = 20;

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
    /// On every path that [`Runs`](kandev_pathflow::Runs) covers, each step that ran on a profile runs on the same agent, model, options and
    /// mode, and starts its prompt just as before; and this checker has no new warning. A pin stays
    /// if the analysis can't show that.
    pub fn migrate(&self, text: &str, workflow: Option<usize>) -> Result<Migrated, ChangeError> {
        let checker = self.clone().with_moves(Moves::Board);
        let (mut document, mut workflows) = (text.parse::<Document>()?, Vec::new());
        for index in chosen(&document, workflow)? {
            let Some(workflow) = document.workflow_mut(index) else { continue };
            let analysis = Analysis::new(workflow, self.catalogue);
            let planner = Planner::new(&checker, &analysis);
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
    let base = &plan.base.profile;
    let hidden = if plan.base.profile.config_options.is_none() {
        "a version 1 or 2 export doesn't show a profile's options, nor any export its environment or tools"
    } else {
        "an export doesn't show a profile's environment or tools"
    };
    let order = planner.analysis.board_order();
    let last_converted =
        order.iter().rposition(|step| plan.converted.iter().any(|(own, _)| own == step));
    let starts_otherwise = |step: &usize| {
        plan.stays.contains_key(step)
            && steps[*step].profile() != Some(Profile::Descriptor(base.clone()))
    };
    let elsewhere: Vec<usize> =
        order[..last_converted.unwrap_or(0)].iter().copied().filter(starts_otherwise).collect();
    let notes = [
        about(
            &picked,
            &format!("ran on the agent that a person picked, and now on {}", described(base)),
        ),
        about(&plan.draft.pinned, "now pinned, to stay on the profile of the step before"),
        about(
            &plan.draft.started,
            "now has `auto_start_agent`, since only a switch of session started its prompt",
        ),
        about(
            &elsewhere,
            "a task that is created here starts on this pin, and no rule then applies to it",
        ),
        Some(format!("{hidden}; the converted steps now have those of the first profile")),
    ];
    notes.into_iter().flatten().chain(leaks(planner, plan)).collect()
}

fn described(profile: &Descriptor) -> String {
    let mut values = profile.values();
    values.config_options.extend(
        Some(("mode".to_owned(), profile.mode.clone())).filter(|(_, mode)| !mode.is_empty()),
    );
    format!("{} ({values})", Quoted(&profile.agent_name))
}

/// What a pin brought with it, a rule leaves in place for a task that is dragged off the board's moves.
fn leaks(planner: &Planner<'_>, plan: &Plan<'_>) -> Vec<String> {
    let named = |pin: &Descriptor| {
        let mode = (!pin.mode.trim().is_empty()).then(|| "mode".to_owned());
        pin.values().config_options.into_keys().chain(mode).collect::<BTreeSet<_>>()
    };
    let pins: Vec<_> = plan.converted.iter().map(|&(step, pin)| (step, pin, named(pin))).collect();
    let fields: BTreeSet<&String> = pins.iter().flat_map(|(.., fields)| fields).collect();
    let steps = planner.analysis.workflow().steps();
    let leak = |&field: &&String| {
        // A restore sets every option, but no mode.
        let restores =
            |pin: &Descriptor| field != "mode" && pin.values() == plan.base.profile.values();
        let mut lacking =
            pins.iter().filter(|(_, pin, own)| !own.contains(field) && !restores(pin)).peekable();
        lacking.peek()?;
        let names = listed(lacking.map(|(step, ..)| steps[*step].name()));
        Some(format!(
            "{names}: a task that is dragged here now keeps the {} of the step that it leaves",
            Quoted(field)
        ))
    };
    let family = planner.checker.catalogue.family_id(&plan.base.profile.agent_name);
    let options =
        Vec::from_iter(fields.iter().map(|field| field.as_str()).filter(|&field| field != "mode"));
    let unverified = (!options.is_empty() && !planner.checker.offered.contains_key(family)).then(|| {
        format!("no rule can set a permission, and only the agent's capabilities show that none of {} is one", listed(options))
    });
    fields.iter().filter_map(leak).take(MOST_LEAKS).chain(unverified).collect()
}
