//! The [`Agent`](kandev_session::Agent) trait over ACP version 1, on any async runtime.
//!
//! [`AcpAgents`] starts agents on stdio for the engine. [`AcpSession`] works on a connection that the host owns.
//!
//! Agents differ on the wire, and this is how each difference is handled.
//!
//! Settings: if a reply doesn't show the value that was set, we wait 500 ms for a list that does. The wait is 100 ms
//! for an option that had the value already, or after three waits in vain. Without such a list the field is
//! unconfirmed, and after an unconfirmed model the options that weren't set since are unknown. If an agent lists its
//! modes, no other mode is sent.
//!
//! Conversations: if `session/resume` fails, we try `session/load`, and both again a second later, before we open a
//! new conversation. After a context reset the old conversation is closed, if the agent offers `session/close`. A
//! cancelled turn gets two seconds to end. After that the agent is stopped, and started again when it is needed.
//!
//! Messages: logs, terminal escapes, bytes that aren't UTF-8, half a surrogate pair and `"error": null` don't keep a
//! message from being read. Parts of an answer with different `messageId`s are joined by a blank line. A protocol
//! version other than 1 is an error. We send `clientInfo`, and `_meta.parameterizedModelPicker`, without which Cursor
//! folds options into model ids.
//!
//! Usage: `used` and `size` are the context at a turn's end, as the agent counts it. Tokens come from the prompt's
//! reply, or from Qwen's chunks. Input leaves out cached tokens, and output leaves out thinking. Copilot's running
//! total is turned into each turn's share.
//!
//! Cost: a turn's cost is unknown if the turn before it reported none. A context reset is taken to start the total
//! from zero. After a restart, Claude and OpenCode go on from their last total, which is stored. A lower total is then
//! taken for a new count, and an equal one gives an unknown cost.

mod agents;
mod child;
mod driver;
mod hooks;
mod inbox;
mod known;
mod offers;
mod process;
mod relay;
mod repair;
mod request;
mod served;
mod session;
mod tokens;
#[cfg(unix)]
mod watchdog;

pub use agents::{AcpAgents, AcpConversation};
pub use hooks::{Decision, PermissionRequest};
pub use process::Timeouts;
pub use session::AcpSession;

// For the other crates of this workspace, and not part of the API.
#[doc(hidden)]
pub use {
    offers::AuthMethod,
    process::{AgentProcess, ProcessError, ProcessTurn},
    relay::{ClientSetting, Opening, Relay, Verdict, Watcher},
    session::Survey,
};

/// The SDK, in the version that [`AcpSession`] takes a connection from.
pub use agent_client_protocol;

type Connection = agent_client_protocol::v1::ConnectionTo<agent_client_protocol::Agent>;
