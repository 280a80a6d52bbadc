//! Why a turn was a surprise, and how to prevent that.

use serde::Serialize;

use super::judge::Fault;
use super::origins::{Omission, Origin, Running, Trace};
use super::places::Places;
use crate::database::task_log::{Trigger, Turn};

/// What the records show to have caused a surprise.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SurpriseCause {
    /// An earlier step's rule had set the model, and the card was dragged.
    Drag,
    /// The same, after moves that nobody made by hand.
    Carried,
    /// The task was created in the step, where Kandev applies no rule.
    Creation,
    /// A person's pick, or a model that a message carried.
    Chat,
    /// The card came from another workflow, with its sessions.
    OtherWorkflow,
    /// The task had replaced the step's pin.
    TaskOverride,
    /// The agent fell back to another model, or its profile's wasn't offered.
    Fallback,
    /// An agent created the task, which started on that agent's model.
    Subtask,
    /// The task had left its original session, and rules configure no other.
    OtherProfile,
    /// A restore returned to a model that Kandev had taken for the original.
    LateSnapshot,
    /// The card was moved during a turn, so Kandev didn't apply the rule.
    MovedDuringTurn,
    /// Kandev warned that it couldn't apply the rule.
    RuleFailed,
    /// The session began on that model, and no rule changed it.
    Profile,
    /// The step's own rule or pin names what the policy forbids.
    Board,
    /// The guard or the engine used a fallback of the policy.
    Policy,
    /// The records don't show it.
    Unknown,
}

impl SurpriseCause {
    /// A line of advice on how to prevent a surprise with this cause.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Drag | Self::Carried => {
                "Give the step a full `set` of its own; `kandev-workflow fix` writes one."
            }
            Self::Creation | Self::Profile | Self::Subtask => {
                "Give the workflow a default profile that is strong enough, with `kandev-workflow set --default`."
            }
            Self::OtherWorkflow => {
                "Give both workflows one default profile, and the step a full `set`; or use the guard."
            }
            Self::Chat | Self::MovedDuringTurn | Self::TaskOverride => {
                "Require the model in the policy, and put the guard in the profile; `kandev-workflow init` prints its line."
            }
            Self::Fallback => {
                "See that the agent offers the model and has quota for it; the guard puts the next prompt right."
            }
            Self::OtherProfile => {
                "Create tasks on the workflow's default profile, or pin the step."
            }
            Self::LateSnapshot => {
                "Write a `set` in place of the restore; `kandev-workflow fix` does."
            }
            Self::RuleFailed => {
                "Hold the rule to what the agent offers, with `kandev-workflow check` on the server."
            }
            Self::Board => {
                "Correct the step's rule or pin, or the policy; `kandev-workflow check` names it."
            }
            Self::Policy => {
                "Make the step's rule name a model that the policy allows and the agent offers."
            }
            Self::Unknown => {
                "`kandev-workflow session --task` has the task's history; the guard stops it whatever the cause."
            }
        }
    }
}

/// A cause, and the index of the earlier step whose rule has a part in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Explanation {
    pub(super) cause: SurpriseCause,
    source: Option<usize>,
}

impl Explanation {
    pub(super) fn new(
        fault: &Fault,
        turn: &Turn,
        running: &Running,
        place: usize,
        trace: &Trace<'_>,
        places: &Places,
    ) -> Self {
        let step = places.all[place].step.as_ref();
        let has_rule = step.is_some_and(|step| step.rules().is_some());
        if !fault.is_of_model {
            // Nothing records who has set an option or a mode, so only an entry that was left out explains one.
            let has_entry = has_rule || step.is_some_and(|step| step.session_mode().is_some());
            let cause = if has_entry {
                why_not_applied(turn, trace, has_rule)
            } else {
                SurpriseCause::Unknown
            };
            return Self { cause, source: None };
        }
        let moves = trace.moves_since(running);
        let is_from_other_workflow =
            moves.first().map(|first| &first.workflow) != moves.last().map(|last| &last.workflow);
        let cause = match running.origin {
            Origin::Unknown => SurpriseCause::Unknown,
            Origin::Chat => SurpriseCause::Chat,
            Origin::Fallback => SurpriseCause::Fallback,
            Origin::ReplacedPin => SurpriseCause::TaskOverride,
            Origin::Creator => SurpriseCause::Subtask,
            Origin::LateSnapshot(_) => SurpriseCause::LateSnapshot,
            Origin::Policy => SurpriseCause::Policy,
            Origin::Rule(source) | Origin::Restore(source) if source == place => {
                SurpriseCause::Board
            }
            _ if places.rules_the_model(place, turn.family.as_deref()) => {
                why_not_applied(turn, trace, has_rule)
            }
            Origin::Profile if places.pins_the_model(place, turn.model.as_deref()) => {
                SurpriseCause::Board
            }
            _ if is_from_other_workflow => SurpriseCause::OtherWorkflow,
            Origin::Rule(_)
                if moves.iter().skip(1).any(|later| later.trigger == Trigger::Dragged) =>
            {
                SurpriseCause::Drag
            }
            Origin::Rule(_) => SurpriseCause::Carried,
            Origin::Profile if trace.omission == Some(Omission::Creation) => {
                SurpriseCause::Creation
            }
            Origin::Profile | Origin::Restore(_) => SurpriseCause::Profile,
        };
        let source = match (cause, running.origin) {
            (
                SurpriseCause::Drag | SurpriseCause::Carried | SurpriseCause::OtherWorkflow,
                Origin::Rule(source),
            ) => Some(source),
            _ => None,
        };
        Self { cause, source }
    }

    /// The cause as a sentence.
    pub(super) fn words(self, places: &Places) -> String {
        if let Some(source) = self.source {
            let ending = match self.cause {
                SurpriseCause::Drag => "and the card was dragged here",
                SurpriseCause::OtherWorkflow => "in the workflow that the card came from",
                _ => "and nothing set it back",
            };
            return format!("The rule of {} had set that, {ending}.", places.all[source].label());
        }
        let words = match self.cause {
            SurpriseCause::Creation => {
                "The task was created in this step, where it runs as its profile is."
            }
            SurpriseCause::Chat => "A person had picked that in the chat.",
            SurpriseCause::OtherWorkflow => {
                "The card came from another workflow, with its sessions."
            }
            SurpriseCause::TaskOverride => "The task had replaced a pin by another profile.",
            SurpriseCause::Fallback => "The agent fell back to that.",
            SurpriseCause::Subtask => "An agent on that model created the task.",
            SurpriseCause::OtherProfile => {
                "The task had left its original session, and rules configure no other."
            }
            SurpriseCause::LateSnapshot => {
                "Kandev restored a model that was set before the agent first started."
            }
            SurpriseCause::MovedDuringTurn => {
                "The card was moved during a turn, so Kandev didn't apply the rule."
            }
            SurpriseCause::RuleFailed => "Kandev warned that it couldn't apply the rule.",
            SurpriseCause::Profile => "Its session's profile has that model.",
            SurpriseCause::Board => "The step's own rule or pin gives that.",
            SurpriseCause::Policy => "The policy's enforcement put it on that.",
            SurpriseCause::Drag | SurpriseCause::Carried | SurpriseCause::Unknown => {
                "The cause is unknown."
            }
        };
        words.to_owned()
    }
}

/// Why a turn didn't get what its step sets on entry.
fn why_not_applied(turn: &Turn, trace: &Trace<'_>, has_rule: bool) -> SurpriseCause {
    // Rules configure only the original session.
    if has_rule && !trace.is_original(&turn.session) {
        return if trace.has_changed_workflow() {
            SurpriseCause::OtherWorkflow
        } else {
            SurpriseCause::OtherProfile
        };
    }
    match trace.omission {
        Some(Omission::Creation) => SurpriseCause::Creation,
        Some(Omission::DuringTurn) => SurpriseCause::MovedDuringTurn,
        Some(Omission::Warned) => SurpriseCause::RuleFailed,
        None => SurpriseCause::Unknown,
    }
}
