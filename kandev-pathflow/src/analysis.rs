//! Whether each family may arrive changed at each step.

use std::sync::{Arc, OnceLock};

use kandev_acp_model::Catalogue;
use kandev_rules::{Rule, State, Workflow};
use serde::Serialize;

use crate::decisions::{self, FamilyRules};
use crate::graph::{MASK_BITS, Mask, StepGraph, Transfer, bits, has_bit};
use crate::runs::Workspace;
use crate::{Edge, EdgePolicy};

/// A step that a family may enter with changed settings, and that has no rule for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Carry<'a> {
    /// The step's index in its workflow.
    pub step: usize,
    /// The family's id.
    pub family: &'a str,
    /// The fewest edges that lead here: [`EdgePolicy::Configured`] for a warning, and a later one for a note.
    pub policy: EdgePolicy,
}

/// For each step, one bit for each of up to [`MASK_BITS`] families.
#[derive(Debug, Clone)]
struct Masks {
    /// The families that the step has a rule for.
    decided: Vec<Mask>,
    /// The families that may arrive changed, under [`EdgePolicy::Configured`].
    configured: Vec<Mask>,
    /// The same under [`EdgePolicy::Board`].
    board: Vec<Mask>,
    transfers: Vec<Transfer>,
    /// The same under [`EdgePolicy::Any`], worked out when first asked for.
    any: OnceLock<Vec<Mask>>,
}

/// The flow of changed settings through one workflow, for all steps and families.
///
/// Steps are indices into [`Workflow::steps`], and families are catalogue ids. Every `set` is a
/// source, reachable from the start step or not, since a task can be created in any step.
#[derive(Debug, Clone)]
pub struct Analysis<'a> {
    pub(crate) workflow: &'a Workflow,
    pub(crate) catalogue: &'a Catalogue,
    pub(crate) graph: StepGraph,
    pub(crate) families: Vec<FamilyRules<'a>>,
    masks: Vec<Masks>,
    /// The workflows that its cards can come from.
    pub(crate) workspace: Option<Arc<Workspace<'a>>>,
}

impl<'a> Analysis<'a> {
    /// Analyses a workflow, in time linear in its steps and edges for each family. A step whose
    /// rules are invalid counts as having none.
    pub fn new(workflow: &'a Workflow, catalogue: &'a Catalogue) -> Self {
        let graph = StepGraph::new(workflow);
        let families = decisions::by_family(workflow, catalogue);
        let masks =
            families.chunks(MASK_BITS).map(|families| Masks::new(&graph, families)).collect();
        Self { workflow, catalogue, graph, families, masks, workspace: None }
    }

    /// Analyses each of the workflows between which cards can be sent, as in one document or one Kandev workspace.
    /// [`Runs`](crate::Runs) then covers such cards too.
    pub fn of_each(
        workflows: &'a [Workflow],
        catalogue: &'a Catalogue,
    ) -> impl Iterator<Item = Self> {
        let workspace = Workspace::new(workflows, catalogue).map(Arc::new);
        workflows.iter().map(move |workflow| Self {
            workspace: workspace.clone(),
            ..Self::new(workflow, catalogue)
        })
    }

    /// As [`Self::of_each`], for only the analysed one of these workflows.
    #[must_use]
    pub fn among(self, workflows: &'a [Workflow]) -> Self {
        Self { workspace: Workspace::new(workflows, self.catalogue).map(Arc::new), ..self }
    }

    /// The workflow that was analysed.
    #[doc(hidden)]
    pub fn workflow(&self) -> &'a Workflow {
        self.workflow
    }

    /// The catalogue that resolved its agents' names.
    #[doc(hidden)]
    pub fn catalogue(&self) -> &'a Catalogue {
        self.catalogue
    }

    /// The steps by ascending position.
    #[doc(hidden)]
    pub fn board_order(&self) -> &[usize] {
        &self.graph.board_order
    }

    /// The families that rules name, in the order they first appear.
    #[doc(hidden)]
    pub fn families(&self) -> impl Iterator<Item = &'a str> {
        self.families.iter().map(|family| family.id)
    }

    /// Every edge but the drags.
    pub fn edges(&self) -> impl Iterator<Item = Edge> {
        self.graph.edges()
    }

    /// The rule that counts for a family in a step.
    #[doc(hidden)]
    pub fn rule(&self, step: usize, family: &str) -> Option<&'a Rule> {
        let decisions = &self.family(family)?.decisions;
        let found = decisions.binary_search_by_key(&step, |decision| decision.step).ok()?;
        Some(decisions[found].rule)
    }

    /// The state in which a family may enter a step, before that step's own rule.
    #[doc(hidden)]
    pub fn incoming(&self, step: usize, family: &str, policy: EdgePolicy) -> State {
        let Some(number) = self.families().position(|id| id == family) else {
            return State::Original;
        };
        let arriving = self.masks[number / MASK_BITS].arriving(&self.graph, policy);
        let is_changed = arriving.get(step).is_some_and(|&mask| has_bit(mask, number % MASK_BITS));
        if is_changed { State::Changed } else { State::Original }
    }

    /// Every carry along the board's edges, in board order. A step that pins a profile can't hold rules, so it has none.
    pub fn carries(&self) -> impl Iterator<Item = Carry<'a>> {
        self.graph.board_order.iter().flat_map(|&step| self.carries_into(step))
    }

    /// The carries into the given step.
    pub fn carries_into(&self, step: usize) -> impl Iterator<Item = Carry<'a>> {
        let can_hold_rules = self.workflow.steps().get(step).is_some_and(|step| !step.is_pinned());
        let masks = if can_hold_rules { &self.masks[..] } else { &[] };
        masks.iter().zip(self.families.chunks(MASK_BITS)).flat_map(move |(masks, families)| {
            bits(masks.board[step] & !masks.decided[step]).map(move |bit| Carry {
                step,
                family: families[bit].id,
                policy: if has_bit(masks.configured[step], bit) {
                    EdgePolicy::Configured
                } else {
                    EdgePolicy::Board
                },
            })
        })
    }

    /// The carries into a step that only a drag causes. Only a step that prompts has any.
    #[doc(hidden)]
    pub fn drag_carries_into(&self, step: usize) -> impl Iterator<Item = Carry<'a>> {
        let steps = self.workflow.steps();
        let can_have_carries =
            steps.get(step).is_some_and(|step| !step.is_pinned() && step.starts_prompt(true));
        let masks = if can_have_carries { &self.masks[..] } else { &[] };
        masks.iter().zip(self.families.chunks(MASK_BITS)).flat_map(move |(masks, families)| {
            let arriving = masks.arriving(&self.graph, EdgePolicy::Any)[step];
            bits(arriving & !masks.board[step] & !masks.decided[step]).map(move |bit| Carry {
                step,
                family: families[bit].id,
                policy: EdgePolicy::Any,
            })
        })
    }

    pub(crate) fn family(&self, id: &str) -> Option<&FamilyRules<'a>> {
        self.families.iter().find(|family| family.id == id)
    }
}

impl Masks {
    fn new(graph: &StepGraph, families: &[FamilyRules<'_>]) -> Self {
        let mut transfers = vec![Transfer::default(); graph.steps()];
        let mut decided = vec![0; graph.steps()];
        for (bit, family) in families.iter().enumerate() {
            for decision in &family.decisions {
                let operation = Some(decision.rule.operation());
                let changes = State::Original.after(operation) == State::Changed;
                let restores = State::Changed.after(operation) == State::Original;
                let transfer = &mut transfers[decision.step];
                transfer.starts |= Mask::from(changes) << bit;
                transfer.ends |= Mask::from(restores) << bit;
                decided[decision.step] |= 1 << bit;
            }
        }
        Self {
            decided,
            configured: graph.flood(EdgePolicy::Configured, &transfers),
            board: graph.flood(EdgePolicy::Board, &transfers),
            transfers,
            any: OnceLock::new(),
        }
    }

    fn arriving(&self, graph: &StepGraph, policy: EdgePolicy) -> &[Mask] {
        match policy {
            EdgePolicy::Configured => &self.configured,
            EdgePolicy::Board => &self.board,
            EdgePolicy::Any => self.any.get_or_init(|| graph.flood(policy, &self.transfers)),
        }
    }
}
