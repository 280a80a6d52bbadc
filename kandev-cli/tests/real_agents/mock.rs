//! A stand-in for OpenAI's and Anthropic's APIs on loopback, which notes what each prompt ran on.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

/// Both agents also make side requests, so our prompts are told by this word.
pub const MARKER: &str = "kandev-marker";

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
                let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                prompts.lock().unwrap().extend(prompt(&body));
                let (status, kind, text) = match request.url().split('?').next() {
                    Some("/v1/responses") => (200, "text/event-stream", openai(number)),
                    Some("/v1/messages") if body["stream"] == true => {
                        (200, "text/event-stream", anthropic(number, &body))
                    }
                    Some("/v1/messages") => (
                        200,
                        "application/json",
                        message(number, &body, json!([{"type": "text", "text": "ok"}])).to_string(),
                    ),
                    _ => (404, "text/plain", String::new()),
                };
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

fn prompt(body: &Value) -> Option<Prompt> {
    let items = body["input"].as_array().or(body["messages"].as_array())?;
    let is_ours: Vec<bool> = items
        .iter()
        .filter(|item| item["role"] == "user")
        .map(|item| item.to_string().contains(MARKER))
        .collect();
    let is_title = !body["text"]["format"].is_null() || !body["output_config"]["format"].is_null();
    let effort = body["reasoning"]["effort"].as_str().or(body["output_config"]["effort"].as_str());
    (*is_ours.last()? && !is_title).then(|| Prompt {
        model: body["model"].as_str().unwrap().to_owned(),
        effort: effort.unwrap_or_default().to_owned(),
        turns: is_ours.iter().filter(|&&is_ours| is_ours).count(),
    })
}

fn stream(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
        .collect()
}

fn openai(number: usize) -> String {
    let response = json!({"id": format!("resp_{number}")});
    let item = json!({"type": "message", "role": "assistant", "id": format!("msg_{number}"), "content": [{"type": "output_text", "text": "ok"}]});
    stream(&[
        json!({"type": "response.created", "response": response}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": response}),
    ])
}

fn message(number: usize, request: &Value, content: Value) -> Value {
    let stop_reason = content.get(0).map(|_| "end_turn");
    json!({"id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": request["model"],
        "content": content, "stop_reason": stop_reason, "usage": {"input_tokens": 1, "output_tokens": 1}})
}

fn anthropic(number: usize, request: &Value) -> String {
    stream(&[
        json!({"type": "message_start", "message": message(number, request, json!([]))}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "ok"}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}}),
        json!({"type": "message_stop"}),
    ])
}
