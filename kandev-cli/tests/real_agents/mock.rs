//! A stand-in for the model APIs on loopback, which notes what each prompt ran on.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use crate::answers;

/// Agents also make side requests, so our prompts are told by this word.
pub const MARKER: &str = "kandev-marker";
/// A prompt with this is answered with status 400.
pub const FAIL: &str = "kandev-fail";
/// A prompt with this is answered, in chat completions, with a shell command that makes the file `made`.
pub const TOUCH: &str = "kandev-touch";
/// A prompt with this is answered, in chat completions, with a call of the spawn tool.
pub const SPAWN: &str = "kandev-spawn";

#[derive(Debug, Clone, PartialEq)]
pub struct Prompt {
    pub model: String,
    pub effort: String,
    /// How many of our prompts the conversation holds, this one included.
    pub turns: usize,
}

pub struct Mock {
    pub url: String,
    prompts: Arc<Mutex<Vec<Prompt>>>,
}

impl Mock {
    pub fn start() -> Self {
        let server = Server::http("127.0.0.1:0").unwrap();
        let mock =
            Self { url: format!("http://{}", server.server_addr()), prompts: Arc::default() };
        let prompts = Arc::clone(&mock.prompts);
        std::thread::spawn(move || {
            for (number, mut request) in server.incoming_requests().enumerate() {
                let mut body: Value =
                    serde_json::from_reader(request.as_reader()).unwrap_or_default();
                let mut path = request.url().split('?').next().unwrap().to_owned();
                if let Some((model, call)) =
                    path.strip_prefix("/v1beta/models/").and_then(|rest| rest.split_once(':'))
                {
                    (body["model"], path) = (model.into(), call.to_owned());
                }
                let last = items(&body).last().map(Value::to_string).unwrap_or_default();
                prompts.lock().unwrap().extend(prompt(&body));
                let (status, text) =
                    match answers::to(&path, number, &body, tool_call(&body, &last)) {
                        _ if last.contains(FAIL) => {
                            (400, r#"{"error": {"message": "no"}}"#.to_owned())
                        }
                        Some(text) => (200, text),
                        None => (404, String::new()),
                    };
                let kind =
                    if text.starts_with('{') { "application/json" } else { "text/event-stream" };
                let header = Header::from_bytes("content-type", kind).unwrap();
                let _ = request.respond(
                    Response::from_string(text).with_status_code(status).with_header(header),
                );
            }
        });
        mock
    }

    pub fn take_prompts(&self) -> Vec<Prompt> {
        std::mem::take(&mut self.prompts.lock().unwrap())
    }
}

/// The function that the model calls in answer to the last message. Agents put a server's name before its tools'.
fn tool_call(body: &Value, last: &str) -> Option<Value> {
    let (name, arguments) = if last.contains(TOUCH) {
        ("bash", json!({"command": "touch made", "description": "Makes a file"}))
    } else if last.contains(SPAWN) {
        let mut names =
            body["tools"].as_array()?.iter().filter_map(|tool| tool["function"]["name"].as_str());
        (names.find(|name| name.ends_with("spawn_session_kandev"))?, json!({"prompt": MARKER}))
    } else {
        return None;
    };
    Some(json!({"name": name, "arguments": arguments.to_string()}))
}

fn items(body: &Value) -> &[Value] {
    ["input", "messages", "contents"]
        .iter()
        .find_map(|key| body[key].as_array())
        .map_or(&[], Vec::as_slice)
}

fn prompt(body: &Value) -> Option<Prompt> {
    let from_user = items(body).iter().filter(|item| item["role"] == "user");
    let is_ours: Vec<bool> = from_user.map(|item| item.to_string().contains(MARKER)).collect();
    // Codex, which sends `client_metadata`, has no `tools` for its newer models.
    let is_side_request = !body["text"]["format"].is_null()
        || !body["output_config"]["format"].is_null()
        || body["tools"].is_null() && body["client_metadata"].is_null();
    let efforts =
        [&body["reasoning"]["effort"], &body["output_config"]["effort"], &body["reasoning_effort"]];
    (*is_ours.last()? && !is_side_request).then(|| Prompt {
        model: body["model"].as_str().unwrap().to_owned(),
        effort: efforts.into_iter().find_map(Value::as_str).unwrap_or_default().to_owned(),
        turns: is_ours.iter().filter(|&&is_ours| is_ours).count(),
    })
}
