//! Why a step runs with something.
//!
//! A [`RunCause`] is what people did with the task. The causes are ordered from common to rare, and the search adds one
//! at a time, so each result is reported with the commonest cause that leads to it.
//!
//! A [`Quirk`] is something that the released Kandev does otherwise than its specification and the engine.

use serde::Serialize;

/// What must happen to a task, from the commonest to the rarest. Each case includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunCause {
    /// The task comes from the dialog's *Start task*, and goes from each step to the next.
    StartTask,
    /// The task takes another of the board's configured moves.
    BoardMove,
    /// The dialog creates it without starting it, in a step that doesn't prompt.
    NotStarted,
    /// The person picks a profile that a step pins, or a terminal.
    PickedProfile,
    /// The task's card is dragged.
    Drag,
    /// The dialog creates it without starting it, though that step is no idle column.
    Unprompted,
    /// The API creates it without a session, which it gets in a later step.
    NoSession,
    /// The task is created in a step where the dialog creates none.
    CreatedElsewhere,
    /// An agent, a watcher or an automation creates it.
    CreatedByAgent,
    /// The task comes to the board with an original session of another profile.
    OtherProfile,
    /// The task has been in another workflow.
    OtherWorkflow,
    /// The model of the task's profile isn't offered, so the session starts on the profile's `fallback_model`.
    FallbackModel,
}

impl RunCause {
    /// The causes that a search tries, in order. A fallback model is tried under each of them, so it is not listed.
    pub(super) const SEARCHED: [Self; 11] = [
        Self::StartTask,
        Self::BoardMove,
        Self::NotStarted,
        Self::PickedProfile,
        Self::Drag,
        Self::Unprompted,
        Self::NoSession,
        Self::CreatedElsewhere,
        Self::CreatedByAgent,
        Self::OtherProfile,
        Self::OtherWorkflow,
    ];

    /// Whether the task is one that Kandev's dialog has created, dragged or not.
    #[doc(hidden)]
    pub fn is_from_dialog(self) -> bool {
        self <= Self::Unprompted
    }
}

/// A way in which the released Kandev departs from its specification. It displays as a sentence without its full stop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Quirk {
    /// Kandev doesn't enter the step that a person creates a task in: no rule or mode applies there, and a
    /// `session_target` doesn't find that step's session.
    Creation,
    /// Kandev sets no mode in the step that opens a task's first session.
    FirstMode,
    /// Kandev treats a model that a rule set before the agent first started as the original.
    LateSnapshot,
    /// After an `on_turn_start` move, the session that the task has left answers the message.
    OldSession,
    /// Of several sessions with one profile it reuses the one last used, and not the newest.
    LastUsed,
    /// Kandev's import drops a pin or a default whose agent has no such display name.
    DroppedProfile,
}

impl std::fmt::Display for Quirk {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Creation => "Kandev does not run `on_enter` in the step that a task is created in",
            Self::FirstMode => "Kandev sets no mode in the step that opens a task's first session",
            Self::LateSnapshot => {
                "Kandev treats a model that was set before the agent first started as the original"
            }
            Self::OldSession => {
                "Kandev answers the message that fires `on_turn_start` in the session that the task leaves"
            }
            Self::LastUsed => "Kandev reuses the profile's last used session, and not its newest",
            Self::DroppedProfile => "Kandev's import drops a profile whose agent it doesn't know by that name",
        })
    }
}
