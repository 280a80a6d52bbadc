//! Holds a draft to what `migrate` promises, and says on which paths it fails.

use std::collections::HashSet;

use kandev_acp_model::Quoted;
use kandev_pathflow::{
    Analysis, Assumptions, Cause, Contrast, Difference, Moves, TurnChange, Versions,
};
use kandev_rules::Step;

use crate::answers::pins::Reason;

/// A broken promise.
pub(super) struct Breach {
    /// The steps that lead to it. The cause is in the last of them, or before.
    pub(super) path: Vec<usize>,
    /// For the last step's own pin.
    pub(super) own: Reason,
    /// For an earlier step's pin.
    pub(super) earlier: Reason,
}

pub(super) enum Verdict {
    /// With the turns that steps see now, and didn't.
    Kept(Vec<TurnChange>),
    Broken(Vec<Breach>),
    /// The board has too many paths.
    Unknown,
}

pub(super) fn judge(analyses: [&Analysis<'_>; 2], assumptions: &Assumptions) -> Verdict {
    let steps = analyses[0].workflow().steps();
    let same = Vec::from_iter((0..steps.len()).map(|step| [step; 2]));
    let follow = |moves: Moves, rarest: Cause| {
        let mut assumptions = assumptions.clone();
        assumptions.moves = moves;
        Versions::new(analyses, &same, &assumptions, rarest)
    };
    let Ok(board) = follow(Moves::Board, Cause::CreatedElsewhere) else { return Verdict::Unknown };
    let breaches = on_the_board(&board, steps);
    if !breaches.is_empty() {
        return Verdict::Broken(breaches);
    }
    let (mut lost, gained): (Vec<_>, Vec<_>) =
        board.turn_changes().into_iter().partition(|change| change.is_lost);
    if !lost.is_empty() {
        lost.dedup_by_key(|change| change.step);
        return Verdict::Broken(
            lost.into_iter()
                .map(|change| of_lost_turn(change, board.path_of_turn(change), steps))
                .collect(),
        );
    }
    match follow(Moves::Any, Cause::NoSession).map(|any| on_any_move(&any, steps)) {
        Err(_) => Verdict::Unknown,
        Ok(breaches) if breaches.is_empty() => Verdict::Kept(gained),
        Ok(breaches) => Verdict::Broken(breaches),
    }
}

/// Each step keeps its settings, and starts its prompt as it did.
fn on_the_board(versions: &Versions<'_>, steps: &[Step]) -> Vec<Breach> {
    let (contrasts, mut broken) = (versions.contrasts(), HashSet::new());
    let breach = |contrast: Contrast<'_>| {
        // Where a person had to start a waiting task's agent, `auto_start_agent` now may.
        let is_first_prompt = contrast.has_waited && contrast.opens_task;
        let difference =
            contrast.difference().filter(|&own| own != Difference::Prompt || !is_first_prompt)?;
        broken
            .insert(contrast.steps[1])
            .then(|| of_settings(&contrast, difference, versions.path(&contrast), steps))
    };
    contrasts.into_iter().filter_map(breach).collect()
}

/// A step with its own pin keeps its settings, and no step gets a mode that it could not have had.
fn on_any_move(versions: &Versions<'_>, steps: &[Step]) -> Vec<Breach> {
    let (contrasts, mut broken) = (versions.contrasts(), HashSet::new());
    let modes: HashSet<_> =
        contrasts.iter().map(|own| (own.steps[0], own.setups[0].mode)).collect();
    let breach = |mut contrast: Contrast<'_>| {
        let (step, mode) = (contrast.steps[1], contrast.setups[1].mode);
        let is_unprompted = contrast.cause >= Cause::Unprompted
            && versions.path(&contrast).first().is_some_and(|&first| !steps[first].is_idle());
        // Kandev sets no mode in a task's first session. A note says so, for a task that skips its start step's prompt.
        if is_unprompted && contrast.opens_task {
            contrast.setups[1].mode = contrast.setups[0].mode;
        } else if !modes.contains(&(step, mode)) && !is_unprompted {
            return broken.insert(step).then(|| of_mode(mode, versions.path(&contrast), steps));
        }
        // Rules never reach a task that is dragged to a remaining pin before it has a session. A note says so too.
        let is_exempt = contrast.has_waited && contrast.starts_on_pin;
        let had_its_pin = steps[step].is_pinned() && contrast.via.may_switch();
        let difference = contrast
            .difference()
            .filter(|&own| had_its_pin && !is_exempt && own != Difference::Prompt)?;
        broken
            .insert(step)
            .then(|| of_settings(&contrast, difference, versions.path(&contrast), steps))
    };
    contrasts.into_iter().filter_map(breach).collect()
}

/// The name of the step that is so many from the path's end.
fn name<'a>(path: &[usize], back: usize, steps: &'a [Step]) -> Quoted<'a> {
    Quoted(path.iter().rev().nth(back).map_or("", |&step| steps[step].name()))
}

fn of_settings(
    contrast: &Contrast<'_>,
    difference: Difference,
    path: Vec<usize>,
    steps: &[Step],
) -> Breach {
    let (step, from) = (name(&path, 0, steps), name(&path, 1, steps));
    let after = if path.len() > 1 { format!(" after {from}") } else { String::new() };
    let own = match difference {
        Difference::Prompt => ("prompt", "only some arrivals start its prompt, by switching the session".to_owned()),
        _ if contrast.opens_task && contrast.setups[0].model == contrast.setups[1].model && path.len() > 1 => {
            ("mode", "Kandev sets no mode where a task's first session opens, so it would have the default's".to_owned())
        }
        _ if path.len() == 1 => ("starts-task", "Kandev runs no rule in the step that a task is created in".to_owned()),
        Difference::Arrival => ("skipped-arrival", format!("the move from {from} switches to a pin, but would skip a rule")),
        Difference::Session => ("not-original", "a task may be in a session that rules don't configure by then".to_owned()),
        _ => ("settings", format!("no rule gives it the same model, options and mode{after}")),
    };
    let earlier =
        format!("without it, {step} would run with other settings or prompt otherwise{after}");
    Breach { path, own, earlier: ("changes-other-step", earlier) }
}

fn of_mode(mode: Option<&str>, path: Vec<usize>, steps: &[Step]) -> Breach {
    let mode =
        mode.map_or("the agent's own mode".to_owned(), |mode| format!("mode {}", Quoted(mode)));
    let reason = (
        "mode",
        format!("without it, {} could run in {mode}, as it never does now", name(&path, 0, steps)),
    );
    Breach { path, own: reason.clone(), earlier: reason }
}

fn of_lost_turn(
    TurnChange { step, origin, .. }: TurnChange,
    mut path: Vec<usize>,
    steps: &[Step],
) -> Breach {
    let lost = format!(
        "{} would no longer see {}",
        Quoted(steps[step].name()),
        Quoted(steps[origin].name())
    );
    let reset = path.iter().rposition(|&own| steps[own].resets_context());
    path.truncate(reset.map_or(path.len(), |at| at + 1));
    let earlier = ("loses-turns", format!("without it, {lost}"));
    let own = reset.map(|_| {
        (
            "loses-turns",
            format!("its context reset would empty the shared conversation, and {lost}"),
        )
    });
    Breach { path, own: own.unwrap_or_else(|| earlier.clone()), earlier }
}
