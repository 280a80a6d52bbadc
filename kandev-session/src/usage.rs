//! What turns use and cost, as agents report it.

use std::fmt::{self, Display, Formatter};

use kandev_acp_model::Printable;
use serde::{Deserialize, Serialize};

use crate::{EventCause, Recorded, SessionRecord, Tokens};

/// An amount in an agent's own unit. It displays as `0.02 USD`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(try_from = "UncheckedCost")]
pub struct Cost {
    amount: f64,
    currency: String,
}

/// The amount is never NaN.
impl Eq for Cost {}

#[derive(Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
struct UncheckedCost {
    amount: f64,
    currency: String,
}

impl TryFrom<UncheckedCost> for Cost {
    type Error = &'static str;

    fn try_from(cost: UncheckedCost) -> Result<Self, Self::Error> {
        Self::new(cost.amount, cost.currency).ok_or("a cost must be a number from 0 up")
    }
}

impl Cost {
    /// `None` unless the amount is finite and not negative. It is kept to ten decimals, so that sums
    /// and differences show no binary noise.
    pub fn new(amount: f64, currency: impl Into<String>) -> Option<Self> {
        let amount = (amount * 1e10).round() / 1e10;
        (amount.is_finite() && amount >= 0.0)
            .then(|| Self { amount: amount.abs(), currency: currency.into() })
    }

    /// Adds another cost, unless that is in another currency or the sum is too large.
    #[doc(hidden)]
    pub fn try_add(&mut self, other: &Self) -> bool {
        if self.currency != other.currency {
            return false;
        }
        let Some(sum) = Self::new(self.amount + other.amount, String::new()) else { return false };
        self.amount = sum.amount;
        true
    }

    /// How much.
    pub fn amount(&self) -> f64 {
        self.amount
    }

    /// An ISO 4217 code, or a unit such as `credits`.
    pub fn currency(&self) -> &str {
        &self.currency
    }
}

impl Display for Cost {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.amount, Printable(&self.currency))
    }
}

/// ACP's `usage_update`. It displays as `1050 of 200000 tokens in context, cost 0.02 USD`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Usage {
    /// The tokens in the context.
    pub used: u64,
    /// The tokens that the context can hold.
    pub size: u64,
    /// From an agent, the conversation's running total; from the engine, what one turn added to it.
    /// `None` is unknown.
    pub cost: Option<Cost>,
}

impl Usage {
    /// As an agent reports it.
    pub fn new(used: u64, size: u64, cost: Option<Cost>) -> Self {
        Self { used, size, cost }
    }
}

impl Display for Usage {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} tokens in context, cost ", self.used, self.size)?;
        match &self.cost {
            Some(cost) => cost.fmt(f),
            None => f.write_str("unknown"),
        }
    }
}

/// The turns on one model, in one currency.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Total {
    /// The agent's family.
    pub family: Option<String>,
    /// The model that the agent reported at the turns' ends.
    pub model: Option<String>,
    /// How many turns.
    pub turns: usize,
    /// The sum of the costs that are known.
    pub cost: Option<Cost>,
    /// How many of the turns are missing from that sum.
    pub turns_without_cost: usize,
    /// The sum of the tokens that were reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
}

/// Usage by model, in the order of first use. Its JSON is a list of [`Total`]s.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Totals(Vec<Total>);

impl Totals {
    /// The totals of a task's history.
    pub fn of(history: &[Recorded], sessions: &[SessionRecord]) -> Self {
        let mut totals = Self::default();
        for Recorded { session_id, event, .. } in
            history.iter().filter(|recorded| recorded.event.cause == EventCause::Prompt)
        {
            let family = sessions
                .iter()
                .find(|session| session.id == *session_id)
                .and_then(SessionRecord::agent_name);
            totals.add_turn(family, event.model.as_deref(), event.tokens, event.turn_cost());
        }
        totals
    }

    /// Counts one turn, with whatever is known of it.
    #[doc(hidden)]
    pub fn add_turn(
        &mut self,
        family: Option<&str>,
        model: Option<&str>,
        tokens: Option<Tokens>,
        cost: Option<&Cost>,
    ) {
        let fits = |total: &Total| {
            let is_same_currency = match (&total.cost, cost) {
                (Some(sum), Some(cost)) => sum.currency == cost.currency,
                _ => true,
            };
            total.family.as_deref() == family && total.model.as_deref() == model && is_same_currency
        };
        let index = self.0.iter().position(fits).unwrap_or_else(|| {
            self.0.push(Total {
                family: family.map(str::to_owned),
                model: model.map(str::to_owned),
                turns: 0,
                cost: None,
                turns_without_cost: 0,
                tokens: None,
            });
            self.0.len() - 1
        });
        let total = &mut self.0[index];
        let so_far = total.cost.as_ref().map_or(0.0, Cost::amount);
        total.turns += 1;
        total.tokens = Tokens::sum(total.tokens, tokens);
        match cost.and_then(|cost| Cost::new(so_far + cost.amount, &cost.currency)) {
            Some(sum) => total.cost = Some(sum),
            None => total.turns_without_cost += 1,
        }
    }

    /// The totals, one for each model and currency.
    pub fn as_slice(&self) -> &[Total] {
        &self.0
    }
}
