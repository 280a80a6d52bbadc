//! A workflow's steps and what they run with, as a table.

use std::fmt::Write;

use kandev_acp_model::Printable;
use kandev_pathflow::Quirk;
use kandev_rules::Profile;
use unicode_width::UnicodeWidthStr;

use super::words;
use crate::answers::conversations::{count, numbers};
use crate::{Overview, StepOverview};

const MOST_OPTIONS: usize = 8;
const MOST_OTHER_MODELS: usize = 3;
/// One very long name doesn't widen the whole table.
const WIDEST: usize = 64;

enum Line {
    Cells(Vec<String>),
    Remark(String),
}

impl Line {
    fn of<const N: usize>(cells: [&str; N]) -> Self {
        Self::Cells(cells.iter().map(|cell| Printable(cell).to_string()).collect())
    }
}

/// One row for each step: what a task from *Start task* runs on, and which other models it may. Or, for one step, all that
/// it may run with, by which paths, and what it [has seen](Overview::with_sights).
pub fn table(overview: &Overview<'_>, only_step: Option<usize>) -> String {
    if let Err(refusal) = overview.runs() {
        return format!("The workflow is too large to follow its tasks: {refusal}.\n");
    }
    let steps = Vec::from_iter(overview.steps(only_step));
    let (mut text, shown) = match &steps[..] {
        [step] if only_step.is_some() => {
            (one_step(overview, step), Vec::from_iter(&step.may_run_with))
        }
        _ => (
            all_steps(overview, &steps),
            Vec::from_iter(steps.iter().flat_map(StepOverview::usual)),
        ),
    };
    text += &format!("\n{}.\n", conversations(overview));

    let mut quirks = Vec::<Quirk>::new();
    for quirk in shown.iter().filter_map(|run| run.quirk) {
        if !quirks.contains(&quirk) {
            quirks.push(quirk);
            text += &format!("{quirk}.\n");
        }
    }
    let hides_options = |profile| matches!(profile, Some(Profile::Descriptor(settings)) if settings.config_options.is_none());
    if overview.analysis.workflow().demands().any(|demand| hides_options(demand.profile)) {
        text += "The file doesn't show its profiles' own options.\n";
    }
    text
}

fn all_steps(overview: &Overview<'_>, steps: &[StepOverview<'_>]) -> String {
    let catalogue = overview.analysis.catalogue();
    let mut lines =
        vec![Line::of(["Step", "Conversation", "From Start task", "Decided by", "Other models"])];
    for step in steps {
        // Where rules name some agents, those come first, and the others follow in one phrase.
        let (mut usual, any): (Vec<_>, Vec<_>) = step.usual().partition(|run| !run.is_as_picked());
        let names_agents = !usual.is_empty();
        usual.extend(any.iter().min_by_key(|run| !run.is_any()).filter(|_| !names_agents));
        let mut runs_on = Vec::from_iter(
            usual.iter().map(|run| run.summary_with_profile(catalogue, MOST_OPTIONS)),
        );
        runs_on
            .extend((names_agents && !any.is_empty()).then(|| "other agents as picked".to_owned()));
        let decided_by = usual.first().map(|run| run.decided_by(step));

        let mut others = Vec::new();
        for (run, cause) in step.other_models() {
            let is_same_agent =
                usual.iter().all(|usual| usual.runs_with.family == run.runs_with.family)
                    && names_agents;
            others.push(format!("{} ({cause})", run.model_words(catalogue, is_same_agent)));
        }
        others.extend(step.has_more.then(|| "…".to_owned()));
        lines.push(Line::of([
            step.step,
            &conversation(step),
            or_dash(&runs_on.join("; ")),
            or_dash(&decided_by.unwrap_or_default()),
            or_dash(&words::some_of(others.into_iter(), MOST_OTHER_MODELS)),
        ]));
    }
    aligned(&lines)
}

fn one_step(overview: &Overview<'_>, step: &StepOverview<'_>) -> String {
    let mut lines =
        vec![Line::of(["Step", "Conversation", "Agent", "Model", "Options", "Mode", "Decided by"])];
    for (number, run) in step.may_run_with.iter().enumerate() {
        lines.push(Line::of([
            if number == 0 { step.step } else { "  or" },
            &if number == 0 { conversation(step) } else { String::new() },
            &run.agent_and_profile(overview.analysis.catalogue()),
            run.runs_with.model.as_deref().unwrap_or("its own"),
            or_dash(&Vec::from_iter(run.options()).join(", ")),
            or_dash(run.runs_with.mode.as_deref().unwrap_or_default()),
            &run.decided_by(step),
        ]));
        if run.path.len() > 1 {
            lines.push(Line::Remark(format!("by {}", run.path.join(" → "))));
        }
    }
    let seen = words::has_seen(step, usize::MAX).map(|seen| format!("\nHas seen: {seen}\n"));
    aligned(&lines) + &seen.unwrap_or_default()
}

fn or_dash(text: &str) -> &str {
    if text.is_empty() { "-" } else { text }
}

fn conversation(step: &StepOverview<'_>) -> String {
    let number = step.conversation.map_or("-".to_owned(), |number| number.to_string());
    if step.resets_context { number + ", reset" } else { number }
}

/// Such as "2 conversations from Plan, the start step; 3 from Triage".
fn conversations(overview: &Overview<'_>) -> String {
    let (workflow, usual) = (overview.analysis.workflow(), overview.conversations());
    let mut text = words::conversations(usual);
    if let (Some(start), Some(&first)) =
        (workflow.start_step(), overview.analysis.board_order().first())
        && start != first
    {
        let name = |step: usize| Printable(workflow.steps()[step].name());
        text += &format!(" from {}, the start step", name(start));
        let from_first = count(&numbers(overview.analysis, Some(first)));
        if from_first != usual {
            text += &format!("; {from_first} from {}", name(first));
        }
    }
    text
}

fn aligned(lines: &[Line]) -> String {
    let mut widths = Vec::new();
    for line in lines {
        if let Line::Cells(cells) = line {
            widths.resize(cells.len(), 0);
            for (width, cell) in widths.iter_mut().zip(cells) {
                *width = cell.width().clamp(*width, WIDEST);
            }
        }
    }
    let mut text = String::new();
    for line in lines {
        // Writing to a string can't fail.
        let _ = match line {
            Line::Cells(cells) => cells.iter().zip(&widths).try_for_each(|(cell, width)| {
                write!(text, "{cell}{:1$}", "", width.saturating_sub(cell.width()) + 2)
            }),
            Line::Remark(remark) => write!(text, "    {}", Printable(remark)),
        };
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}
