//! Shortest paths from a `set` to the steps that its values reach.

use std::collections::VecDeque;

use kandev_rules::Operation;

use crate::EdgePolicy;
use crate::decisions::{Decision, FamilyRules};
use crate::graph::StepGraph;

/// How the nearest `set` reaches a step.
#[derive(Clone, Copy)]
pub(crate) struct Witness<'a> {
    pub(crate) source: Decision<'a>,
    pub(crate) moves: usize,
    /// The step before, on the way from the source.
    previous: usize,
}

/// For each step, its witness; `None` if no `set` reaches the step.
pub(crate) struct Witnesses<'a>(Vec<Option<Witness<'a>>>);

impl<'a> Witnesses<'a> {
    /// Runs a single search from all sources at once. A path through a second `set` is never the shortest, so
    /// all of the source's values arrive along it.
    pub(crate) fn new(graph: &StepGraph, family: &FamilyRules<'a>, policy: EdgePolicy) -> Self {
        let mut passes_on = vec![true; graph.steps()];
        let mut queue = VecDeque::new();
        for &decision in &family.decisions {
            passes_on[decision.step] = *decision.rule.operation() == Operation::Keep;
            if decision.rule.operation().values().is_some() {
                queue.push_back(Witness { source: decision, moves: 1, previous: decision.step });
            }
        }
        let mut witnesses = vec![None; graph.steps()];
        let mut unreached = graph.board_order.clone();
        let mut ahead = Vec::new();
        while let Some(witness) = queue.pop_front() {
            if policy == EdgePolicy::Any {
                // A drag leads to every other step.
                ahead.extend(unreached.extract_if(.., |step| *step != witness.previous));
            } else {
                ahead.extend(graph.successors(witness.previous, policy));
            }
            for next in ahead.drain(..) {
                if witnesses[next].is_none() {
                    witnesses[next] = Some(witness);
                    if passes_on[next] {
                        queue.push_back(Witness {
                            moves: witness.moves + 1,
                            previous: next,
                            ..witness
                        });
                    }
                }
            }
        }
        Self(witnesses)
    }

    pub(crate) fn get(&self, step: usize) -> Option<Witness<'a>> {
        *self.0.get(step)?
    }

    /// The steps from the source to `step`, both included.
    pub(crate) fn path(&self, step: usize) -> Vec<usize> {
        let moves = self.get(step).map_or(0, |witness| witness.moves);
        let backwards = std::iter::successors(Some(step), |&step| Some(self.get(step)?.previous));
        let mut path: Vec<usize> = backwards.take(moves + 1).collect();
        path.reverse();
        path
    }
}
