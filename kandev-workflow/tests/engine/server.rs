//! The example backend, twice on one PostgreSQL, over HTTP.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

struct Server(Child, String);

impl Server {
    fn start(habits: &str) -> Self {
        Self::with_board("examples/plan-implement-review.yml", "codex", habits)
    }

    fn with_board(file: &str, family: &str, habits: &str) -> Self {
        let built = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
        let agent = format!(
            "{family}='{}' simulate --capabilities examples/capabilities.json --family {family} {habits}",
            built.join("kandev-workflow").display()
        );
        let database = std::env::var("KANDEV_TEST_POSTGRES_URL").unwrap();
        let mut child = Command::new(built.join("examples/server"))
            .args(["127.0.0.1:0", &database, file, &agent])
            .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))
            .env("MCP_SERVERS", r#"[{"name": "board"}]"#)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self(child, line.trim_start_matches("listening on http://").to_owned())
    }

    fn call(&self, request: &str, body: Value) -> (u16, Value) {
        let (mut stream, body, mut answer) =
            (TcpStream::connect(&self.1).unwrap(), body.to_string(), String::new());
        let headers = format!(
            "host: test\r\nconnection: close\r\ncontent-type: application/json\r\ncontent-length: {}",
            body.len()
        );
        write!(stream, "{request} HTTP/1.1\r\n{headers}\r\n\r\n{body}").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        let body = answer.split_once("\r\n\r\n").unwrap().1;
        (answer[9..12].parse().unwrap(), serde_json::from_str(body).unwrap_or_else(|_| json!(body)))
    }

    fn enter(&self, step: &str) -> (u16, Value) {
        self.call("POST /tasks/http/step", json!({"step": step, "agent": "codex"}))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn two_backends_on_postgres_share_a_task_and_survive_a_kill() {
    let (first, second) = (Server::start(""), Server::start(""));
    let entries = std::thread::scope(|scope| {
        [&first, &second, &first, &second]
            .map(|server| scope.spawn(|| server.enter("Implement").1))
            .map(|entry| entry.join().unwrap())
    });
    assert!(
        entries
            .iter()
            .all(|entry| entry["session"] == 1 && entry["runs_with"]["model"] == "gpt-6-luna"),
        "{entries:?}"
    );
    assert_eq!(entries.iter().filter(|entry| entry["arrival"] == "created").count(), 1);

    let choice = first
        .call("POST /tasks/http/choice", json!({"config_options": {"reasoning_effort": "high"}}))
        .1;
    assert_eq!(choice["fields"][0]["previous"], "medium");
    drop(first);
    let turn = second.call("POST /tasks/http/prompt", json!("Go")).1;
    assert_eq!(turn["text"], "model=gpt-6-luna, mode=agent, reasoning_effort=high");
    assert_eq!(second.enter("Review").1["runs_with"]["model"], "gpt-6.2-sol");
    assert_eq!(second.enter("Nowhere"), (404, json!("the workflow has no step `Nowhere`")));
    let history = second.call("GET /tasks/http/history", json!(null)).1;
    assert_eq!(
        history.as_array().unwrap().last().unwrap()["changes"][0],
        json!({"field": "model", "from": "gpt-6-luna", "to": "gpt-6.2-sol"})
    );
}

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn on_postgres_a_person_allows_a_tool_call_and_sees_the_progress() {
    let server = Server::start("--habit asks_permission --habit names_mcp_servers");
    assert_eq!(server.call("POST /tasks/work/step", json!({"step": "Plan"})).0, 200);
    let progress = || server.call("GET /tasks/work/progress", json!(null)).1;
    let text = std::thread::scope(|scope| {
        let turn =
            scope.spawn(|| server.call("POST /tasks/work/prompt", json!("Go")).1["text"].clone());
        while progress()["question"].is_null() && !turn.is_finished() {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        assert_eq!(server.call("POST /tasks/work/permission", json!(true)).0, 204);
        turn.join().unwrap()
    });
    assert!(
        text.as_str().unwrap().ends_with(r#"servers: board; permission: "allow_once""#),
        "{text}"
    );
    assert_eq!(progress()["updates"][0]["content"]["text"], text);
}

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn on_postgres_the_server_drives_a_board_through_its_rework_loop() {
    let server = Server::with_board("examples/escalate-on-rework.yml", "claude", "");
    let visits = |path: &str, body: Value| {
        let (_, visits) = server.call(&format!("POST /tasks/loop/{path}"), body);
        let visit = |visit: &Value| {
            format!("{} {}", visit["step"], visit["turn"]["model"]).replace('"', "")
        };
        Vec::from_iter(visits.as_array().unwrap().iter().map(visit)).join(", ")
    };
    assert_eq!(visits("run", json!({"step": "First try"})), "First try haiku, Review null");
    assert_eq!(visits("decision", json!("any_reject")), "Review null, Rework opus, Review null");
    assert_eq!(visits("decision", json!("all_approve")), "Review null, Done null");
}
