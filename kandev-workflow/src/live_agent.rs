//! The agent process of a task's active session.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kandev_session::SessionRecord;

use crate::dyn_agents::Running;

/// A running agent, and what the engine remembers of its session between operations.
pub(crate) struct Live {
    pub(crate) agent: Running,
    /// Identifies this start of the agent, and is stored with the session. A different stored token means that another
    /// backend has started the session's agent since.
    pub(crate) token: u64,
    /// The session as the last operation left it.
    pub(crate) record: SessionRecord,
    /// The session's number among its task's, from 1.
    pub(crate) number: usize,
    /// A turn holds this lock until it is booked, so that turns run one at a time.
    pub(crate) turns: Arc<tokio::sync::Mutex<()>>,
    /// Set when the host stops this agent, so that the prompts that wait for `turns` don't start another.
    pub(crate) is_dismissed: Arc<AtomicBool>,
    /// Whether a call has found the agent gone.
    pub(crate) is_gone: bool,
    /// `None` until a turn has reported its usage and its model.
    pub(crate) context: Option<ContextUse>,
}

/// How full the conversation was after a turn. This may explain why the next turn fails on another model.
pub(crate) struct ContextUse {
    pub(crate) tokens: u64,
    /// The model of that turn.
    pub(crate) model: String,
}

impl Live {
    pub(crate) fn is_alive(&self) -> bool {
        !self.is_gone && self.agent.process.is_alive()
    }

    /// Whether this is the agent that was last started for the session, by any backend.
    pub(crate) fn is_of(&self, record: &SessionRecord) -> bool {
        record.hosting.agent == Some(self.token) && record.id == self.record.id
    }
}

/// A number other than 0 that nothing else has. JSON numbers are exact up to 53 bits.
pub(crate) fn new_token() -> u64 {
    const LOW_53_BITS: u64 = (1 << 53) - 1;
    let (_, random) = uuid::Uuid::new_v4().as_u64_pair();
    (random & LOW_53_BITS) | 1
}
