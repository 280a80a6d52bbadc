//! Turns a conversation's running total into each turn's share.

use serde::{Deserialize, Serialize};

use crate::Cost;

/// What the agent's next running total counts from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Meter {
    /// Something may have been spent that no total has shown.
    #[default]
    Unknown,
    /// A new conversation.
    Zero,
    /// The total that an earlier process last reported. ACP's total is the conversation's, but some
    /// agents start again from zero.
    Reopened(Cost),
    /// The total that this process last reported.
    #[serde(untagged)]
    At(Cost),
}

impl Meter {
    /// The meter of a new process that goes on with the conversation.
    pub(crate) fn reopened(self) -> Self {
        match self {
            Self::At(total) | Self::Reopened(total) => Self::Reopened(total),
            Self::Unknown | Self::Zero => Self::Unknown,
        }
    }

    /// Takes a total that was reported outside any turn. The total is ignored if the meter is already sure of
    /// its count: the growth then goes to the next turn, so that the shares add up.
    pub(crate) fn calibrate(&mut self, total: Cost) {
        if matches!(self, Self::Reopened(_) | Self::Unknown) {
            *self = Self::At(total);
        }
    }

    /// What has been added since the last total, if that can be told.
    pub(crate) fn advance(&mut self, total: Cost) -> Option<Cost> {
        let last = match std::mem::replace(self, Self::At(total.clone())) {
            Self::Zero => return Some(total),
            Self::At(last) => last,
            // An equal total is a free turn, or a new count.
            Self::Reopened(last) if last != total => last,
            Self::Reopened(_) | Self::Unknown => return None,
        };
        if last.currency() != total.currency() {
            return None;
        }
        // A total falls only by starting again.
        let counted = if total.amount() < last.amount() { 0.0 } else { last.amount() };
        Cost::new(total.amount() - counted, total.currency())
    }
}
