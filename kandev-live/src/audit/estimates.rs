//! What cheap steps have saved, and what changes of model have cost.

use std::collections::BTreeMap;
use std::time::SystemTime;

use kandev_session::{Cost, Tokens};

use super::auditor::Booking;
use super::{Audit, Savings, Switching, SwitchingOnModel, Tally};
use crate::database::task_log::Rates;

/// A turn after a change of model counts as dearer once it takes this much of what the others do.
const NOTABLE_RATIO: f64 = 1.2;

const METHOD: &str = "each turn's cost, scaled by the rates of the model that its task started on against those of its own, \
    for the same tokens; the rates are the latest in Kandev's usage rows";

/// A family's id, and one of its models.
type Model = (Option<String>, String);

#[derive(Clone, Default)]
pub(super) struct Estimates {
    /// The latest, with their time.
    rates: BTreeMap<Model, (Option<SystemTime>, Rates)>,
    /// By their model and the one that their task started on, the turns that the board meant to differ from that.
    elsewhere: BTreeMap<(Model, String), Tally>,
    /// The turns after a change of model, and the others. A session's first turn is neither, since it fills the cache too.
    by_model: BTreeMap<String, [Tally; 2]>,
    all_models: Switching,
}

impl Estimates {
    /// Any turn shows its model's rates, also one before the period.
    pub(super) fn note_rates(&mut self, Booking { turn, at, .. }: &Booking<'_>) {
        if let (Some(rates), Some(model)) = (turn.rates, &turn.model) {
            let latest =
                self.rates.entry((turn.family.clone(), model.clone())).or_insert((*at, rates));
            if latest.0 < *at {
                *latest = (*at, rates);
            }
        }
    }

    /// For a turn that was no surprise, and is of the agent that its task started with.
    pub(super) fn add_intended(&mut self, booking: &Booking<'_>, original_model: &str) {
        let turn = booking.turn;
        if let Some(model) = turn.model.as_ref().filter(|model| *model != original_model)
            && turn.cost.is_some()
            && turn.tokens.is_some()
        {
            let key = ((turn.family.clone(), model.clone()), original_model.to_owned());
            self.elsewhere.entry(key).or_default().add(booking);
        }
    }

    /// `last_model` is that of the session's turn before.
    pub(super) fn add_switching(&mut self, booking: &Booking<'_>, last_model: Option<&str>) {
        let (Some(model), Some(last_model)) = (&booking.turn.model, last_model) else {
            return self.all_models.others.add(booking);
        };
        let [after_change, others] = match self.by_model.get_mut(model) {
            Some(tallies) => tallies,
            None => self.by_model.entry(model.clone()).or_default(),
        };
        let tallies = match model == last_model {
            true => [others, &mut self.all_models.others],
            false => [after_change, &mut self.all_models.after_change],
        };
        tallies.into_iter().for_each(|tally| tally.add(booking));
    }

    pub(super) fn finish(self, audit: &mut Audit) {
        audit.savings = self.savings();
        audit.switching = self.all_models;
        for (model, [after_change, others]) in self.by_model {
            let is_dearer = |mean: fn(&Tally) -> Option<f64>| {
                mean(&after_change)
                    .zip(mean(&others))
                    .is_some_and(|(after, other)| after > NOTABLE_RATIO * other)
            };
            if is_dearer(Tally::cache_writes_per_turn) || is_dearer(Tally::cost_per_turn) {
                audit.switching.dearer_on.push(SwitchingOnModel { model, after_change, others });
            }
        }
    }

    /// Only the ratio of two models' rates counts, so their unit doesn't matter.
    fn savings(&self) -> Option<Savings> {
        let (mut amount, mut turns, mut turns_without_rates) = (0.0, 0, 0);
        for ((model, original), tally) in &self.elsewhere {
            let price_on = |model: &Model| {
                Some(price(tally.tokens?, self.rates.get(model)?.1)).filter(|&price| price > 0.0)
            };
            match (price_on(model), price_on(&(model.0.clone(), original.clone())), &tally.cost) {
                (Some(paid), Some(avoided), Some(cost)) if avoided > paid => {
                    amount += cost.amount() * (avoided / paid - 1.0);
                    turns += tally.turns;
                }
                (Some(_), Some(_), _) => {}
                _ => turns_without_rates += tally.turns,
            }
        }
        // Only Kandev's rows have rates, and their costs are in dollars.
        let saved = Cost::new((amount * 1e4).round() / 1e4, "USD").filter(|_| turns > 0)?;
        Some(Savings { saved, turns, turns_without_rates, method: METHOD })
    }
}

fn price(tokens: Tokens, [input, output, cache_read, cache_write]: Rates) -> f64 {
    input * tokens.input as f64
        + output * (tokens.output as f64 + tokens.thought as f64)
        + cache_read * tokens.cache_read as f64
        + cache_write * tokens.cache_write as f64
}
