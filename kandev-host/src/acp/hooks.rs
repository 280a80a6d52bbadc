//! What a host gives an agent: answers to its permission requests, MCP servers, and a listener for its updates.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::{Value, json};

/// An agent's `session/request_permission`, for [`AcpAgents::on_permission`](super::AcpAgents::on_permission).
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PermissionRequest {
    /// The task whose agent asks.
    pub task_id: String,
    /// The session that it serves: the task's own, or a helper's.
    pub session_id: String,
    /// ACP's `toolCall`, with the `title`, `kind` and `rawInput` that the agent gives.
    pub tool_call: Value,
    /// ACP's `options`, each with its `optionId`, `name` and `kind`.
    pub options: Value,
}

/// The answer to a [`PermissionRequest`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Allow it this once. If the agent offers only to allow it always, it is rejected.
    Allow,
    /// Reject it: this once, or else always.
    Reject,
    /// The option with this `optionId`. An unknown one rejects it.
    Choose(String),
}

impl Decision {
    /// The reply to a request with these options. `cancelled` is the last resort, since it tells the agent that the
    /// whole turn is cancelled.
    pub(super) fn answer(&self, options: &Value) -> Value {
        let find =
            |key: &str, value: &str| options.as_array()?.iter().find(|option| option[key] == value);
        let chosen = match self {
            Self::Allow => find("kind", "allow_once"),
            Self::Reject => None,
            Self::Choose(id) => find("optionId", id),
        };
        let option = chosen
            .or_else(|| find("kind", "reject_once"))
            .or_else(|| find("kind", "reject_always"));
        match option {
            Some(option) => {
                json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}})
            }
            None => cancelled(),
        }
    }
}

pub(super) fn cancelled() -> Value {
    json!({"outcome": {"outcome": "cancelled"}})
}

pub(super) type Decide =
    Arc<dyn Fn(PermissionRequest) -> BoxFuture<'static, Decision> + Send + Sync>;
pub(super) type Listen = Arc<dyn Fn(&str, &Value) + Send + Sync>;

/// The hooks of one process. The default rejects everything, names no server and hears nothing.
#[derive(Clone, Default)]
pub(super) struct Hooks {
    pub(super) task_id: String,
    pub(super) session_id: String,
    pub(super) decide: Option<Decide>,
    pub(super) listen: Option<Listen>,
    pub(super) mcp_servers: Vec<Value>,
}
