//! A real agent calls `spawn_session_kandev` on the example server.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::kind::Kind;
use crate::mock::SPAWN;
use crate::sandbox::Sandbox;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn copilot_spawns_a_helper_on_the_workflows_default() {
    let sandbox = Sandbox::new(&[Kind::Copilot]);
    let default = json!({"agent_name": "Copilot", "model": "mock/gpt-5.4-mini"});
    let steps = json!([{"name": "Work", "position": 0}]);
    let board = json!({"version": 1, "type": "kandev_workflow", "workflows": [{"name": "W", "agent_profile": default, "steps": steps}]});
    std::fs::write(sandbox.path("flow.json"), board.to_string()).unwrap();

    let program =
        Path::new(env!("CARGO_BIN_EXE_kandev-workflow")).with_file_name("examples/server");
    let agent = format!("copilot={}", sandbox.line(Kind::Copilot));
    let mut command = sandbox.command(program.to_str().unwrap());
    command.args(["127.0.0.1:0", "../kandev.db", "../flow.json", &agent]).stdout(Stdio::piped());
    let mut server = Server(command.spawn().unwrap());
    let line = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let url = |path: &str| format!("{}/tasks/t/{path}", line.trim_start_matches("listening on "));
    let http = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
    let post = |path: &str, body: &str| {
        http.post(url(path)).content_type("application/json").send(body).map(drop)
    };
    let get = |path: &str| -> Value {
        serde_json::from_reader(http.get(url(path)).call().unwrap().into_body().into_reader())
            .unwrap()
    };

    post("step", r#"{"step": "Work"}"#).unwrap();
    let deadline = Instant::now() + Duration::from_secs(120);
    std::thread::scope(|scope| {
        scope.spawn(|| post("prompt", SPAWN).unwrap());
        let turns = || {
            get("history")
                .as_array()
                .unwrap()
                .iter()
                .filter(|event| event["cause"] == "prompt")
                .count()
        };
        while turns() < 2 && Instant::now() < deadline {
            if !get("progress").pointer("/question").unwrap().is_null() {
                post("permission", "true").unwrap();
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    });
    let history = get("history").to_string();
    assert!(history.contains(r#""occasion":"spawned""#), "{history}");
    // Only the helper's prompt has the marker.
    assert_eq!(sandbox.seen(), ["gpt-5.4-mini medium #1"]);
}
