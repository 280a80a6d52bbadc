//! A workflow as a picture: its steps with their states, and the moves between them.

use std::collections::HashSet;

use kandev_pathflow::{Analysis, EdgeKind};
use kandev_rules::{Rule, Severity, State};
use serde::Serialize;

use crate::allowances::Allowances;
use crate::{Checker, Lint};

/// The steps and moves of one workflow, for one family or for all together.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct BoardGraph<'a> {
    /// The steps, in board order.
    pub steps: Vec<BoardStep<'a>>,
    /// The board's moves, one for each pair of steps and trigger.
    pub moves: Vec<BoardMove<'a>>,
}

/// A step of a [`BoardGraph`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct BoardStep<'a> {
    /// The step's index in the workflow.
    pub index: usize,
    /// The step's name.
    pub name: &'a str,
    /// The state after its own rule, counting moves by hand.
    pub state: State,
    /// The different operations of its rules.
    pub operations: Vec<&'static str>,
    /// Whether it pins a profile.
    pub is_pinned: bool,
    /// Whether it has a warning that changed settings carry into it.
    pub has_warning: bool,
}

/// An arrow of a [`BoardGraph`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct BoardMove<'a> {
    /// The index of the step that the task leaves.
    pub from: usize,
    /// The index of the step that it enters.
    pub to: usize,
    /// The trigger, or `pull` from a feeder; `None` for a move by hand.
    pub trigger: Option<&'a str>,
}

impl Checker<'_> {
    /// An analysed workflow as a picture.
    #[doc(hidden)]
    pub fn board<'a>(&self, analysis: &Analysis<'a>) -> BoardGraph<'a> {
        self.board_allowing(analysis, &mut Allowances::of_workflow(self, analysis.workflow()))
    }

    pub(crate) fn board_allowing<'a>(
        &self,
        analysis: &Analysis<'a>,
        allowances: &mut Allowances<'_>,
    ) -> BoardGraph<'a> {
        let workflow = analysis.workflow();
        let steps = workflow.steps();
        let family = self.assumptions.family.as_deref();
        let edges = self.assumptions.moves.into();
        let is_shown = |id: &&str| family.is_none_or(|family| family == *id);
        let families: Vec<&str> = analysis.families().filter(is_shown).collect();
        let step = |&index: &usize| {
            let mut state = State::Original;
            let mut operations = Vec::new();
            for family in &families {
                let operation = analysis.rule(index, family).map(Rule::operation);
                if let Some(operation) = operation
                    && !operations.contains(&operation.name())
                {
                    operations.push(operation.name());
                }
                if state == State::Original {
                    state = analysis.incoming(index, family, edges).after(operation);
                }
            }
            let has_warning = analysis.carries_into(index).any(|carry| {
                let lint = Lint::of_carry(carry.policy);
                is_shown(&carry.family)
                    && self.severity(lint) >= Some(Severity::Warning)
                    && !allowances.cover(lint, &workflow.step_path(index), Some(index))
            });
            BoardStep {
                index,
                name: steps[index].name(),
                state,
                operations,
                is_pinned: steps[index].is_pinned(),
                has_warning,
            }
        };
        let moves = analysis.edges().map(|edge| BoardMove {
            from: edge.from,
            to: edge.to,
            trigger: match edge.kind {
                EdgeKind::Move(number) => Some(steps[edge.from].moves()[number].trigger()),
                EdgeKind::Feeder => Some("pull"),
                _ => None,
            },
        });
        let mut seen = HashSet::new();
        BoardGraph {
            steps: analysis.board_order().iter().map(step).collect(),
            moves: moves.filter(|&edge| seen.insert(edge)).collect(),
        }
    }
}
