//! The agent process of a task's active session.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kandev_session::SessionRecord;

use crate::dyn_agents::Running;

pub(crate) struct Live {
    pub(crate) agent: Running,
    /// Stored with the session. Another value there means that another backend has served it since.
    pub(crate) token: u64,
    /// The session as the last operation left it.
    pub(crate) record: SessionRecord,
    /// The session's number among its task's, from 1.
    pub(crate) number: usize,
    /// A turn holds this until it is booked, so turns queue.
    pub(crate) turns: Arc<tokio::sync::Mutex<()>>,
    /// Raised when the host stops this agent, so that the prompts in that queue don't start another.
    pub(crate) is_dismissed: Arc<AtomicBool>,
    /// Whether a call has found the agent gone.
    pub(crate) is_gone: bool,
    /// The conversation's tokens after the last turn, and that turn's model. They may explain a failure.
    pub(crate) context: Option<(u64, String)>,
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
    uuid::Uuid::new_v4().as_u64_pair().1 & ((1 << 53) - 1) | 1
}
