//! `split-conversation`: pins of one agent do what rules would do in one conversation.

use kandev_acp_model::Quoted;
use kandev_pathflow::{Analysis, Moves};
use kandev_rules::{Document, Reading};

use super::{Findings, Subject};
use crate::lint::SPLIT_CONVERSATION;
use crate::migrate::Planner;
use crate::{Checker, Finding};

/// Planning a migration costs many analyses, which a mere note isn't worth on a huge document.
const MOST_STEPS: usize = 1_000;

pub(crate) fn check(checker: &Checker<'_>, reading: &Reading<'_>, findings: &mut Findings<'_>) {
    let workflows = reading.document().map_or(&[][..], Document::workflows);
    let steps: usize = workflows.iter().map(|workflow| workflow.steps().len()).sum();
    if steps > MOST_STEPS || findings.is_allowed(SPLIT_CONVERSATION) {
        return;
    }
    let checker = &checker.clone().with_moves(Moves::Board);
    for workflow in
        workflows.iter().filter(|workflow| workflow.steps().iter().any(|step| step.is_pinned()))
    {
        let analysis = Analysis::new(workflow, checker.catalogue);
        let planner = Planner::new(checker, &analysis);
        let Ok(plan) = planner.plan() else { continue };
        let Some((step, pin)) = plan.converted.iter().find(|(_, pin)| **pin != plan.base.profile)
        else {
            continue;
        };
        findings.add(SPLIT_CONVERSATION, || {
            let message = format!(
                "pins of {} split the task: it has {} conversations, and with rules it would have {}",
                Quoted(&pin.agent_name), planner.conversations, plan.conversations
            );
            let path = workflow.step_path(*step).key("agent_profile").key("model");
            Finding {
                family: Some(checker.catalogue.family_id(&pin.agent_name).to_owned()),
                notes: vec!["each profile has a session of its own, which has seen nothing of the others".to_owned()],
                help: Some("`migrate` turns the pins into rules".to_owned()),
                ..Subject::new(checker, Some(reading), &analysis, &[]).finding(SPLIT_CONVERSATION, *step, path, message)
            }
        });
    }
}
