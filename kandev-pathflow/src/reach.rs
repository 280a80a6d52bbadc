//! Which values reach which steps. A compiler would call this reaching definitions.
//!
//! An *assignment* is one field of one `set`. It flows along the edges until a restore, or another `set` of its field,
//! ends it. Each assignment is a bit in a flood, so they are flooded in *batches* of one mask's worth. A step is *open*
//! while the caller wants to hear of more assignments that reach it.

use std::ops::Range;

use foldhash::HashMap;
use kandev_acp_model::Field;
use kandev_rules::Operation;
use serde::Serialize;

use crate::EdgePolicy;
use crate::decisions::FamilyRules;
use crate::graph::{MASK_BITS, Mask, StepGraph, Transfer, bits, has_bit};

/// A value that may be in effect when a task enters a step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CarriedValue<'a> {
    /// The model, or an option.
    pub field: Field,
    /// The value.
    pub value: &'a str,
    /// The step that sets it.
    pub source: usize,
}

impl<'a> CarriedValue<'a> {
    /// A value that the step with this index sets.
    #[doc(hidden)]
    pub fn new(field: Field, value: &'a str, source: usize) -> Self {
        Self { field, value, source }
    }
}

/// How many floods run before the assignments that can no longer matter are dropped again.
const BATCHES_A_ROUND: usize = 8;

/// A field that a `set` rule assigns.
#[derive(Clone, Copy)]
pub(crate) struct Assignment<'a> {
    /// `None` is the model.
    option: Option<&'a str>,
    pub(crate) step: usize,
    value: &'a str,
}

impl<'a> Assignment<'a> {
    pub(crate) fn arrival(self) -> CarriedValue<'a> {
        CarriedValue {
            field: self.option.map_or(Field::Model, Field::option),
            value: self.value,
            source: self.step,
        }
    }
}

/// Where an assignment is in [`Assignments::fields`].
#[derive(Clone, Copy)]
struct Place {
    field: usize,
    /// The assignment's index among the field's assignments.
    number: usize,
}

/// Assignments to flood with next.
struct Round {
    places: Vec<Place>,
    /// For each step, what stops a flood there: a restore, or that no step of interest lies beyond it.
    barriers: Vec<Transfer>,
    /// Where the next round begins, if there is one.
    next: Option<Place>,
}

/// A family's assignments, by field and then by step.
pub(crate) struct Assignments<'g, 'a> {
    graph: &'g StepGraph,
    policy: EdgePolicy,
    fields: Vec<Vec<Assignment<'a>>>,
    restores: Vec<Transfer>,
}

impl<'g, 'a> Assignments<'g, 'a> {
    pub(crate) fn new(graph: &'g StepGraph, family: &FamilyRules<'a>, policy: EdgePolicy) -> Self {
        let mut fields: HashMap<Option<&str>, Vec<Assignment<'a>>> = HashMap::default();
        let mut restores = vec![Transfer::default(); graph.steps()];
        for decision in &family.decisions {
            let step = decision.step;
            match decision.rule.operation() {
                Operation::Set(settings) => {
                    let values = settings.values();
                    let model = values.model.iter().map(|model| (None, model));
                    let options = values.config_options.iter();
                    for (option, value) in model.chain(options.map(|(id, to)| (Some(&**id), to))) {
                        let field = fields.entry(option).or_insert_with(|| Vec::with_capacity(1));
                        field.push(Assignment { option, step, value });
                    }
                }
                Operation::RestoreOriginal => restores[step].ends = Mask::MAX,
                Operation::Keep => {}
            }
        }
        let mut fields: Vec<_> = fields.into_values().collect();
        fields.sort_by_key(|field| field[0].option);
        Self { graph, policy, fields, restores }
    }

    /// Keeps only `most` of the fields that the same steps set. The others would name no further source.
    pub(crate) fn thinned(mut self, most: usize) -> Self {
        let mut seen: HashMap<Vec<usize>, usize> = HashMap::default();
        self.fields.retain(|field| {
            let count =
                seen.entry(field.iter().map(|assignment| assignment.step).collect()).or_default();
            *count += 1;
            *count <= most
        });
        self
    }

    /// Shows each of the `open` steps the assignments that may be in force there, in order, for as
    /// long as `wants_more` says so.
    pub(crate) fn flood<T>(
        &self,
        mut open: Vec<(usize, T)>,
        mut wants_more: impl FnMut(&mut T, Assignment<'a>) -> bool,
    ) {
        let mut next = Some(Place { field: 0, number: 0 });
        while let Some(from) = next
            && !open.is_empty()
        {
            let round = self.round(from, open.iter().map(|&(step, _)| step));
            next = round.next;
            for batch in round.places.chunks(MASK_BITS) {
                let transfers = self.transfers(batch, &round.barriers);
                let arriving = self.graph.flood(self.policy, &transfers);
                open.retain_mut(|(step, state)| {
                    bits(arriving[*step]).all(|bit| wants_more(state, self.get(batch[bit])))
                });
            }
        }
    }

    fn get(&self, place: Place) -> Assignment<'a> {
        self.fields[place.field][place.number]
    }

    /// The next assignments that may reach an open step.
    ///
    /// A few steps with few sources stay open to the end. Finding out first which fields can reach them spares
    /// thousands of floods forward.
    fn round(&self, from: Place, open: impl Iterator<Item = usize>) -> Round {
        let first = from.field;
        let end = self.fields.len().min(first + MASK_BITS);
        let has_more_fields = end < self.fields.len();
        let places = (first..end)
            .flat_map(|field| {
                (0..self.fields[field].len()).map(move |number| Place { field, number })
            })
            .skip(from.number);
        let mut barriers = self.restores.clone();
        let is_small = !has_more_fields && places.clone().nth(2 * MASK_BITS).is_none();
        let wanted =
            if is_small { None } else { Some(self.wanted_fields(first..end, open, &mut barriers)) };
        let mut places = places.filter(|&place| match &wanted {
            Some(wanted) => has_bit(wanted[self.get(place).step], place.field - first),
            None => true,
        });
        let taken = places.by_ref().take(BATCHES_A_ROUND * MASK_BITS).collect();
        let next = match places.next() {
            None if has_more_fields => Some(Place { field: end, number: 0 }),
            next => next,
        };
        Round { places: taken, barriers, next }
    }

    /// For each step, which of these fields would reach an open step from there, as one bit for each field.
    /// A step that isn't open, and from which none would, is added to `barriers`.
    fn wanted_fields(
        &self,
        fields: Range<usize>,
        open: impl Iterator<Item = usize>,
        barriers: &mut [Transfer],
    ) -> Vec<Mask> {
        let mut transfers = self.restores.clone();
        for (bit, field) in fields.enumerate() {
            self.end_at_setters(&mut transfers, field, 1 << bit);
        }
        for step in open {
            transfers[step].starts = Mask::MAX;
        }
        let wanted = self.graph.flood_back(self.policy, &transfers);
        for (step, barrier) in barriers.iter_mut().enumerate() {
            if wanted[step] == 0 && transfers[step].starts == 0 {
                barrier.ends = Mask::MAX;
            }
        }
        wanted
    }

    /// What each step does to a batch, in which each assignment is one bit.
    fn transfers(&self, batch: &[Place], barriers: &[Transfer]) -> Vec<Transfer> {
        let mut transfers = barriers.to_vec();
        let mut bit = 0;
        for places in batch.chunk_by(|a, b| a.field == b.field) {
            let mut field_bits: Mask = 0;
            for &place in places {
                transfers[self.get(place).step].starts |= 1 << bit;
                field_bits |= 1 << bit;
                bit += 1;
            }
            self.end_at_setters(&mut transfers, places[0].field, field_bits);
        }
        transfers
    }

    /// Ends these facts in each step that sets the field.
    fn end_at_setters(&self, transfers: &mut [Transfer], field: usize, facts: Mask) {
        for assignment in &self.fields[field] {
            transfers[assignment.step].ends |= facts;
        }
    }
}
