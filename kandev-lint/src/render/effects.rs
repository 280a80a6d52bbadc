//! What an edit changes for an ordinary task.

use kandev_acp_model::{Catalogue, Printable};

use super::words::ordinary;
use crate::{MayRunWith, StepChange};

const MOST_OPTIONS: usize = 8;

/// A line for each step that an ordinary task runs otherwise, such as "Review: Codex sol → Codex luna". A last line counts the
/// steps that differ only in some other way.
pub fn effects(changes: &[StepChange], catalogue: &Catalogue) -> Vec<String> {
    let has_several_workflows = changes.windows(2).any(|two| two[0].workflow != two[1].workflow);
    let (mut lines, mut others) = (Vec::new(), 0);
    for change in changes {
        let Some(effect) = effect(change, catalogue) else {
            others += 1;
            continue;
        };
        let line = if has_several_workflows {
            format!("{} / {}: {effect}", change.workflow, change.step)
        } else {
            format!("{}: {effect}", change.step)
        };
        lines.push(Printable(&line).to_string());
    }
    match others {
        0 => {}
        1 => lines.push("1 step changes in another way; `diff` shows it".to_owned()),
        _ => lines.push(format!("{others} steps change in other ways; `diff` shows them")),
    }
    lines
}

fn effect(change: &StepChange, catalogue: &Catalogue) -> Option<String> {
    let words = |run: &MayRunWith| run.summary(catalogue, MOST_OPTIONS);
    let [before, after] = [&change.before, &change.after].map(|runs| {
        let mut runs = ordinary(runs);
        let commonest = runs.first().map(|run| run.cause);
        runs.retain(|run| Some(run.cause) == commonest);
        runs
    });
    // Where a person picks the agent, there is a run for each agent that rules name, and one for all others.
    let only_in = |runs: &'_ [MayRunWith], others: &[MayRunWith]| {
        runs.iter().find(|run| others.iter().all(|other| words(other) != words(run))).cloned()
    };
    let family = only_in(&after, &before).or_else(|| only_in(&before, &after))?.runs_with.family;
    let [old, new] = [&before, &after].map(|runs| {
        let of_family = runs.iter().find(|run| run.runs_with.family == family);
        of_family.or(runs.iter().find(|run| run.is_any())).or(runs.first()).map(words)
    });
    Some(format!("{} → {}", old?, new?))
}
