//! Which steps run with something else in a new version of a document.

use std::collections::{HashMap, HashSet, VecDeque};

use kandev_pathflow::{Analysis, Assumptions, Contrast, Moves, Run, RunCause, Versions};
use kandev_rules::{Descriptor, Profile, Step, Workflow};
use serde::Serialize;

use crate::{Checker, MayRunWith, Overview};

const MOST_RUNS: usize = 64;
/// All changes are in memory at once, so a board of thousands of steps lists fewer runs for each.
const MOST_RUNS_OF_A_BOARD: usize = 160_000;
const MOST_PATHS: usize = 8;

/// A step whose agent, model, options or mode may differ, or what it has seen.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct StepChange {
    /// The workflow's name.
    pub workflow: String,
    /// The step's name.
    pub step: String,
    /// Empty for a step that is new.
    pub before: Vec<MayRunWith>,
    /// Empty for a step that is gone.
    pub after: Vec<MayRunWith>,
    /// Whether the workflow is too large to find every difference. Such a step is listed even if nothing shown differs.
    pub has_more: bool,
    /// The profiles of its `run_code_review` actions as they were, if they differ from those now.
    pub reviewers_before: Vec<Descriptor>,
    /// The same as they are. A stored profile that nobody has described is named by its id.
    pub reviewers_after: Vec<Descriptor>,
    /// The changes that `before` and `after` don't show, since both lists hold both settings.
    pub by_path: Vec<PathChange>,
    /// The earlier steps whose turns its conversation held on some path, and now lacks there.
    pub no_longer_sees: Vec<String>,
    /// The opposite, for a step that had a context reset or the start policy `new`, and no longer has.
    pub now_sees: Vec<String>,
    /// Whether entering it could start its prompt, and no longer can.
    pub no_longer_prompts: bool,
}

/// What one path gave a step, and what it gives now.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PathChange {
    /// The steps of a shortest such path: at most the last 64.
    pub path: Vec<String>,
    /// What it gave.
    pub before: MayRunWith,
    /// What it gives.
    pub after: MayRunWith,
}

/// What following the same task through both versions has shown of one step.
#[derive(Default)]
struct Followed {
    by_path: Vec<PathChange>,
    /// The steps whose turns it has lost, and those whose turns it has gained.
    turns: [Vec<usize>; 2],
    is_unsure: bool,
}

impl Checker<'_> {
    /// The steps that differ, in the new board order and then those that are gone.
    ///
    /// Workflows are matched by name, unless each side has one. Steps are matched by name too. Each is
    /// compared by all that it may run with, and on the board's own moves also path by path. Which step decided its settings is no difference, and nor is seeing more than it did,
    /// unless it had a conversation of its own.
    pub fn diff(&self, old: &[Workflow], new: &[Workflow]) -> Vec<StepChange> {
        let is_single = old.len() == 1 && new.len() == 1;
        let names = |workflows: &[Workflow]| -> Vec<(usize, String)> {
            workflows
                .iter()
                .map(|workflow| if is_single { "" } else { workflow.name() }.to_owned())
                .enumerate()
                .collect()
        };
        let pairs_of_workflows = pairs(names(old), names(new));
        let is_same = |&[before, after]: &[Option<usize>; 2]| {
            before.zip(after).is_some_and(|(before, after)| is_unchanged(&old[before], &new[after]))
        };
        // A workflow that is as it was may still get other settings with the cards of one that isn't.
        if pairs_of_workflows.iter().all(is_same) {
            return Vec::new();
        }
        let all = [old, new]
            .map(|workflows| Vec::from_iter(Analysis::of_each(workflows, self.catalogue)));
        // With drags, nearly every step would differ on some path after any edit.
        let on_board = self.clone().with_moves(Moves::Board);
        let mut changes = Vec::new();
        for indices in pairs_of_workflows {
            if self.assumptions.moves == Moves::Board && is_same(&indices) {
                continue;
            }
            let analyses = [0, 1].map(|side| indices[side].map(|index| &all[side][index]));
            let overviews = analyses.map(|analysis| Some(self.overview(analysis?)));
            let [before, after] =
                analyses.map(|analysis| analysis.map(step_names).unwrap_or_default());
            let steps = pairs(before, after);
            let mut followed = match &overviews {
                [Some(old), Some(new)] if !is_same(&indices) => {
                    follow([old, new], &steps, on_board.assumptions())
                }
                _ => Vec::new(),
            };
            changes.extend(steps.into_iter().filter_map(|steps| {
                let followed = steps[1].and_then(|step| followed.get_mut(step)).map(std::mem::take);
                change(
                    self,
                    [0, 1].map(|side| overviews[side].as_ref().zip(steps[side])),
                    followed.unwrap_or_default(),
                )
            }));
        }
        changes
    }
}

fn is_unchanged(old: &Workflow, new: &Workflow) -> bool {
    let [before, after] =
        [old, new].map(|workflow| workflow.steps().iter().map(|step| serde_json::json!(step)));
    old.default_profile() == new.default_profile() && before.eq(after)
}

fn step_names(analysis: &Analysis<'_>) -> Vec<(usize, String)> {
    let name = |&step: &usize| (step, Step::name(&analysis.workflow().steps()[step]).to_owned());
    analysis.board_order().iter().map(name).collect()
}

/// By the new version's step.
fn follow(
    overviews: [&Overview<'_>; 2],
    steps: &[[Option<usize>; 2]],
    assumptions: &Assumptions,
) -> Vec<Followed> {
    let analyses = overviews.map(|overview| overview.analysis);
    let [old, new] = analyses.map(Analysis::workflow);
    let mut same = Vec::from_iter(steps.iter().filter_map(|steps| Some([steps[0]?, steps[1]?])));
    // A step that is gone, and a new one at its position, are one step with a new name.
    let only = |side: usize| {
        steps.iter().filter(move |pair| pair[1 - side].is_none()).filter_map(move |pair| pair[side])
    };
    let gone: HashMap<i64, usize> =
        only(0).map(|step| (old.steps()[step].position(), step)).collect();
    same.extend(only(1).filter_map(|step| Some([*gone.get(&new.steps()[step].position())?, step])));
    let mut followed = Vec::from_iter(new.steps().iter().map(|_| Followed::default()));

    // Both versions together have at least as many paths as either alone.
    let versions = overviews[0]
        .runs()
        .and(overviews[1].runs())
        .and_then(|_| Versions::new(analyses, &same, assumptions, RunCause::CreatedElsewhere));
    let Ok(versions) = versions else {
        followed.iter_mut().for_each(|step| step.is_unsure = true);
        return followed;
    };
    let mut runs = HashMap::new();
    for contrast in versions.contrasts() {
        let known = &mut followed[contrast.steps[1]].by_path;
        if contrast.setups[0] == contrast.setups[1] || known.len() == MOST_PATHS {
            continue;
        }
        let runs = runs
            .entry(contrast.steps)
            .or_insert_with(|| [0, 1].map(|side| overviews[side].at(contrast.steps[side])));
        if let Some([before, after]) = exchanged(&contrast, runs) {
            let [before, after] =
                [overviews[0].describe(before, false), overviews[1].describe(after, false)];
            if !known.iter().any(|change| (&change.before, &change.after) == (&before, &after)) {
                let path = versions.way(&contrast).into_iter().map(|step| step.name.to_owned());
                known.push(PathChange { path: path.collect(), before, after });
            }
        }
    }

    let mut has_opened = vec![false; followed.len()];
    let is_apart = |workflow: &Workflow| {
        Vec::from_iter(
            workflow
                .demands()
                .zip(workflow.steps())
                .map(|(demand, step)| demand.is_fresh || step.resets_context()),
        )
    };
    let is_apart = [old, new].map(is_apart);
    for [before, after] in same {
        has_opened[after] = is_apart[0][before] && !is_apart[1][after];
    }
    for change in versions
        .turn_changes()
        .into_iter()
        .filter(|change| change.is_lost || has_opened[change.step])
    {
        followed[change.step].turns[usize::from(!change.is_lost)].push(change.origin);
    }
    followed
}

/// The old and the new run of a contrast, if they differ though each version may run with both.
fn exchanged<'r, 'a>(
    contrast: &Contrast<'_>,
    runs: &'r [Vec<Run<'a>>; 2],
) -> Option<[&'r Run<'a>; 2]> {
    let find = |list: usize, side: usize| {
        let mut any_agent = contrast.setups[side];
        any_agent.family = any_agent.family.filter(|_| !contrast.is_picked[side]);
        [contrast.setups[side], any_agent]
            .into_iter()
            .find_map(|setup| runs[list].iter().find(|run| run.setup == setup))
    };
    let (before, after) = (find(0, 0)?, find(1, 1)?);
    (find(0, 1)?.setup != before.setup && find(1, 0)?.setup != after.setup)
        .then_some([before, after])
}

fn change(
    checker: &Checker<'_>,
    sides: [Option<(&Overview<'_>, usize)>; 2],
    followed: Followed,
) -> Option<StepChange> {
    let runs = sides.map(|side| side.map(|(overview, step)| overview.at(step)).unwrap_or_default());
    let setups =
        runs.each_ref().map(|runs| runs.iter().map(|run| run.setup).collect::<HashSet<_>>());
    let is_complete =
        sides.iter().flatten().all(|(overview, _)| overview.runs().is_ok()) && !followed.is_unsure;
    let reviewers = sides.map(|side| {
        side.map(|(overview, step)| reviewers(checker, overview.analysis.workflow(), step))
            .unwrap_or_default()
    });
    let [reviewers_before, reviewers_after] =
        if reviewers[0] == reviewers[1] { Default::default() } else { reviewers };
    let prompts = sides.map(|side| {
        side.map(|(overview, step)| overview.analysis.workflow().steps()[step].starts_prompt(true))
    });
    let no_longer_prompts = prompts == [Some(true), Some(false)];
    let is_alike = !no_longer_prompts
        && followed.by_path.is_empty()
        && followed.turns.iter().all(Vec::is_empty);
    if is_complete && is_alike && setups[0] == setups[1] && reviewers_before == reviewers_after {
        return None;
    }
    let [before, after] = [0, 1].map(|side| {
        let (overview, step) = sides[side]?;
        let share = MOST_RUNS_OF_A_BOARD / overview.analysis.workflow().steps().len();
        Some(overview.step(step, &runs[side], share.min(MOST_RUNS), false))
    });
    let named = after.as_ref().or(before.as_ref())?;
    let workflow = sides[1].or(sides[0])?.0.analysis.workflow();
    let [no_longer_sees, now_sees] = followed.turns.map(|origins| {
        worth_naming(workflow, origins)
            .into_iter()
            .map(|step| workflow.steps()[step].name().to_owned())
            .collect()
    });
    Some(StepChange {
        workflow: named.workflow.to_owned(),
        step: named.step.to_owned(),
        has_more: !is_complete || before.iter().chain(&after).any(|step| step.has_more),
        before: before.map(|step| step.may_run_with).unwrap_or_default(),
        after: after.map(|step| step.may_run_with).unwrap_or_default(),
        reviewers_before,
        reviewers_after,
        by_path: followed.by_path,
        no_longer_sees,
        now_sees,
        no_longer_prompts,
    })
}

/// These steps in board order, without the idle columns unless there are no others.
fn worth_naming(workflow: &Workflow, mut steps: Vec<usize>) -> Vec<usize> {
    let has_work = |&step: &usize| workflow.steps()[step].has_work();
    if steps.iter().any(has_work) {
        steps.retain(has_work);
    }
    steps.sort_by_key(|&step| workflow.steps()[step].position());
    steps
}

fn reviewers(checker: &Checker<'_>, workflow: &Workflow, step: usize) -> Vec<Descriptor> {
    let described = |(_, profile): (_, Profile)| match (checker.settings_of(&profile), &profile) {
        (Some(settings), _) | (None, Profile::Descriptor(settings)) => settings.clone(),
        (None, Profile::Id(id)) => Descriptor::new(id),
    };
    workflow.reviewers(step).into_iter().map(described).collect()
}

/// Matches indices by their names; of several with one name, in order.
fn pairs(old: Vec<(usize, String)>, new: Vec<(usize, String)>) -> Vec<[Option<usize>; 2]> {
    let mut unmatched: HashMap<String, VecDeque<usize>> = HashMap::new();
    for (index, name) in old {
        unmatched.entry(name).or_default().push_back(index);
    }
    let mut pairs: Vec<_> = new
        .into_iter()
        .map(|(index, name)| [unmatched.get_mut(&name).and_then(VecDeque::pop_front), Some(index)])
        .collect();
    let mut gone: Vec<usize> = unmatched.into_values().flatten().collect();
    gone.sort_unstable();
    pairs.extend(gone.into_iter().map(|index| [Some(index), None]));
    pairs
}
