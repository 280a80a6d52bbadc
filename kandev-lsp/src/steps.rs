//! What each step runs with, as a hover and as an inlay hint.

use gen_lsp_types::{Hover, InlayHint, MarkupContent, MarkupKind, Range};
use kandev_acp_model::{Catalogue, Quoted};
use kandev_lint::{StepOverview, render};
use kandev_pathflow::Analysis;
use kandev_rules::{Outline, Workflow};

use crate::documents::OpenWorkflow;
use crate::text::share_a_line;

const MOST_IN_HINT: usize = 2;
const MOST_IN_HOVER: usize = 12;

pub(crate) fn hover(file: &OpenWorkflow<'_>, offset: usize) -> Option<Hover> {
    let catalogue = file.checker.catalogue();
    let (workflow, step_index) = step_around(file, offset)?;
    let analysis = Analysis::new(workflow, catalogue).among(file.workflows());
    let step = file.checker.overview(&analysis).with_sights().steps(Some(step_index)).next()?;
    // Plain text, so that no name can be taken for markup.
    let contents =
        MarkupContent { kind: MarkupKind::PlainText, value: hover_text(&step, catalogue) };
    Some(Hover { contents: contents.into(), range: None })
}

/// The workflow and the index of the step whose text includes `offset`.
fn step_around<'a>(file: &'a OpenWorkflow<'_>, offset: usize) -> Option<(&'a Workflow, usize)> {
    let outline = Outline::of(file.reading.text())?;
    for workflow in file.workflows() {
        for step_index in 0..workflow.steps().len() {
            let span = outline.span(&workflow.step_path(step_index));
            if span.is_some_and(|span| (span.start..=span.end).contains(&offset)) {
                return Some((workflow, step_index));
            }
        }
    }
    None
}

fn hover_text(step: &StepOverview<'_>, catalogue: &Catalogue) -> String {
    let conversation = match step.conversation {
        Some(number) => format!(", in conversation {number}"),
        None => String::new(),
    };
    let reset = if step.resets_context { ", after a context reset" } else { "" };
    let mut lines = vec![format!("{}{conversation}{reset}:", Quoted(step.step))];
    let runs = render::runs_with(step, catalogue);
    for (settings, reason) in runs.iter().take(MOST_IN_HOVER) {
        lines.push(format!("  {settings} ({reason})"));
    }
    if runs.len() > MOST_IN_HOVER || step.has_more {
        lines.push("  and more".to_owned());
    }
    if let Some(seen) = render::has_seen(step, MOST_IN_HOVER) {
        lines.push(format!("Has seen: {seen}"));
    }
    lines.join("\n")
}

/// A hint after the name of each step on the lines of `range`.
pub(crate) fn hints(file: &OpenWorkflow<'_>, range: Range) -> Vec<InlayHint> {
    let catalogue = file.checker.catalogue();
    let mut hints = Vec::new();
    for analysis in Analysis::of_each(file.workflows(), catalogue) {
        for step in file.checker.overview(&analysis).steps(None) {
            let name_path = analysis.workflow().step_path(step.step_index).key("name");
            let Some(name) = file.reading.locate(&name_path) else { continue };
            let position = file.text.position(name.span.end);
            if !share_a_line(range, Range { start: position, end: position }) {
                continue;
            }
            let label = hint_label(&step, catalogue);
            if label.is_empty() {
                continue;
            }
            hints.push(InlayHint {
                position,
                label: label.into(),
                padding_left: Some(true),
                padding_right: None,
                kind: None,
                text_edits: None,
                tooltip: None,
                data: None,
            });
        }
    }
    hints
}

fn hint_label(step: &StepOverview<'_>, catalogue: &Catalogue) -> String {
    let runs = render::runs_with(step, catalogue);
    let mut shown = Vec::new();
    for ((settings, _), run) in runs.iter().zip(step.worth_showing()).take(MOST_IN_HINT) {
        let host = if run.only_on.is_some() { " (only on Kandev)" } else { "" };
        shown.push(format!("{settings}{host}"));
    }
    if runs.len() > MOST_IN_HINT || step.has_more {
        shown.push("…".to_owned());
    }
    shown.join(" or ")
}
