//! What a host says of a turn that has ended, and what the turn is booked as.

use serde::{Deserialize, Serialize};

use crate::{Cost, Occasion, StepPlace, Tokens, Usage};

/// What a host has heard of a turn, for [`Session::end_turn`](crate::Session::end_turn). Any part may be missing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TurnEnd {
    /// ACP's reason, such as `end_turn`.
    pub stop_reason: Option<String>,
    /// The turn's last `usage_update`, with the conversation's running total.
    pub usage: Option<Usage>,
    /// What this turn alone has cost, for a host that knows. It is booked as it is.
    pub cost: Option<Cost>,
    /// The turn's tokens.
    pub tokens: Option<Tokens>,
    /// The model that answered, if the agent says that it was another than the selected one. It then counts for the
    /// step's policy, until the next entry, choice of a model or start of the agent.
    pub served_by: Option<String>,
    /// The model that it was sent to. Give it only if an operation has run since.
    pub sent_to: Option<String>,
    /// Whether it was its conversation's first, also after a context reset, so that the total counts from zero.
    pub is_first: bool,
    /// Why the turn failed, for the history.
    pub failure: Option<String>,
    /// Whether that failure was an error from the agent. Without a new total, such a turn is taken to have spent nothing.
    pub was_refused: bool,
    /// Where the `Engine` had placed the session when the turn began.
    #[serde(skip)]
    #[doc(hidden)]
    pub place: Option<StepPlace>,
    /// Whether the `Engine` has cancelled or drained the turn.
    #[serde(skip)]
    pub occasion: Option<Occasion>,
}

/// What a turn is booked as.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Booking {
    /// The model that it ran on.
    pub model: Option<String>,
    /// The model that it was sent to.
    pub sent_to: Option<String>,
    /// The turn's usage, with its own share of the cost if that can be told.
    pub usage: Option<Usage>,
    /// The turn's share of the cost, also for a turn without usage.
    pub cost: Option<Cost>,
}
