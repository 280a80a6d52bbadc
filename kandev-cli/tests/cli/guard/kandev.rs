//! A stand-in for Kandev's API on loopback, with one task, one session and one profile.

use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Request, Response, Server};

#[derive(Default)]
pub struct State {
    /// The step that the task is in, if any. Its name is its id too.
    pub step: Option<Value>,
    /// If this is set, logins are on.
    pub token: Option<String>,
    /// So many more requests get a 503.
    pub refusals_left: usize,
    /// The profile's agent.
    agent_name: String,
}

/// It answers nothing while its state is locked.
pub struct MockKandev {
    pub state: Arc<Mutex<State>>,
    server: Arc<Server>,
}

impl MockKandev {
    pub fn start(agent_name: &str) -> Self {
        let state = State { agent_name: agent_name.to_owned(), ..State::default() };
        let kandev = Self {
            state: Arc::new(Mutex::new(state)),
            server: Arc::new(Server::http("127.0.0.1:0").unwrap()),
        };
        let (state, server) = (Arc::clone(&kandev.state), Arc::clone(&kandev.server));
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let (status, body) = state.lock().unwrap().answer(&request);
                let _ = request
                    .respond(Response::from_string(body.to_string()).with_status_code(status));
            }
        });
        kandev
    }

    /// Puts the task in a step that sets this model, or has no rule.
    pub fn move_to(&self, name: &str, model: Option<&str>) {
        let mut state = self.state.lock().unwrap();
        let on_enter = Vec::from_iter(model.map(|model| {
            let rule = json!({"agent_name": state.agent_name, "operation": "set", "model": model});
            json!({"type": "configure_session", "config": {"rules": [rule]}})
        }));
        state.step = Some(
            json!({"id": name, "name": name, "position": 0, "events": {"on_enter": on_enter}}),
        );
    }

    /// Gives a command the variables that Kandev gives an agent.
    pub fn introduce(&self, command: &mut Command) {
        let port = self.server.server_addr().to_ip().unwrap().port();
        command.env("KANDEV_SERVER_PORT", port.to_string()).envs([
            ("KANDEV_TASK_ID", "task"),
            ("KANDEV_SESSION_ID", "session"),
            ("KANDEV_AGENT_PROFILE_ID", "profile"),
        ]);
    }
}

impl Drop for MockKandev {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> (u16, Value) {
        if self.refusals_left > 0 {
            self.refusals_left -= 1;
            return (503, Value::Null);
        }
        let login = request.headers().iter().find(|header| header.field.equiv("Authorization"));
        let login = login.map(|header| header.value.to_string());
        if self.token.as_ref().is_some_and(|token| login != Some(format!("Bearer {token}"))) {
            return (401, json!({"error": format!("{login:?} is no login")}));
        }
        let step = self.step.clone().unwrap_or_default();
        let body = match request.url().trim_start_matches("/api/v1") {
            "/tasks/task" => {
                json!({"id": "task", "workflow_id": "board", "workflow_step_id": step["id"]})
            }
            "/workflows/board" => json!({"id": "board", "name": "Board"}),
            "/workflows/board/workflow/steps" => json!({"steps": [step]}),
            "/task-sessions/session" => json!({"session": {
                "id": "session",
                "agent_profile_id": "profile",
                "metadata": {"origin": "task_initial"},
                "agent_profile_snapshot": {"agent_name": self.agent_name},
            }}),
            "/agents" => {
                json!({"agents": [{"name": self.agent_name, "profiles": [{"id": "profile", "name": "Profile"}]}]})
            }
            path if path.strip_prefix("/workflow/steps/").is_some_and(|id| step["id"] == id) => {
                json!({"step": step})
            }
            _ => return (404, json!({"error": "not found"})),
        };
        (200, body)
    }
}
