//! A stand-in for Kandev's server.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// Serves each path's reply, and merges a write into the workflow `w`.
pub struct Server {
    pub address: String,
    pub replies: Arc<Mutex<Value>>,
}

impl Server {
    /// One board, whose Review has no rule, and two profiles.
    pub fn start() -> Self {
        let profiles =
            ["sol", "luna"].map(|id| json!({"id": id, "name": id, "model": id, "mode": "ask"}));
        let models = json!({"type": "select", "id": "model", "current_value": "sol", "options": [{"value": "sol"}, {"value": "luna"}]});
        let review = json!({"id": "s", "workflow_id": "w", "name": "Review", "position": 0, "events": {"on_enter": [{"type": "auto_start_agent"}]}});
        let replies = Arc::new(Mutex::new(json!({
            "/health": {"service": "kandev", "version": "v0.95.1"},
            "/workspaces": {"workspaces": [{"id": "h", "name": "Home"}]},
            "/workflows/w": {"id": "w", "name": "Ship", "agent_profile_id": ""},
            "/workspaces/h/workflow-steps": {"steps": [review]},
            "/workflows/w/workflow/steps": {"steps": [review]},
            "/workflows/w/tasks": {"tasks": []},
            "/agents": {"agents": [{"name": "codex-acp", "profiles": profiles}]},
            "/agent-profiles/sol/mcp-config": {},
            "/agent-profiles/luna/mcp-config": {},
            "/agents/available": {"agents": [{"name": "codex-acp", "model_config": {"config_options": [models]}}]},
        })));
        let listener = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let (address, shared) =
            (format!("http://{}", listener.server_addr()), Arc::clone(&replies));
        std::thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let mut replies = shared.lock().unwrap();
                let path = request.url().split('?').next().unwrap().replace("/api/v1", "");
                if let Ok(Value::Object(fields)) = serde_json::from_reader(request.as_reader()) {
                    replies[&path].as_object_mut().unwrap().extend(fields);
                }
                replies["/workflows"] = json!({"workflows": [replies["/workflows/w"]]});
                request
                    .respond(tiny_http::Response::from_string(replies[&path].to_string()))
                    .unwrap();
            }
        });
        Self { address, replies }
    }

    pub fn edit(&self, edit: impl FnOnce(&mut Value)) {
        edit(&mut self.replies.lock().unwrap());
    }

    pub fn default_profile(&self) -> Value {
        self.replies.lock().unwrap()["/workflows/w"]["agent_profile_id"].clone()
    }
}
