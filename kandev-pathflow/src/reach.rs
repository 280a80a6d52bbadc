//! Which values reach which steps: reaching definitions, a mask's worth at a time.

use foldhash::HashMap;
use kandev_acp_model::Field;
use kandev_rules::Operation;

use crate::analysis::bits;
use crate::decisions::FamilyRules;
use crate::graph::{MASK_BITS, Mask, StepGraph, Transfer};
use crate::{Arrival, Policy};

/// How many floods follow one search for the assignments that are still worth a flood.
const BATCHES_A_ROUND: usize = 8;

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

/// What one flood brings to one step.
pub(crate) struct Reached<'b, 'a> {
    batch: &'b [Assignment<'a>],
    arriving: Mask,
    ends: Mask,
}

impl<'a> Reached<'_, 'a> {
    pub(crate) fn arriving(&self) -> impl Iterator<Item = Assignment<'a>> {
        bits(self.arriving).map(|bit| self.batch[bit])
    }

    /// Those that the step's own rule leaves in force.
    pub(crate) fn surviving(&self) -> impl Iterator<Item = Assignment<'a>> {
        bits(self.arriving & !self.ends).map(|bit| self.batch[bit])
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
        let fields = by_field(&self.sorted).filter(|field| {
            let count =
                seen.entry(field.iter().map(|assignment| assignment.step).collect()).or_default();
            *count += 1;
            *count <= most
        });
        self.sorted = fields.flatten().copied().collect();
    }

    /// Shows each of the `open` steps what may arrive there, in order and a batch at a time, for as
    /// long as `wants_more` says so.
    pub(crate) fn flood<T>(
        &self,
        graph: &StepGraph,
        policy: Policy,
        mut open: Vec<(usize, T)>,
        mut wants_more: impl FnMut(&mut T, Reached<'_, 'a>) -> bool,
    ) {
        let mut rest = &self.sorted[..];
        while !rest.is_empty() && !open.is_empty() {
            let steps = open.iter().map(|&(step, _)| step);
            for batch in self.take_round(&mut rest, graph, policy, steps).chunks(MASK_BITS) {
                let transfers = self.transfers(batch);
                let arriving = graph.flood(policy, &transfers);
                open.retain_mut(|(step, state)| {
                    let (arriving, ends) = (arriving[*step], transfers[*step].ends);
                    arriving == 0 || wants_more(state, Reached { batch, arriving, ends })
                });
            }
        }
    }

    /// Takes the next assignments that reach an open step. A few steps with few sources stay open to
    /// the end, and one flood back from them, with a bit for each field, spares thousands forward.
    fn take_round(
        &self,
        rest: &mut &[Assignment<'a>],
        graph: &StepGraph,
        policy: Policy,
        open: impl Iterator<Item = usize>,
    ) -> Vec<Assignment<'a>> {
        let fields: Vec<_> = by_field(rest).take(MASK_BITS).collect();
        let count: usize = fields.iter().map(|field| field.len()).sum();
        if count <= 2 * MASK_BITS {
            let (round, later) = rest.split_at(rest.len().min(2 * MASK_BITS));
            *rest = later;
            return round.to_vec();
        }
        let mut transfers = self.restores.clone();
        open.for_each(|step| transfers[step].starts = Mask::MAX);
        for (bit, field) in fields.iter().enumerate() {
            self.setters(field[0].option).for_each(|step| transfers[step].ends |= 1 << bit);
        }
        let wanted = graph.flood_back(policy, &transfers);
        let mut passed = 0;
        let round = (fields.iter().enumerate())
            .flat_map(|(bit, field)| field.iter().map(move |&assignment| (bit, assignment)))
            .inspect(|_| passed += 1)
            .filter(|&(bit, assignment)| wanted[assignment.step] >> bit & 1 == 1)
            .map(|(_, assignment)| assignment)
            .take(BATCHES_A_ROUND * MASK_BITS)
            .collect();
        *rest = &rest[passed..];
        round
    }

    fn transfers(&self, batch: &[Assignment<'a>]) -> Vec<Transfer> {
        let mut transfers = self.restores.clone();
        let mut bit = 0;
        for field in by_field(batch) {
            let mut field_bits: Mask = 0;
            for assignment in field {
                transfers[assignment.step].starts |= 1 << bit;
                field_bits |= 1 << bit;
                bit += 1;
            }
            self.setters(field[0].option).for_each(|step| transfers[step].ends |= field_bits);
        }
        transfers
    }

    /// The steps that set a field.
    fn setters(&self, option: Option<&str>) -> impl Iterator<Item = usize> {
        let first = self.sorted.partition_point(|other| other.option < option);
        let end = self.sorted.partition_point(|other| other.option <= option);
        self.sorted[first..end].iter().map(|assignment| assignment.step)
    }
}

fn by_field<'b, 'a>(sorted: &'b [Assignment<'a>]) -> impl Iterator<Item = &'b [Assignment<'a>]> {
    sorted.chunk_by(|a, b| a.option == b.option)
}
