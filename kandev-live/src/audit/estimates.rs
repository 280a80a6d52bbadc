//! What cheap steps have saved, and what changes of model have cost.

use std::collections::BTreeMap;
use std::time::SystemTime;

use kandev_session::{Cost, Tokens};

use super::auditor::Booking;
use super::{Audit, Savings, Switching, SwitchingOnModel, Tally};
use crate::database::task_log::Rates;

/// A turn after a change of model counts as dearer once it takes over this many times what the others do.
const NOTABLE_RATIO: f64 = 1.2;

const METHOD: &str = "each turn's cost, scaled by the rates of the model that its task started on against those of its own, \
    for the same tokens; the rates are the latest in Kandev's usage rows";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Model {
    family: Option<String>,
    id: String,
}

/// A model's rates, and the time of the turn that showed them.
#[derive(Clone, Copy)]
struct DatedRates {
    at: Option<SystemTime>,
    rates: Rates,
}

/// The turns on a single model. A session's first turn is in neither sum, since it fills the cache too.
#[derive(Clone, Default)]
struct ModelTurns {
    after_change: Tally,
    others: Tally,
}

#[derive(Clone, Default)]
pub(super) struct Estimates {
    latest_rates: BTreeMap<Model, DatedRates>,
    /// The turns that the board meant to run on another model than their task started on, by those two models.
    off_original_model: BTreeMap<(Model, String), Tally>,
    by_model: BTreeMap<String, ModelTurns>,
    all_models: Switching,
}

impl Estimates {
    /// Any turn shows its model's rates, also one before the period.
    pub(super) fn note_rates(&mut self, Booking { turn, at, .. }: &Booking<'_>) {
        let (Some(rates), Some(model)) = (turn.rates, &turn.model) else { return };
        let model = Model { family: turn.family.clone(), id: model.clone() };
        let shown = DatedRates { at: *at, rates };
        let latest = self.latest_rates.entry(model).or_insert(shown);
        if latest.at < shown.at {
            *latest = shown;
        }
    }

    /// Counts a turn towards the savings. Call it for a turn that was no surprise, on its task's first agent.
    pub(super) fn add_intended(&mut self, booking: &Booking<'_>, original_model: &str) {
        let turn = booking.turn;
        if let Some(model) = &turn.model
            && model != original_model
            && turn.cost.is_some()
            && turn.tokens.is_some()
        {
            let model = Model { family: turn.family.clone(), id: model.clone() };
            self.off_original_model
                .entry((model, original_model.to_owned()))
                .or_default()
                .add(booking);
        }
    }

    /// `last_model` is the model of the session's previous turn.
    pub(super) fn add_switching(&mut self, booking: &Booking<'_>, last_model: Option<&str>) {
        let (Some(model), Some(last_model)) = (&booking.turn.model, last_model) else {
            self.all_models.others.add(booking);
            return;
        };
        // Looking first spares a copy of the name for each turn.
        let turns = match self.by_model.get_mut(model) {
            Some(turns) => turns,
            None => self.by_model.entry(model.clone()).or_default(),
        };
        if model == last_model {
            turns.others.add(booking);
            self.all_models.others.add(booking);
        } else {
            turns.after_change.add(booking);
            self.all_models.after_change.add(booking);
        }
    }

    pub(super) fn finish(self, audit: &mut Audit) {
        audit.savings = self.savings();
        audit.switching = self.all_models;
        for (model, ModelTurns { after_change, others }) in self.by_model {
            let writes_more = is_notably_more(
                after_change.cache_writes_per_turn(),
                others.cache_writes_per_turn(),
            );
            let costs_more = is_notably_more(after_change.cost_per_turn(), others.cost_per_turn());
            if writes_more || costs_more {
                audit.switching.dearer_on.push(SwitchingOnModel { model, after_change, others });
            }
        }
    }

    /// Only the ratio of two models' rates counts, so their unit doesn't matter.
    fn savings(&self) -> Option<Savings> {
        let mut amount = 0.0;
        let mut turns = 0;
        let mut turns_without_rates = 0;
        for ((model, original_id), tally) in &self.off_original_model {
            let original = Model { family: model.family.clone(), id: original_id.clone() };
            let (Some(paid), Some(avoided)) =
                (self.price_on(model, tally), self.price_on(&original, tally))
            else {
                turns_without_rates += tally.turns;
                continue;
            };
            if avoided > paid
                && let Some(cost) = &tally.cost
            {
                amount += cost.amount() * (avoided / paid - 1.0);
                turns += tally.turns;
            }
        }
        if turns == 0 {
            return None;
        }
        // Only Kandev's rows have rates, and their costs are in dollars.
        let saved = Cost::new((amount * 1e4).round() / 1e4, "USD")?;
        Some(Savings { saved, turns, turns_without_rates, method: METHOD })
    }

    /// The price of a tally's tokens at a model's latest rates; `None` if it is unknown or zero.
    fn price_on(&self, model: &Model, tally: &Tally) -> Option<f64> {
        let price = price(tally.tokens?, self.latest_rates.get(model)?.rates);
        if price > 0.0 { Some(price) } else { None }
    }
}

fn is_notably_more(after_change: Option<f64>, others: Option<f64>) -> bool {
    let (Some(after_change), Some(others)) = (after_change, others) else { return false };
    after_change > NOTABLE_RATIO * others
}

fn price(tokens: Tokens, [input, output, cache_read, cache_write]: Rates) -> f64 {
    input * tokens.input as f64
        + output * (tokens.output as f64 + tokens.thought as f64)
        + cache_read * tokens.cache_read as f64
        + cache_write * tokens.cache_write as f64
}
