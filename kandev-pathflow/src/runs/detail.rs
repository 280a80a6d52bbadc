//! How much of a task's state a search follows.

/// Each case gives a sound answer to what it does follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    All,
    /// A parked session, other than the original, may be any that the board can make.
    Settings,
    /// The same, without the options that rules set.
    Models,
    /// Every session that decides where a step runs, without models, options and modes.
    Sessions,
    /// The same, and the sessions that differ from a new one only by their earlier turns.
    Conversations,
    /// As [`Self::Sessions`], and which session holds the latest turn of the step with this index.
    TurnOf(usize),
    /// Only whether the task is in its original session.
    Original,
}

impl Detail {
    pub(super) fn remembers_sessions(self) -> bool {
        matches!(self, Self::All | Self::Sessions | Self::Conversations | Self::TurnOf(_))
    }

    pub(super) fn follows_settings(self) -> bool {
        matches!(self, Self::All | Self::Settings | Self::Models)
    }
}
