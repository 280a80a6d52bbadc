//! Which values reach which steps: reaching definitions, a mask's worth at a time.

use std::ops::ControlFlow;

use foldhash::HashMap;
use kandev_acp_model::Field;
use kandev_rules::Operation;

use crate::decisions::FamilyRules;
use crate::graph::{MASK_BITS, Mask, StepGraph, Transfer};
use crate::{Arrival, Policy};

/// One field of one `set`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Assignment<'a> {
    /// `None` is the model.
    option: Option<&'a str>,
    pub(crate) step: usize,
    value: &'a str,
}

impl<'a> Assignment<'a> {
    pub(crate) fn arrival(self) -> Arrival<'a> {
        Arrival {
            field: self.option.map_or(Field::Model, Field::option),
            value: self.value,
            source: self.step,
        }
    }
}

/// A family's assignments, by field and then by step.
pub(crate) struct Assignments<'a> {
    sorted: Vec<Assignment<'a>>,
    restores: Vec<Transfer>,
}

impl<'a> Assignments<'a> {
    pub(crate) fn new(graph: &StepGraph, family: &FamilyRules<'a>) -> Self {
        let mut sorted = Vec::new();
        let mut restores = vec![Transfer::default(); graph.steps()];
        for decision in &family.decisions {
            match decision.rule.operation() {
                Operation::Set(settings) => {
                    let model = settings.values().model.iter().map(|model| (None, model));
                    let options = settings
                        .values()
                        .config_options
                        .iter()
                        .map(|(id, value)| (Some(&**id), value));
                    let step = decision.step;
                    sorted.extend(model.chain(options).map(|(option, value)| Assignment {
                        option,
                        step,
                        value,
                    }));
                }
                Operation::RestoreOriginal => restores[decision.step].ends = Mask::MAX,
                Operation::Keep => {}
            }
        }
        sorted.sort_unstable();
        Self { sorted, restores }
    }

    /// Fields that the very same steps set travel together, so beyond the first `most` of them they
    /// reveal no new source. This drops the rest.
    pub(crate) fn thin(&mut self, most: usize) {
        let mut seen: HashMap<Vec<usize>, usize> = HashMap::default();
        let fields = self.sorted.chunk_by(|a, b| a.option == b.option).filter(|field| {
            let count =
                seen.entry(field.iter().map(|assignment| assignment.step).collect()).or_default();
            *count += 1;
            *count <= most
        });
        self.sorted = fields.flatten().copied().collect();
    }

    /// Calls `visit` with each batch of assignments and, for each step, which of them may arrive and
    /// which its rule ends.
    pub(crate) fn flood(
        &self,
        graph: &StepGraph,
        policy: Policy,
        mut visit: impl FnMut(&[Assignment<'a>], &[Mask], &[Transfer]) -> ControlFlow<()>,
    ) {
        for batch in self.sorted.chunks(MASK_BITS) {
            let mut transfers = self.restores.clone();
            let mut bit = 0;
            for field in batch.chunk_by(|a, b| a.option == b.option) {
                let mut field_bits: Mask = 0;
                for assignment in field {
                    transfers[assignment.step].starts |= 1 << bit;
                    field_bits |= 1 << bit;
                    bit += 1;
                }
                let option = field[0].option;
                let first = self.sorted.partition_point(|other| other.option < option);
                let end = self.sorted.partition_point(|other| other.option <= option);
                for replacement in &self.sorted[first..end] {
                    transfers[replacement.step].ends |= field_bits;
                }
            }
            if visit(batch, &graph.flood(policy, &transfers), &transfers).is_break() {
                return;
            }
        }
    }
}
