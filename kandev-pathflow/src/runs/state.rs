//! All that decides what a task runs with from now on.

use super::router::Router;
use super::{Id, NONE};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct State {
    pub(super) sessions: Id,
    /// The original session's; [`NONE`] for any that has no rules, or if they aren't followed.
    pub(super) family: Id,
    /// The original session's; [`NONE`] once [forgotten](Self::without_values).
    pub(super) values: Id,
    /// The values that a restore returns to; [`NONE`] while Kandev hasn't started the agent.
    pub(super) snapshot: Id,
}

impl State {
    /// A task that has no session yet. Its first will have this launch, unless a step names another.
    pub(super) fn waiting(pick: Id) -> Self {
        Self { sessions: Router::EMPTY, family: NONE, values: pick, snapshot: NONE }
    }

    /// The launch that [`Self::waiting`] was given, if the task is waiting.
    pub(super) fn waiting_pick(self) -> Option<Id> {
        (self.sessions == Router::EMPTY).then_some(self.values)
    }

    /// A task that can't return to its original session.
    pub(super) fn without_original(sessions: Id) -> Self {
        Self { sessions, family: NONE, values: 0, snapshot: 0 }
    }

    /// Drops the values of a state that differs from a known one only in its snapshot. Both run with the same
    /// settings until the next restore, which brings the values back.
    pub(super) fn without_values(self) -> Self {
        Self { values: NONE, ..self }
    }
}

impl std::hash::Hash for StateAt {
    // One write of all fields hashes much faster than five.
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        let Self(node, State { sessions, family, values, snapshot }) = *self;
        let fields = [sessions, values, node, family ^ snapshot.rotate_left(16)];
        hasher.write_u128(fields.into_iter().fold(0, |all, field| all << 32 | u128::from(field)));
    }
}

/// A state at a node of the search.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct StateAt(pub(super) Id, pub(super) State);
