//! Which steps run with something else in a new version of a document.

use std::collections::{HashMap, HashSet, VecDeque};

use kandev_pathflow::{
    Analysis, Assumptions, Contrast, Moves, Run, RunCause, Setup, TooLarge, Versions,
};
use kandev_rules::{Descriptor, Profile, Workflow};
use serde::Serialize;

use crate::{Checker, MayRunWith, Overview, StepOverview};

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
    /// Up to 8 paths that now give other settings, though the step could and still can run with either. `before` and
    /// `after` don't show those.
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

/// The old and the new version of the same thing.
#[derive(Clone, Copy)]
struct Sides<T> {
    old: T,
    new: T,
}

/// A workflow's or a step's index in each version that has it.
type Pair = Sides<Option<usize>>;

/// What following the same task through both versions has shown of one step.
#[derive(Default)]
struct Followed {
    by_path: Vec<PathChange>,
    /// The steps whose turns this step no longer sees.
    lost_turns: Vec<usize>,
    /// The steps whose turns this step sees now.
    gained_turns: Vec<usize>,
    /// Whether the workflow was too large to follow.
    is_unsure: bool,
}

impl Checker<'_> {
    /// The steps that differ, in the new board order and then those that are gone.
    ///
    /// Workflows are matched by name, unless each side has one. Steps are matched by name too. Each is
    /// compared by all that it may run with, and on the board's own moves also path by path. It doesn't
    /// matter which step supplied a setting. A step that sees more turns is listed only if it used to start empty.
    pub fn diff(&self, old: &[Workflow], new: &[Workflow]) -> Vec<StepChange> {
        let workflows = if old.len() == 1 && new.len() == 1 {
            vec![Pair { old: Some(0), new: Some(0) }]
        } else {
            pairs(workflow_names(old), workflow_names(new))
        };
        let is_same = |pair: &Pair| match (pair.old, pair.new) {
            (Some(before), Some(after)) => is_unchanged(&old[before], &new[after]),
            _ => false,
        };
        if workflows.iter().all(is_same) {
            return Vec::new();
        }
        let old_analyses = Vec::from_iter(Analysis::of_each(old, self.catalogue));
        let new_analyses = Vec::from_iter(Analysis::of_each(new, self.catalogue));
        // With drags, nearly every step would differ on some path after any edit.
        let on_board = self.clone().with_moves(Moves::Board);
        let mut changes = Vec::new();
        for workflow in workflows {
            // With drags, cards from a changed workflow may bring other settings to an unchanged one.
            if self.assumptions.moves == Moves::Board && is_same(&workflow) {
                continue;
            }
            let before = workflow.old.map(|index| self.overview(&old_analyses[index]));
            let after = workflow.new.map(|index| self.overview(&new_analyses[index]));
            let steps = pairs(step_names(before.as_ref()), step_names(after.as_ref()));
            let mut followed = match (&before, &after) {
                (Some(old), Some(new)) if !is_same(&workflow) => {
                    follow(Sides { old, new }, &steps, on_board.assumptions())
                }
                _ => Vec::new(),
            };
            for step in steps {
                let followed =
                    step.new.and_then(|index| followed.get_mut(index)).map(std::mem::take);
                let old = StepVersion::of(before.as_ref(), step.old);
                let new = StepVersion::of(after.as_ref(), step.new);
                if let Some(change) = change(self, old, new, followed.unwrap_or_default()) {
                    changes.push(change);
                }
            }
        }
        changes
    }
}

fn is_unchanged(old: &Workflow, new: &Workflow) -> bool {
    let old_steps = old.steps().iter().map(|step| serde_json::json!(step));
    let new_steps = new.steps().iter().map(|step| serde_json::json!(step));
    old.default_profile() == new.default_profile() && old_steps.eq(new_steps)
}

fn workflow_names(workflows: &[Workflow]) -> Vec<(usize, String)> {
    workflows.iter().map(|workflow| workflow.name().to_owned()).enumerate().collect()
}

/// Each step's index and name, in board order. Empty for a version that lacks the workflow.
fn step_names(overview: Option<&Overview<'_>>) -> Vec<(usize, String)> {
    let Some(overview) = overview else { return Vec::new() };
    let steps = overview.analysis.workflow().steps();
    overview
        .analysis
        .board_order()
        .iter()
        .map(|&step| (step, steps[step].name().to_owned()))
        .collect()
}

/// Follows the same tasks through both versions. The result has an item for each step of the new version.
fn follow(
    overviews: Sides<&Overview<'_>>,
    steps: &[Pair],
    assumptions: &Assumptions,
) -> Vec<Followed> {
    let old = overviews.old.analysis.workflow();
    let new = overviews.new.analysis.workflow();
    let same = steps_of_both(old, new, steps);
    let mut followed = Vec::from_iter(new.steps().iter().map(|_| Followed::default()));
    let Ok(versions) = search_both(overviews, &same, assumptions) else {
        for step in &mut followed {
            step.is_unsure = true;
        }
        return followed;
    };
    add_path_changes(overviews, &versions, &mut followed);

    // Seeing more is a change only for a step that used to start empty, and no longer does.
    let started_empty = starts_empty(old);
    let still_starts_empty = starts_empty(new);
    let mut no_longer_starts_empty = vec![false; followed.len()];
    for [before, after] in same {
        no_longer_starts_empty[after] = started_empty[before] && !still_starts_empty[after];
    }
    for change in versions.turn_changes() {
        if change.is_lost {
            followed[change.step].lost_turns.push(change.origin);
        } else if no_longer_starts_empty[change.step] {
            followed[change.step].gained_turns.push(change.origin);
        }
    }
    followed
}

/// The old and the new index of each step that both versions have, as [`Versions::new`] takes them.
fn steps_of_both(old: &Workflow, new: &Workflow, steps: &[Pair]) -> Vec<[usize; 2]> {
    let mut same = Vec::new();
    let mut gone_by_position = HashMap::new();
    for step in steps {
        match (step.old, step.new) {
            (Some(before), Some(after)) => same.push([before, after]),
            (Some(before), None) => {
                gone_by_position.insert(old.steps()[before].position(), before);
            }
            (None, _) => {}
        }
    }
    // A step that is gone, and a new one at its position, are one step with a new name.
    for step in steps {
        if let (None, Some(after)) = (step.old, step.new)
            && let Some(before) = gone_by_position.remove(&new.steps()[after].position())
        {
            same.push([before, after]);
        }
    }
    same
}

fn search_both<'a>(
    overviews: Sides<&Overview<'a>>,
    same: &[[usize; 2]],
    assumptions: &Assumptions,
) -> Result<Versions<'a>, TooLarge> {
    // Both versions together have at least as many paths as either alone, so don't try if one is too large.
    overviews.old.runs()?;
    overviews.new.runs()?;
    let analyses = [overviews.old.analysis, overviews.new.analysis];
    let rarest_followed = RunCause::CreatedElsewhere;
    Versions::new(analyses, same, assumptions, rarest_followed)
}

/// By step, whether it has a context reset or the start policy `new`.
fn starts_empty(workflow: &Workflow) -> Vec<bool> {
    workflow
        .demands()
        .zip(workflow.steps())
        .map(|(demand, step)| demand.is_fresh || step.resets_context())
        .collect()
}

/// Fills in each step's [`by_path`](StepChange::by_path).
fn add_path_changes(
    overviews: Sides<&Overview<'_>>,
    versions: &Versions<'_>,
    followed: &mut [Followed],
) {
    let mut runs_by_step = HashMap::new();
    for contrast in versions.contrasts() {
        let [old_step, new_step] = contrast.steps;
        let [old_setup, new_setup] = &contrast.setups;
        let known = &mut followed[new_step].by_path;
        if old_setup == new_setup || known.len() == MOST_PATHS {
            continue;
        }
        let runs = runs_by_step.entry(contrast.steps).or_insert_with(|| Sides {
            old: overviews.old.at(old_step),
            new: overviews.new.at(new_step),
        });
        let Some(exchanged) = exchanged(&contrast, runs) else { continue };
        let before = overviews.old.describe(exchanged.old, false);
        let after = overviews.new.describe(exchanged.new, false);
        if !known.iter().any(|change| change.before == before && change.after == after) {
            let path = versions.way(&contrast).into_iter().map(|step| step.name.to_owned());
            known.push(PathChange { path: path.collect(), before, after });
        }
    }
}

/// The old and the new run of a contrast, if its path has switched between two settings that both versions can give.
fn exchanged<'r, 'a>(
    contrast: &Contrast<'_>,
    runs: &'r Sides<Vec<Run<'a>>>,
) -> Option<Sides<&'r Run<'a>>> {
    let [old_setup, new_setup] = contrast.setups;
    let [was_picked, is_picked] = contrast.is_picked;
    let old = find_run(&runs.old, old_setup, was_picked)?;
    let new = find_run(&runs.new, new_setup, is_picked)?;
    let differs = find_run(&runs.old, new_setup, is_picked)?.setup != old.setup
        && find_run(&runs.new, old_setup, was_picked)?.setup != new.setup;
    differs.then_some(Sides { old, new })
}

/// The run with this setup. An agent that a person picked may be listed without its family.
fn find_run<'r, 'a>(
    runs: &'r [Run<'a>],
    mut setup: Setup<'_>,
    is_picked: bool,
) -> Option<&'r Run<'a>> {
    let exact = runs.iter().find(|run| run.setup == setup);
    if exact.is_some() || !is_picked {
        return exact;
    }
    setup.family = None;
    runs.iter().find(|run| run.setup == setup)
}

/// A step as it is in one of the two versions.
struct StepVersion<'a> {
    overview: &'a Overview<'a>,
    index: usize,
    runs: Vec<Run<'a>>,
}

impl<'a> StepVersion<'a> {
    /// `None` for a version that lacks the workflow or the step.
    fn of(overview: Option<&'a Overview<'a>>, index: Option<usize>) -> Option<Self> {
        let overview = overview?;
        let index = index?;
        Some(Self { overview, index, runs: overview.at(index) })
    }

    fn workflow(&self) -> &'a Workflow {
        self.overview.analysis.workflow()
    }

    fn is_too_large(&self) -> bool {
        self.overview.runs().is_err()
    }

    fn setups(&self) -> HashSet<Setup<'a>> {
        self.runs.iter().map(|run| run.setup).collect()
    }

    fn starts_prompt(&self) -> bool {
        self.workflow().steps()[self.index].starts_prompt(true)
    }

    /// The profiles of the step's `run_code_review` actions.
    fn reviewers(&self, checker: &Checker<'_>) -> Vec<Descriptor> {
        let described = |(_, profile): (_, Profile)| match (checker.settings_of(&profile), &profile)
        {
            (Some(settings), _) | (None, Profile::Descriptor(settings)) => settings.clone(),
            (None, Profile::Id(id)) => Descriptor::new(id),
        };
        self.workflow().reviewers(self.index).into_iter().map(described).collect()
    }

    fn describe(&self) -> StepOverview<'a> {
        let share = MOST_RUNS_OF_A_BOARD / self.workflow().steps().len();
        self.overview.step(self.index, &self.runs, share.min(MOST_RUNS), false)
    }
}

/// `None` if the step is known to be the same in both versions.
fn change(
    checker: &Checker<'_>,
    old: Option<StepVersion<'_>>,
    new: Option<StepVersion<'_>>,
    followed: Followed,
) -> Option<StepChange> {
    let old = old.as_ref();
    let new = new.as_ref();
    let is_unsure = followed.is_unsure
        || old.is_some_and(StepVersion::is_too_large)
        || new.is_some_and(StepVersion::is_too_large);
    let mut reviewers_before = old.map(|step| step.reviewers(checker)).unwrap_or_default();
    let mut reviewers_after = new.map(|step| step.reviewers(checker)).unwrap_or_default();
    let has_same_reviewers = reviewers_before == reviewers_after;
    if has_same_reviewers {
        reviewers_before.clear();
        reviewers_after.clear();
    }
    let no_longer_prompts = old.is_some_and(StepVersion::starts_prompt)
        && new.is_some_and(|step| !step.starts_prompt());
    let has_same_paths = followed.by_path.is_empty()
        && followed.lost_turns.is_empty()
        && followed.gained_turns.is_empty();
    let has_same_setups = old.map(StepVersion::setups).unwrap_or_default()
        == new.map(StepVersion::setups).unwrap_or_default();
    if !is_unsure && !no_longer_prompts && has_same_paths && has_same_setups && has_same_reviewers {
        return None;
    }

    let before = old.map(StepVersion::describe);
    let after = new.map(StepVersion::describe);
    let named = after.as_ref().or(before.as_ref())?;
    let workflow = new.or(old)?.workflow();
    Some(StepChange {
        workflow: named.workflow.to_owned(),
        step: named.step.to_owned(),
        has_more: is_unsure
            || before.as_ref().is_some_and(|step| step.has_more)
            || after.as_ref().is_some_and(|step| step.has_more),
        before: before.map(|step| step.may_run_with).unwrap_or_default(),
        after: after.map(|step| step.may_run_with).unwrap_or_default(),
        reviewers_before,
        reviewers_after,
        by_path: followed.by_path,
        no_longer_sees: worth_naming(workflow, followed.lost_turns),
        now_sees: worth_naming(workflow, followed.gained_turns),
        no_longer_prompts,
    })
}

/// The names of these steps in board order, without the idle columns unless there are no others.
fn worth_naming(workflow: &Workflow, mut steps: Vec<usize>) -> Vec<String> {
    let has_work = |&step: &usize| workflow.steps()[step].has_work();
    if steps.iter().any(has_work) {
        steps.retain(has_work);
    }
    steps.sort_by_key(|&step| workflow.steps()[step].position());
    steps.into_iter().map(|step| workflow.steps()[step].name().to_owned()).collect()
}

/// Matches indices by their names; several with one name are matched in order. Those that are gone come last.
fn pairs(old: Vec<(usize, String)>, new: Vec<(usize, String)>) -> Vec<Pair> {
    let mut unmatched: HashMap<String, VecDeque<usize>> = HashMap::new();
    for (index, name) in old {
        unmatched.entry(name).or_default().push_back(index);
    }
    let mut pairs = Vec::with_capacity(new.len());
    for (index, name) in new {
        let old = unmatched.get_mut(&name).and_then(VecDeque::pop_front);
        pairs.push(Pair { old, new: Some(index) });
    }
    let mut gone: Vec<usize> = unmatched.into_values().flatten().collect();
    gone.sort_unstable();
    pairs.extend(gone.into_iter().map(|index| Pair { old: Some(index), new: None }));
    pairs
}
