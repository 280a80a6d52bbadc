//! Sums over some turns.

use jiff::civil::Date;
use kandev_session::{Cost, Tokens};
use serde::Serialize;

use super::auditor::Booking;

/// Sums over some turns. What wasn't reported is left out of them, and counted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// How many turns.
    pub turns: usize,
    /// Their tokens, if any turn has some.
    pub tokens: Option<Tokens>,
    /// Their cost, if any turn has one.
    pub cost: Option<Cost>,
    /// The turns that are missing from `tokens`.
    pub turns_without_tokens: usize,
    /// The turns that are missing from `cost`, as are those in another currency.
    pub turns_without_cost: usize,
    /// The turns whose cost Kandev has estimated.
    pub turns_with_estimated_cost: usize,
    /// The day of the first turn, in the audit's time zone.
    pub first_day: Option<Date>,
    /// The day of the last turn.
    pub last_day: Option<Date>,
}

impl Tally {
    /// The sums of one turn.
    pub(super) fn of(Booking { turn, day, .. }: &Booking<'_>) -> Self {
        Self {
            turns: 1,
            tokens: turn.tokens,
            cost: turn.cost.clone(),
            turns_without_tokens: usize::from(turn.tokens.is_none()),
            turns_without_cost: usize::from(turn.cost.is_none()),
            turns_with_estimated_cost: usize::from(turn.is_estimate),
            first_day: *day,
            last_day: *day,
        }
    }

    pub(super) fn add(&mut self, booking: &Booking<'_>) {
        self.merge(&Self::of(booking));
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.turns += other.turns;
        self.tokens = Tokens::sum(self.tokens, other.tokens);
        self.turns_without_tokens += other.turns_without_tokens;
        self.first_day = match (self.first_day, other.first_day) {
            (Some(day), Some(other_day)) => Some(day.min(other_day)),
            (day, None) | (None, day) => day,
        };
        self.last_day = self.last_day.max(other.last_day);
        let is_cost_added = match (&mut self.cost, &other.cost) {
            (Some(sum), Some(cost)) => sum.try_add(cost),
            (sum @ None, cost) => {
                sum.clone_from(cost);
                true
            }
            (Some(_), None) => true,
        };
        if is_cost_added {
            self.turns_without_cost += other.turns_without_cost;
            self.turns_with_estimated_cost += other.turns_with_estimated_cost;
        } else {
            self.turns_without_cost += other.turns;
        }
    }

    pub(super) fn cost_per_turn(&self) -> Option<f64> {
        Some(self.cost.as_ref()?.amount() / (self.turns - self.turns_without_cost) as f64)
    }

    pub(super) fn cache_writes_per_turn(&self) -> Option<f64> {
        Some(self.tokens?.cache_write as f64 / (self.turns - self.turns_without_tokens) as f64)
    }
}
