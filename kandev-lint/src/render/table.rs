//! A workflow's steps and what they run with, as a table.

use std::fmt::Write;

use kandev_acp_model::Printable;
use kandev_rules::Profile;
use unicode_width::UnicodeWidthStr;

use super::words;
use crate::answers::conversations::{count, numbers};
use crate::{MayRunWith, Overview, StepOverview};

const HEADINGS: [&str; 7] =
    ["Step", "Conversation", "Agent", "Model", "Options", "Mode", "Decided by"];
const MOST_LINES: usize = 6;
const MOST_OPTIONS: usize = 8;
const MOST_SEEN: usize = 6;
/// One very long name doesn't widen the whole table.
const WIDEST: usize = 64;

enum Line {
    Cells(Vec<String>),
    Remark(String),
}

/// The table of all steps, what each [has seen](Overview::with_sights), and the number of conversations; or all of one step with its paths.
pub fn table(overview: &Overview<'_>, only_step: Option<usize>) -> String {
    let analysis = overview.runs.analysis();
    let (mut lines, mut has_hidden) =
        (vec![Line::Cells(HEADINGS.map(str::to_owned).into())], false);
    let most = if only_step.is_some() { usize::MAX } else { MOST_LINES };
    let (mut quirks, mut sights) =
        (Vec::new(), vec![Line::Cells(vec!["Step".to_owned(), "Has seen".to_owned()])]);
    for step in overview.steps(only_step) {
        let seen = words::has_seen(&step, if only_step.is_some() { usize::MAX } else { MOST_SEEN });
        let seen = seen.filter(|_| {
            only_step.is_some() || analysis.workflow().steps()[step.step_index].has_work()
        });
        sights.extend(seen.map(|seen| Line::Cells(vec![Printable(step.step).to_string(), seen])));
        for quirk in step.worth_showing().filter_map(|run| run.quirk) {
            quirks.extend((!quirks.contains(&quirk)).then_some(quirk));
        }
        let shown = step.worth_showing().count();
        has_hidden |= shown < step.may_run_with.len();
        for (index, run) in step.worth_showing().take(most).enumerate() {
            lines.push(Line::Cells(
                cells(overview, &step, run, index == 0, only_step.is_some()).into(),
            ));
            lines.extend(
                (run.path.len() > 1).then(|| Line::Remark(format!("by {}", run.path.join(" → ")))),
            );
        }
        if shown == 0 {
            lines.push(Line::Remark(format!("{}: unknown", step.step)));
        } else if shown > most {
            lines.push(Line::Remark("and more: --step lists them".to_owned()));
        }
    }
    let mut text = aligned(&lines);
    if sights.len() > 1 {
        text += &format!("\n{}", aligned(&sights));
    }
    let (workflow, order) = (analysis.workflow(), analysis.board_order());
    let name =
        |step: Option<&usize>| Printable(step.map_or("", |&step| workflow.steps()[step].name()));
    let (start, usual) = (overview.runs.start_step(), overview.conversations());
    text += &format!("\n{}", words::conversations(usual));
    if start.is_some() && start.as_ref() != order.first() {
        let from_first = count(&numbers(analysis, order.first().copied()));
        text += &format!(" from {}, the start step", name(start.as_ref()));
        text.extend(
            (from_first != usual).then(|| format!("; {from_first} from {}", name(order.first()))),
        );
    }
    text += ".\n";
    text.extend(quirks.iter().map(|quirk| format!("{quirk}.\n")));
    let hides_options =
        |profile| matches!(profile, Some(Profile::Descriptor(own)) if own.config_options.is_none());
    let remarks = [
        (has_hidden, "An agent that a step doesn't list runs as the person picked it."),
        (
            workflow.demands().any(|demand| hides_options(demand.profile)),
            "The file doesn't show its profiles' own options.",
        ),
        (
            !overview.runs.is_exact(),
            "The board has too many paths to follow each, so a step may run with less than is listed.",
        ),
        (!overview.runs.is_complete(), "It may also run with more; --family narrows the search."),
    ];
    remarks
        .iter()
        .filter(|(applies, _)| *applies)
        .fold(text, |text, (_, remark)| text + remark + "\n")
}

fn cells(
    overview: &Overview<'_>,
    step: &StepOverview<'_>,
    run: &MayRunWith,
    is_first: bool,
    is_full: bool,
) -> [String; 7] {
    let or_dash = |text: Option<String>| {
        text.filter(|text| !text.is_empty()).unwrap_or_else(|| "-".to_owned())
    };
    let reset = if step.resets_context { ", reset" } else { "" };
    let mut options: Vec<String> =
        run.options().take(if is_full { usize::MAX } else { MOST_OPTIONS + 1 }).collect();
    options
        .iter_mut()
        .skip(MOST_OPTIONS)
        .filter(|_| !is_full)
        .for_each(|option| "…".clone_into(option));
    let cells = [
        if is_first { step.step.to_owned() } else { "  or".to_owned() },
        if is_first {
            or_dash(step.conversation.map(|number| number.to_string())) + reset
        } else {
            String::new()
        },
        run.agent_and_profile(overview.runs.analysis().catalogue()),
        run.model.clone().unwrap_or_else(|| "its own".to_owned()),
        or_dash(Some(options.join(", "))),
        or_dash(if is_full { run.mode.clone() } else { run.short_mode() }),
        run.decided_by(step),
    ];
    cells.map(|cell| Printable(&cell).to_string())
}

fn aligned(lines: &[Line]) -> String {
    let mut widths = [0; HEADINGS.len()];
    for line in lines {
        if let Line::Cells(cells) = line {
            widths
                .iter_mut()
                .zip(cells)
                .for_each(|(width, cell)| *width = cell.width().clamp(*width, WIDEST));
        }
    }
    let mut text = String::new();
    for line in lines {
        // Writing to a string can't fail.
        let _ = match line {
            Line::Cells(cells) => cells.iter().zip(widths).try_for_each(|(cell, width)| {
                write!(text, "{cell}{:1$}", "", width.saturating_sub(cell.width()) + 2)
            }),
            Line::Remark(remark) => write!(text, "    {}", Printable(remark)),
        };
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}
