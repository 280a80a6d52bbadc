//! The result of an audit.

use kandev_session::{Cost, Tokens};
use serde::Serialize;

use crate::database::happenings::Turn;

pub(super) const UNMET: &str = "unmet-requirement";
pub(super) const NOT_AS_CONFIGURED: &str = "not-as-configured";

/// What tasks really ran on. It displays as the report that `kandev-workflow audit` prints.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// For each step and model, in board order.
    pub usage: Vec<StepUsage>,
    /// The latest thousand turns that ran on something unexpected, oldest first.
    pub surprises: Vec<Surprise>,
    /// How many earlier ones there are.
    pub surprises_left_out: usize,
    /// All of them, grouped by step, setting and cause. Those in the most tasks come first.
    pub patterns: Vec<Pattern>,
    /// What changes of model have cost.
    pub switching: Switching,
    /// The turns under a requirement that may have broken it, though too little was recorded to tell.
    pub turns_not_checked: usize,
    /// The turns that are held to no rule or pin, since their step or its profile has been edited after them.
    pub turns_before_edits: usize,
    /// What could not be read, a line each.
    pub notes: Vec<String>,
}

impl Audit {
    /// Whether a turn broke a requirement.
    pub fn has_broken_policy(&self) -> bool {
        self.patterns.iter().any(|pattern| pattern.code == UNMET)
    }
}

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
}

impl Tally {
    pub(super) fn add(&mut self, turn: &Turn) {
        self.turns += 1;
        self.tokens = Tokens::sum(self.tokens, turn.tokens);
        self.turns_without_tokens += usize::from(turn.tokens.is_none());
        match (&self.cost, &turn.cost) {
            (None, Some(cost)) => self.cost = Some(cost.clone()),
            (Some(sum), Some(cost)) if sum.currency() == cost.currency() => {
                self.cost = Cost::new(sum.amount() + cost.amount(), cost.currency());
            }
            _ => return self.turns_without_cost += 1,
        }
        self.turns_with_estimated_cost += usize::from(turn.is_estimate);
    }
}

/// One step's turns on one model. A name that is `None` is unknown, as that of a deleted step.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StepUsage {
    /// The workspace's name.
    pub workspace: Option<String>,
    /// The workflow's name.
    pub workflow: Option<String>,
    /// The step's name.
    pub step: Option<String>,
    /// Kandev's id for the step.
    pub step_id: Option<String>,
    /// The agent's family.
    pub family: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// How many tasks had such a turn.
    pub tasks: usize,
    /// The sums.
    #[serde(flatten)]
    pub tally: Tally,
}

/// One turn that ran on something unexpected.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Surprise {
    /// `unmet-requirement`, or `not-as-configured`: something else than the step's own rule or pin names.
    pub code: &'static str,
    /// The task.
    pub task_id: String,
    /// When the turn started, in RFC 3339.
    pub at: Option<String>,
    /// The workflow's name.
    pub workflow: Option<String>,
    /// The step's name.
    pub step: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// What it ran on, how the task came there, and what was expected.
    pub message: String,
}

/// Surprises that are alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pattern {
    /// As in a [`Surprise`].
    pub code: &'static str,
    /// The workflow's name.
    pub workflow: Option<String>,
    /// In how many tasks it happened.
    pub tasks: usize,
    /// In how many turns.
    pub turns: usize,
    /// The ids of up to three such tasks.
    pub examples: Vec<String>,
    /// Such as "`Review` ran on `luna` in 3 tasks, each dragged there from `Implement`; its rule names `sol`".
    pub message: String,
}

/// A change of model starts the provider's prompt cache anew, so the next turn pays for the whole conversation.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Switching {
    /// The turns whose session had its last one on another model.
    pub after_change: Tally,
    /// All other turns.
    pub others: Tally,
}
