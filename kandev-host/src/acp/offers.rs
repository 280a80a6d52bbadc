//! The `initialize` call: what we say of ourselves, and what the agent offers.

use kandev_acp_model::Quoted;
use kandev_session::sanitize;
use serde_json::{Value, json};

/// A way to log in that an agent carries out itself. Some open a browser.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct AuthMethod {
    /// What [`AgentProcess::authenticate`](super::AgentProcess::authenticate) takes.
    pub id: String,
    /// The label that people see.
    pub name: String,
}

impl AuthMethod {
    /// `None` for a method without an id, and for a terminal's, which ACP forbids passing to `authenticate`.
    fn read(method: &Value) -> Option<Self> {
        if method["type"] == "terminal" {
            return None;
        }
        let id = method["id"].as_str()?;
        Some(Self { id: id.to_owned(), name: sanitize(method["name"].as_str().unwrap_or(id)) })
    }
}

/// What the agent's reply to `initialize` says that it can do.
#[derive(Default)]
pub(super) struct Offers {
    /// The methods that reopen a session, the cheapest first.
    pub(super) reopening: Vec<&'static str>,
    pub(super) can_close: bool,
    pub(super) auth_methods: Vec<AuthMethod>,
    /// ACP's `mcpCapabilities`.
    mcp_transports: Value,
}

/// The parameters of `initialize`.
pub(super) fn greeting() -> Value {
    json!({
        "protocolVersion": 1,
        "clientInfo": {"name": "kandev-workflow", "version": env!("CARGO_PKG_VERSION")},
        // Without it, Cursor folds each model's options into its id.
        "clientCapabilities": {"_meta": {"parameterizedModelPicker": true}},
    })
}

impl Offers {
    pub(super) fn read(reply: Value) -> Self {
        let agent = &reply["agentCapabilities"];
        let has = |key: &str| agent["sessionCapabilities"][key].is_object();
        let mut reopening = Vec::new();
        if has("resume") {
            reopening.push("session/resume");
        }
        if agent["loadSession"] == true {
            reopening.push("session/load");
        }
        let auth_methods = reply["authMethods"].as_array().into_iter().flatten();
        Self {
            reopening,
            can_close: has("close"),
            mcp_transports: agent["mcpCapabilities"].clone(),
            auth_methods: auth_methods.filter_map(AuthMethod::read).collect(),
        }
    }

    /// The first server of each name that the agent can reach. Every agent takes servers on stdio.
    pub(super) fn reachable<'a>(&self, servers: &'a [Value]) -> Vec<&'a Value> {
        let mut reachable: Vec<&Value> = Vec::new();
        for server in servers {
            let is_supported = match server["type"].as_str() {
                None | Some("stdio") => true,
                Some(transport) => self.mcp_transports[transport] == true,
            };
            if is_supported && reachable.iter().all(|earlier| earlier["name"] != server["name"]) {
                reachable.push(server);
            }
        }
        reachable
    }

    /// The agent's login methods, as a clause for an error message.
    pub(super) fn ways_to_log_in(&self) -> String {
        let name = |method: &AuthMethod| format!("{} ({})", Quoted(&method.id), method.name);
        let names = Vec::from_iter(self.auth_methods.iter().map(name)).join(", ");
        if names.is_empty() {
            "it has no login method, so log in with its own command".to_owned()
        } else {
            format!("its login methods are {names}")
        }
    }
}
