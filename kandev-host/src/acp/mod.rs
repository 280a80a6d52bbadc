//! The [`Agent`](kandev_session::Agent) trait over ACP version 1, on any async runtime.
//!
//! [`AcpSession`] works on a connection that the host owns. [`AgentProcess`] is for a host that has
//! none yet: it starts an agent on stdio and sends its prompts. [`AcpAgents`] does that for the engine.
//! [`Relay`] stands between another client and its agent.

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
pub use offers::AuthMethod;
pub use process::{AgentProcess, ProcessError, Timeouts, Turn};
pub use relay::{Opening, Relay, Setting, Verdict, Watcher};
pub use session::{AcpSession, Survey};

/// The SDK, in the version that [`AcpSession`] takes a connection from.
pub use agent_client_protocol;

type Connection = agent_client_protocol::v1::ConnectionTo<agent_client_protocol::Agent>;
