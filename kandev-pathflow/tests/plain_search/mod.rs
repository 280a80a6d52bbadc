//! The slow and obvious analysis: a backward search for each step, family and field.

use std::collections::{BTreeSet, VecDeque};

use kandev_acp_model::{Catalogue, Field};
use kandev_rules::{Operation, Selection, Step, StepRef, Target};

pub struct PlainSearch<'a> {
    steps: &'a [Step],
    catalogue: &'a Catalogue,
    pub predecessors: Vec<Vec<usize>>,
}

impl<'a> PlainSearch<'a> {
    pub fn new(steps: &'a [Step], catalogue: &'a Catalogue, by_hand: bool) -> Self {
        let all = || 0..steps.len();
        let position = |at: usize| steps[at].position();
        let follow = |from: usize, target: Target<'_>| match target {
            Target::Next => {
                all().filter(|&to| position(to) > position(from)).min_by_key(|&to| position(to))
            }
            Target::Previous => {
                all().filter(|&to| position(to) < position(from)).min_by_key(|&to| -position(to))
            }
            Target::Step(StepRef::Id(id)) => all().find(|&to| steps[to].id() == Some(id)),
            Target::Step(StepRef::Position(wanted)) => all().find(|&to| position(to) == wanted),
            _ => None,
        };
        let mut edges = Vec::new();
        for (at, step) in steps.iter().enumerate() {
            edges.extend(
                step.moves().iter().filter_map(|action| Some((at, follow(at, action.target())?))),
            );
            edges.extend(
                step.feeder().and_then(|feeder| Some((follow(at, Target::Step(feeder))?, at))),
            );
        }
        edges.extend(
            all().filter(|_| by_hand).filter_map(|at| Some((at, follow(at, Target::Next)?))),
        );
        let mut predecessors = vec![Vec::new(); steps.len()];
        for (from, to) in edges.into_iter().filter(|(from, to)| from != to) {
            predecessors[to].push(from);
        }
        Self { steps, catalogue, predecessors }
    }

    pub fn operation(&self, step: usize, family: &'a str) -> Option<&'a Operation> {
        match self.steps[step].rules()?.select(self.catalogue, family) {
            Selection::Rule(rule) => Some(rule.operation()),
            _ => None,
        }
    }

    /// Each step whose value for `field` may arrive, with the fewest moves that it takes.
    pub fn sources(&self, step: usize, family: &'a str, field: &Field) -> Vec<(usize, usize)> {
        let (mut seen, mut found) = (BTreeSet::new(), Vec::new());
        let mut queue = VecDeque::from([(step, 1)]);
        while let Some((at, moves)) = queue.pop_front() {
            for &before in self.predecessors[at].iter().filter(|&&before| seen.insert(before)) {
                match self.operation(before, family) {
                    Some(Operation::RestoreOriginal) => {}
                    Some(Operation::Set(settings)) if settings.values().get(field).is_some() => {
                        found.push((before, moves))
                    }
                    _ => queue.push_back((before, moves + 1)),
                }
            }
        }
        found
    }
}
