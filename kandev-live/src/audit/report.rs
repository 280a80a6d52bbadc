//! The result of an audit.

use kandev_session::Cost;
use serde::Serialize;

use super::{GroupBy, SurpriseCause, Tally};

pub(super) const UNMET: &str = "unmet-requirement";
pub(super) const NOT_AS_CONFIGURED: &str = "not-as-configured";

/// What tasks really ran on. It displays as the report that `kandev-workflow audit` prints.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// What was audited, and against what.
    pub scope: AuditScope,
    /// The sums of all its turns.
    pub total: Tally,
    /// For each step and model, in board order.
    pub usage: Vec<StepUsage>,
    /// By what [`AuditScope::by`] says, the dearest first.
    pub groups: Vec<Group>,
    /// For each day and model, oldest first.
    pub days: Vec<DayUsage>,
    /// At most ten, the dearest first.
    pub dearest_tasks: Vec<Group>,
    /// The latest thousand turns that ran on something unexpected, oldest first. A turn is one surprise at most.
    pub surprises: Vec<Surprise>,
    /// How many earlier ones there are.
    pub surprises_left_out: usize,
    /// All surprises, by step, setting and cause. Broken requirements come first, and then those in the most tasks.
    pub patterns: Vec<Pattern>,
    /// What cheap steps have saved; `None` where Kandev's rows have no rates to tell.
    pub savings: Option<Savings>,
    /// The tasks that came back to a step.
    pub loops: Loops,
    /// What changes of model have cost.
    pub switching: Switching,
    /// The turns that were held to a requirement, a rule or a pin. Only of those is it known that they were no surprise.
    pub turns_judged: usize,
    /// The turns under a requirement that may have broken it, though too little was recorded to tell.
    pub turns_not_checked: usize,
    /// The turns that are held to no rule or pin, since their step or its profile has been edited after them.
    pub turns_before_edits: usize,
    /// A sentence for each requirement that names no step, and so holds no turn to anything.
    pub idle_requirements: Vec<String>,
    /// What could not be read, a line each.
    pub notes: Vec<String>,
}

impl Audit {
    /// Whether a turn broke a requirement.
    pub fn has_broken_policy(&self) -> bool {
        self.patterns.iter().any(|pattern| pattern.code == UNMET)
    }

    /// Whether the policy is known to have held: no turn broke a requirement or couldn't be judged, and each names a step.
    pub fn passes(&self) -> bool {
        !self.has_broken_policy()
            && self.turns_not_checked == 0
            && self.idle_requirements.is_empty()
    }
}

/// What an audit has covered.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct AuditScope {
    /// The database's path or address, without any password.
    pub database: String,
    /// The period's start, in RFC 3339.
    pub since: Option<String>,
    /// The first moment after the period.
    pub until: Option<String>,
    /// The name of the zone whose days count.
    pub time_zone: String,
    /// The name of the only workflow.
    pub workflow: Option<String>,
    /// The policy's name.
    pub policy: Option<String>,
    /// Whether the policy requires anything.
    pub has_requirements: bool,
    /// What the groups are.
    pub by: GroupBy,
}

/// A step's turns on one model. A name that is `None` is unknown, as that of a deleted step.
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

impl StepUsage {
    pub(super) fn step_label(&self) -> &str {
        match (&self.step, &self.step_id) {
            (Some(name), _) => name,
            (None, Some(_)) => "(deleted)",
            (None, None) => "(no step)",
        }
    }
}

/// The turns of one step, day, task, workflow or model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// Such as `2026-12-26`, or a task's title.
    pub name: String,
    /// A task's or a step's id.
    pub id: Option<String>,
    /// The sums.
    #[serde(flatten)]
    pub tally: Tally,
}

/// A day's turns on one model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DayUsage {
    /// The model.
    pub model: Option<String>,
    /// The sums, whose first and last day are that day.
    #[serde(flatten)]
    pub tally: Tally,
}

/// A turn that ran on something unexpected.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Surprise {
    /// `unmet-requirement`, or `not-as-configured`: something else than the step's own rule or pin names.
    pub code: &'static str,
    /// Why.
    pub cause: SurpriseCause,
    /// The task.
    pub task_id: String,
    /// The task's title.
    pub task_title: Option<String>,
    /// When the turn started, in RFC 3339.
    pub at: Option<String>,
    /// The workflow's name.
    pub workflow: Option<String>,
    /// The step's name.
    pub step: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// What the turn cost.
    pub cost: Option<Cost>,
    /// What it ran on, what was expected, and why.
    pub message: String,
    /// How to prevent it.
    pub advice: &'static str,
}

/// Surprises that are alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pattern {
    /// As in a [`Surprise`].
    pub code: &'static str,
    /// Why.
    pub cause: SurpriseCause,
    /// The workflow's name.
    pub workflow: Option<String>,
    /// In how many tasks it happened.
    pub tasks: usize,
    /// The sums of its turns.
    #[serde(flatten)]
    pub tally: Tally,
    /// The ids of up to three such tasks.
    pub examples: Vec<String>,
    /// Their titles, or their ids where they have none.
    pub example_titles: Vec<String>,
    /// As in a [`Surprise`].
    pub message: String,
    /// How to prevent it.
    pub advice: &'static str,
}

/// An estimate of what turns would have cost more on the model that their task started on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Savings {
    /// The amount.
    pub saved: Cost,
    /// How many cheaper turns it is made of. A surprise is none.
    pub turns: usize,
    /// The turns on other models that are left out, since no row has the rates of one of the two.
    pub turns_without_rates: usize,
    /// How it was made, as a clause.
    pub method: &'static str,
}

/// The tasks that came back to a step that they had worked in.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Loops {
    /// How many tasks.
    pub tasks: usize,
    /// The sums of their repeated rounds.
    #[serde(flatten)]
    pub tally: Tally,
    /// At most a hundred of them, the dearest rounds first.
    pub dearest: Vec<LoopingTask>,
}

/// A task that is listed in [`Loops`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LoopingTask {
    /// The task.
    pub task_id: String,
    /// The task's title.
    pub task_title: Option<String>,
    /// The steps that it came back to, the commonest first.
    pub returns: Vec<Return>,
    /// The sums of its turns there, from each first return on.
    #[serde(flatten)]
    pub tally: Tally,
}

/// How often a task came back to one step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Return {
    /// The step's name.
    pub step: Option<String>,
    /// How often.
    pub times: usize,
}

/// A change of model starts the provider's prompt cache anew, so the next turn may pay for the whole conversation.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Switching {
    /// The turns whose session had its last one on another model.
    pub after_change: Tally,
    /// All other turns. They are on another mix of models, so only [`Self::dearer_on`] compares the two.
    pub others: Tally,
    /// The models on which a turn after a change has at least a fifth more cost or cache writes.
    pub dearer_on: Vec<SwitchingOnModel>,
}

/// [`Switching`] within one model. Sessions' first turns are left out, since they fill the cache too.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SwitchingOnModel {
    /// The model.
    pub model: String,
    /// The model's turns that followed a turn on another model.
    pub after_change: Tally,
    /// The model's turns that followed a turn on the same model.
    pub others: Tally,
}
