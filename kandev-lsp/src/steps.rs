//! What each step runs with, as a hover and as an inlay hint.

use kandev_acp_model::Quoted;
use kandev_lint::{Checker, StepOverview, render};
use kandev_pathflow::Analysis;
use kandev_rules::{Outline, Reading, Workflow};
use serde_json::{Value, json};

use crate::text::{Extent, Text};

const MOST_IN_HINT: usize = 2;
const MOST_IN_HOVER: usize = 12;

fn workflows<'a>(reading: &'a Reading<'_>) -> &'a [Workflow] {
    reading.document().map_or(&[], |document| document.workflows())
}

/// Plain text, so that no name can be markup.
pub(crate) fn hover(checker: &Checker<'_>, reading: &Reading<'_>, offset: usize) -> Option<Value> {
    let outline = Outline::of(reading.text())?;
    let (workflow, step) = workflows(reading).iter().find_map(|workflow| {
        let holds = |&step: &usize| {
            outline
                .span(&workflow.step_path(step))
                .is_some_and(|span| (span.start..=span.end).contains(&offset))
        };
        Some((workflow, (0..workflow.steps().len()).find(holds)?))
    })?;
    let analysis = Analysis::new(workflow, checker.catalogue()).among(workflows(reading));
    let step = checker.overview(&analysis).with_sights().steps(Some(step)).next()?;
    let conversation =
        step.conversation.map(|number| format!(", in conversation {number}")).unwrap_or_default();
    let reset = if step.resets_context { ", after a context reset" } else { "" };
    let runs = render::runs_with(&step, checker.catalogue());
    let lines = runs.iter().take(MOST_IN_HOVER).map(|(what, why)| format!("\n  {what} ({why})"));
    let more = (runs.len() > MOST_IN_HOVER || step.has_more).then(|| "\n  and more".to_owned());
    let seen = render::has_seen(&step, MOST_IN_HOVER).map(|seen| format!("\nHas seen: {seen}"));
    let value = format!(
        "{}{conversation}{reset}:{}",
        Quoted(step.step),
        String::from_iter(lines.chain(more).chain(seen))
    );
    Some(json!({"contents": {"kind": "plaintext", "value": value}}))
}

pub(crate) fn hints(
    checker: &Checker<'_>,
    reading: &Reading<'_>,
    text: &Text<'_>,
    range: Extent,
) -> Value {
    let mut hints = Vec::new();
    for analysis in Analysis::of_each(workflows(reading), checker.catalogue()) {
        let workflow = analysis.workflow();
        let hint = |step: StepOverview<'_>| {
            let position = text.position(
                reading.locate(&workflow.step_path(step.step_index).key("name"))?.span.end,
            );
            let runs = range
                .shares_a_line(Extent { start: position, end: position })
                .then(|| render::runs_with(&step, checker.catalogue()))?;
            let more = (runs.len() > MOST_IN_HINT || step.has_more).then_some("…");
            let shown =
                runs.iter().zip(step.worth_showing()).take(MOST_IN_HINT).map(|((what, _), run)| {
                    if run.only_on.is_some() {
                        format!("{what} (only on Kandev)")
                    } else {
                        what.clone()
                    }
                });
            let label = Vec::from_iter(shown.chain(more.map(str::to_owned))).join(" or ");
            (!label.is_empty())
                .then(|| json!({"position": position, "label": label, "paddingLeft": true}))
        };
        hints.extend(checker.overview(&analysis).steps(None).filter_map(hint));
    }
    hints.into()
}
