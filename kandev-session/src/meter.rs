//! Turns a conversation's running total into each turn's share.

use crate::Cost;

/// What the agent's next running total counts from.
#[derive(Debug)]
pub enum Meter {
    /// A new conversation.
    Zero,
    /// The total that this agent last reported.
    At(Cost),
    /// The total that an earlier process last reported. ACP's total is the conversation's, but some
    /// agents start again from zero.
    Reopened(Cost),
    /// Something may have been spent that no total has shown.
    Unknown,
}

impl Meter {
    /// Takes a total that was reported outside any turn. Where the last one is sure, such growth goes
    /// to the next turn, so that the shares add up.
    pub fn calibrate(&mut self, total: Cost) {
        if matches!(self, Self::Reopened(_) | Self::Unknown) {
            *self = Self::At(total);
        }
    }

    /// What has been added since the last total, if that can be told.
    pub fn advance(&mut self, total: Cost) -> Option<Cost> {
        let last = match std::mem::replace(self, Self::At(total.clone())) {
            Self::Zero => return Some(total),
            Self::At(last) => last,
            // An equal total is a free turn, or a new count.
            Self::Reopened(last) if last != total => last,
            Self::Reopened(_) | Self::Unknown => return None,
        };
        // A total falls only by starting again.
        let counted = if total.amount() < last.amount() { 0.0 } else { last.amount() };
        Cost::new(total.amount() - counted, total.currency())
            .filter(|_| last.currency() == total.currency())
    }
}
