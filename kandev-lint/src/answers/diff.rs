//! Which steps run with something else in a new version of a document.

use std::collections::{HashMap, HashSet, VecDeque};

use kandev_acp_model::Catalogue;
use kandev_pathflow::{Analysis, Assumptions};
use kandev_rules::{Descriptor, Profile, Step, Workflow};
use serde::Serialize;

use crate::{Checker, MayRunWith, Overview};

const MOST_RUNS: usize = 64;

/// A step whose agent, model, options or mode may differ.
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
    /// Whether either list is incomplete, or lacks options. Such a step is listed even if nothing shown differs.
    pub has_more: bool,
    /// The profiles of its `run_code_review` actions as they were, if they differ from those now.
    pub reviewers_before: Vec<Descriptor>,
    /// The same as they are. A stored profile that nobody has described is named by its id.
    pub reviewers_after: Vec<Descriptor>,
}

/// [`Checker::diff`] with a checker that knows only these two.
#[deprecated(note = "use `Checker::diff`")]
pub fn diff(
    old: &[Workflow],
    new: &[Workflow],
    catalogue: &Catalogue,
    assumptions: &Assumptions,
) -> Vec<StepChange> {
    Checker::assuming(catalogue, assumptions).diff(old, new)
}

impl Checker<'_> {
    /// The steps that differ, in the new board order and then those that are gone.
    ///
    /// Workflows are matched by name, unless each side has one. Steps are matched by name too. Which
    /// session a step runs in, and which step decided its settings, are no difference.
    pub fn diff(&self, old: &[Workflow], new: &[Workflow]) -> Vec<StepChange> {
        let is_single = old.len() == 1 && new.len() == 1;
        let names = |workflows: &[Workflow]| -> Vec<(usize, String)> {
            workflows
                .iter()
                .map(|own| if is_single { "" } else { own.name() }.to_owned())
                .enumerate()
                .collect()
        };
        let mut changes = Vec::new();
        for [before, after] in pairs(names(old), names(new)) {
            let workflows = [before.map(|index| &old[index]), after.map(|index| &new[index])];
            let analyses = workflows.map(|workflow| Some(Analysis::new(workflow?, self.catalogue)));
            let overviews =
                analyses.each_ref().map(|analysis| Some(self.overview(analysis.as_ref()?)));
            let [before, after] = analyses.each_ref().map(|analysis| {
                let named = |analysis: &Analysis<'_>| {
                    let name = |&step: &usize| {
                        (step, Step::name(&analysis.workflow().steps()[step]).to_owned())
                    };
                    analysis.board_order().iter().map(name).collect()
                };
                analysis.as_ref().map(named).unwrap_or_default()
            });
            let steps = workflows.map(|workflow| serde_json::json!(workflow.map(Workflow::steps)));
            if steps[0] == steps[1]
                && workflows[0].map(Workflow::default_profile)
                    == workflows[1].map(Workflow::default_profile)
            {
                continue;
            }
            changes.extend(pairs(before, after).into_iter().filter_map(|steps| {
                change([0, 1].map(|side| overviews[side].as_ref().zip(steps[side])))
            }));
        }
        changes
    }
}

fn change(sides: [Option<(&Overview<'_>, usize)>; 2]) -> Option<StepChange> {
    let runs =
        sides.map(|side| side.map(|(overview, step)| overview.runs.at(step)).unwrap_or_default());
    let setups = runs.each_ref().map(|runs| {
        runs.iter().map(|run| (run.setup, run.quirk.is_some())).collect::<HashSet<_>>()
    });
    let is_complete = sides.iter().flatten().all(|(overview, _)| overview.runs.is_complete())
        && setups.iter().flatten().all(|(setup, _)| setup.config_options.is_some());
    let reviewers = sides.map(|side| side.map(reviewers).unwrap_or_default());
    let [reviewers_before, reviewers_after] =
        if reviewers[0] == reviewers[1] { Default::default() } else { reviewers };
    if is_complete && setups[0] == setups[1] && reviewers_before == reviewers_after {
        return None;
    }
    let [before, after] = [0, 1].map(|side| {
        sides[side].map(|(overview, step)| overview.step(step, &runs[side], MOST_RUNS, false))
    });
    let named = after.as_ref().or(before.as_ref())?;
    Some(StepChange {
        workflow: named.workflow.to_owned(),
        step: named.step.to_owned(),
        has_more: !is_complete || before.iter().chain(&after).any(|step| step.has_more),
        before: before.map(|step| step.may_run_with).unwrap_or_default(),
        after: after.map(|step| step.may_run_with).unwrap_or_default(),
        reviewers_before,
        reviewers_after,
    })
}

fn reviewers((overview, step): (&Overview<'_>, usize)) -> Vec<Descriptor> {
    let (analysis, known) = (overview.runs.analysis(), &overview.runs.assumptions().profiles);
    let described = |(_, profile)| match profile {
        Profile::Descriptor(descriptor) => descriptor,
        Profile::Id(id) => known.get(&id).cloned().unwrap_or_else(|| Descriptor::new(id)),
    };
    analysis.workflow().reviewers(step).into_iter().map(described).collect()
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
    gone.sort_by_cached_key(|&index| index);
    pairs.extend(gone.into_iter().map(|index| [Some(index), None]));
    pairs
}
