//! The steps of a document's workflows, as places that a card can come from.
//!
//! A card that is sent from another workflow brings its sessions and their settings along, so the search tries the other
//! workflows' steps too. Most of those steps do the same to a task as some other step, and [`Workspace`] leaves such
//! repeats out.
//!
//! A *skipping move* is one that doesn't run its target's `on_enter`. A drag can stand in for every other move.

use foldhash::HashMap;
use kandev_acp_model::{Catalogue, Configuration};
use kandev_rules::{Demand, Earlier, Operation, Via, Workflow};

use crate::decisions::{self, FamilyRules};

/// A step, with what the search needs to know of its place in its workflow.
#[derive(Debug, Clone)]
pub(super) struct PlacedStep<'a> {
    pub(super) workflow: &'a Workflow,
    pub(super) index: usize,
    pub(super) demand: Demand,
    /// Whether another step's `session_target` names it.
    pub(super) is_targeted: bool,
    /// The step's moves that skip `on_enter`, each with the index of the step it leads to. A drag does what the others
    /// do.
    pub(super) skipping_moves: Vec<(usize, Via)>,
    /// By family id: the values of a `set`, or none for a restore.
    pub(super) rules: Vec<(&'a str, Option<&'a Configuration>)>,
}

/// A workflow's steps, in the order written.
pub(super) fn placed_steps<'a>(
    workflow: &'a Workflow,
    families: &[FamilyRules<'a>],
) -> Vec<PlacedStep<'a>> {
    let place = |(index, demand)| PlacedStep {
        workflow,
        index,
        demand,
        is_targeted: false,
        skipping_moves: Vec::new(),
        rules: Vec::new(),
    };
    let mut steps = Vec::from_iter(workflow.demands().enumerate().map(place));
    let positions = workflow.index();
    for index in 0..steps.len() {
        for action in workflow.steps()[index].moves() {
            if let Some(to) = positions.follow(index, action.target())
                && to != index
                && !action.via().runs_on_enter()
            {
                steps[index].skipping_moves.push((to, action.via()));
            }
        }
        if let Some(Earlier::Step(source)) = steps[index].demand.target {
            steps[source].is_targeted = true;
        }
    }
    for family in families {
        for decision in &family.decisions {
            let operation = decision.rule.operation();
            if *operation != Operation::Keep {
                steps[decision.step].rules.push((family.id, operation.values()));
            }
        }
    }
    steps
}

/// Workflows between which cards can be sent.
#[derive(Debug)]
pub(crate) struct Workspace<'a>(Vec<PlacedStep<'a>>);

impl<'a> Workspace<'a> {
    /// The steps of the workflows other than this one. Of steps that do the same to a task, most are left out.
    pub(super) fn steps_outside(
        &self,
        workflow: &Workflow,
    ) -> impl Iterator<Item = &PlacedStep<'a>> {
        self.0.iter().filter(move |step| !std::ptr::eq(step.workflow, workflow))
    }

    /// `None` for a lone workflow.
    ///
    /// Of steps that do the same to a task, one is kept from each of two workflows. Whichever workflow is analysed,
    /// one of the two is then outside it.
    pub(crate) fn new(workflows: &'a [Workflow], catalogue: &'a Catalogue) -> Option<Self> {
        if workflows.len() < 2 {
            return None;
        }
        let mut kept = Vec::new();
        // For each thing that a step can do to a task, the workflows from which such a step is kept.
        let mut owners_by_effect = HashMap::<_, Vec<usize>>::default();
        for (owner, workflow) in workflows.iter().enumerate() {
            let steps = placed_steps(workflow, &decisions::by_family(workflow, catalogue));
            let mut has_skipping_move = vec![false; steps.len()];
            for placed in &steps {
                for &(to, _) in &placed.skipping_moves {
                    has_skipping_move[placed.index] = true;
                    has_skipping_move[to] = true;
                }
            }
            for placed in steps {
                let step = &workflow.steps()[placed.index];
                let effect = (
                    (workflow.default_profile(), placed.demand.clone(), placed.rules.clone()),
                    (step.session_mode(), step.resets_context(), step.completes_session()),
                    (step.starts_prompt(false), step.starts_prompt(true)),
                );
                let owners = owners_by_effect.entry(effect).or_default();
                let is_linked =
                    placed.is_targeted || matches!(placed.demand.target, Some(Earlier::Step(_)));
                if is_linked || has_skipping_move[placed.index] {
                    kept.push(placed);
                } else if owners.len() < 2 && !owners.contains(&owner) {
                    owners.push(owner);
                    kept.push(placed);
                }
            }
        }
        Some(Self(kept))
    }
}
