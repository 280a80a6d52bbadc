//! Passes the client's messages on. A prompt waits for the watcher, and later messages wait behind it.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use kandev_acp_model::Field;
use kandev_session::Cancellation;
use serde::Deserialize;
use serde_json::{Value, json};

use super::calls::{self, Calls, ClientCall};
use super::from_agent::ToClient;
use super::watcher::{ClientSetting, Job, Verdict};
use crate::acp::AcpSession;

/// How often to check whether a waiting prompt may go on.
const TICK: Duration = Duration::from_millis(10);
/// An agent may answer a call only once the client has answered one of the agent's. When a prompt has waited this long
/// for such an answer, the client's replies go first.
const PATIENCE: Duration = Duration::from_millis(500);
/// The pause before changed settings are announced a second time.
const REPETITION_DELAY: Duration = Duration::from_millis(300);

const INVALID_REQUEST: i32 = -32600;
const INTERNAL_ERROR: i32 = -32603;
const REQUEST_CANCELLED: i32 = -32800;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    id: Option<Value>,
    method: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Body {
    params: Params,
}

/// Each field takes any JSON, so that one of an unexpected type doesn't hide the others.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    session_id: Value,
    config_id: Value,
    value: Value,
    model_id: Value,
    mode_id: Value,
    request_id: Value,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// A line, and as much of its message as matters. A line that isn't a JSON object has an empty head.
struct Line {
    bytes: Vec<u8>,
    head: Head,
    params: Params,
    arrived: Instant,
}

impl Line {
    fn read(bytes: Vec<u8>) -> Self {
        let is_object = bytes.trim_ascii_start().starts_with(b"{");
        let json: &[u8] = if is_object { &bytes } else { &[] };
        let head: Head = serde_json::from_slice(json).unwrap_or_default();
        let needs_params = head
            .method
            .as_ref()
            .is_some_and(|method| method.starts_with("session/") || method.starts_with("$/"));
        let body: Body = if needs_params {
            serde_json::from_slice(json).unwrap_or_default()
        } else {
            Body::default()
        };
        Self { head, params: body.params, bytes, arrived: Instant::now() }
    }

    fn is(&self, method: &str) -> bool {
        self.head.method.as_deref() == Some(method)
    }

    fn is_reply(&self) -> bool {
        self.head.method.is_none() && self.head.id.is_some()
    }

    /// The reply to a JSON-RPC batch that has a session's request. Its calls may run in any order, so it can't be checked.
    fn refusal_of_batch(&self) -> Option<Value> {
        let batch: Vec<Value> = serde_json::from_slice(&self.bytes).ok()?;
        let requests = Vec::from_iter(
            batch
                .iter()
                .filter(|message| message["method"].is_string() && !message["id"].is_null()),
        );
        if !requests.iter().any(|request| text(&request["method"]).starts_with("session/")) {
            return None;
        }
        let message = "kandev-workflow: a batch can't be checked; send each request by itself";
        let error = json!({"code": INVALID_REQUEST, "message": message});
        Some(
            requests
                .iter()
                .map(|request| json!({"jsonrpc": "2.0", "id": request["id"], "error": error}))
                .collect(),
        )
    }

    /// If this line cancels an earlier prompt, the answer that the prompt gets: its key in the reply, and its value.
    fn answer_to(&self, prompt: &Self) -> Option<(&'static str, Value)> {
        if self.is("session/cancel") && self.params.session_id == prompt.params.session_id {
            Some(("result", json!({"stopReason": "cancelled"})))
        } else if self.is("$/cancel_request")
            && prompt.head.id.as_ref() == Some(&self.params.request_id)
        {
            Some((
                "error",
                json!({"code": REQUEST_CANCELLED, "message": "the request was cancelled"}),
            ))
        } else {
            None
        }
    }
}

enum Event {
    Line(Box<Line>),
    /// The client's output has ended.
    End,
    Verdict(Box<AcpSession>, Cancellation, Verdict),
}

/// Writes the client's lines to the agent, and queues those that must wait.
struct Forwarder {
    calls: Arc<Calls>,
    client: Arc<ToClient>,
    events: SyncSender<Event>,
    queue: VecDeque<Line>,
    /// Set while the watcher decides about a prompt, which is at the queue's front unless it has been cancelled.
    question: Option<Cancellation>,
}

/// Starts two threads: one reads the client's lines, and the other forwards them.
pub(super) fn start(
    input: impl Read + Send + 'static,
    calls: Arc<Calls>,
    client: Arc<ToClient>,
) -> io::Result<()> {
    let (events, due_events) = mpsc::sync_channel(16);
    let mut forwarder =
        Forwarder { calls, client, events: events.clone(), queue: VecDeque::new(), question: None };
    thread::Builder::new().spawn(move || forwarder.run(&due_events))?;
    thread::Builder::new().spawn(move || read_lines(input, &events))?;
    Ok(())
}

/// Sends an event for each line, and one for the input's end. It stops early if the forwarder has gone.
fn read_lines(input: impl Read, events: &SyncSender<Event>) {
    let mut input = BufReader::with_capacity(64 << 10, input);
    loop {
        let mut bytes = Vec::new();
        let has_ended = input.read_until(b'\n', &mut bytes).is_err() || bytes.is_empty();
        let event = if has_ended { Event::End } else { Event::Line(Box::new(Line::read(bytes))) };
        if events.send(event).is_err() || has_ended {
            return;
        }
    }
}

fn notify(client: &ToClient, session: &AcpSession, update: &Value) {
    let params = json!({"sessionId": session.id(), "update": update});
    client.send(&json!({"jsonrpc": "2.0", "method": "session/update", "params": params}));
}

impl Forwarder {
    fn run(&mut self, events: &Receiver<Event>) {
        let mut has_ended = false;
        while !has_ended || !self.queue.is_empty() {
            let event = if self.queue.is_empty() {
                events.recv().ok()
            } else {
                events.recv_timeout(TICK).ok()
            };
            match event {
                Some(Event::Line(line)) => self.queue.push_back(*line),
                Some(Event::End) => has_ended = true,
                Some(Event::Verdict(session, cancellation, verdict)) => {
                    self.conclude(&session, &cancellation, verdict)
                }
                None => {}
            }
            self.advance();
        }
        self.calls.close();
    }

    /// Passes on all that need not wait.
    fn advance(&mut self) {
        while let Some(line) = self.queue.pop_front() {
            if let Some(refusal) = line.refusal_of_batch() {
                self.client.send(&refusal);
            } else if !line.is("session/prompt") {
                self.pass_on(&line);
            } else if let Some((key, answer)) =
                self.queue.iter().find_map(|later| later.answer_to(&line))
            {
                if let Some(question) = &self.question {
                    question.cancel();
                }
                self.answer(&line, key, answer);
            } else {
                if self.question.is_none() && !self.calls.awaits_reply() {
                    self.ask(&line);
                }
                let is_stuck = line.arrived.elapsed() > PATIENCE && self.calls.awaits_reply();
                self.queue.push_front(line);
                if is_stuck {
                    self.let_replies_pass();
                }
                return;
            }
        }
    }

    /// Asks the watcher about a prompt. The verdict comes back as an event.
    fn ask(&mut self, prompt: &Line) {
        self.calls.note_overdue_calls();
        let session = self.calls.session(&text(&prompt.params.session_id));
        let cancellation = Cancellation::new();
        self.question = Some(cancellation.clone());
        let answer = {
            let events = self.events.clone();
            let session = Box::new(session.clone());
            let cancellation = cancellation.clone();
            move |verdict| drop(events.send(Event::Verdict(session, cancellation, verdict)))
        };
        self.calls.give(Job::Prompt(session, cancellation, Box::new(answer)));
    }

    fn let_replies_pass(&mut self) {
        for line in std::mem::take(&mut self.queue) {
            if line.is_reply() {
                self.pass_on(&line);
            } else {
                self.queue.push_back(line);
            }
        }
    }

    /// Acts on a verdict. The client is told what the watcher has changed, even if the prompt has been cancelled.
    fn conclude(&mut self, session: &AcpSession, cancellation: &Cancellation, verdict: Verdict) {
        if verdict.has_changed_settings {
            self.announce_settings(session);
        }
        for line in verdict.lines {
            let text = format!("`{}`\n\n", line.replace('`', "'").replace(char::is_control, " "));
            let chunk = json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}});
            notify(&self.client, session, &chunk);
        }
        self.question = None;
        if cancellation.is_cancelled() {
            return;
        }
        let Some(prompt) = self.queue.pop_front() else { return };
        match verdict.hold {
            Some(message) => {
                self.answer(&prompt, "error", json!({"code": INTERNAL_ERROR, "message": message}))
            }
            None => self.pass_on(&prompt),
        }
    }

    /// Kandev now and then loses an update that comes as a session's first turn starts. So the settings that the agent has
    /// by then are told once more.
    fn announce_settings(&self, session: &AcpSession) {
        let calls = Arc::clone(&self.calls);
        let client = Arc::clone(&self.client);
        let session = session.clone();
        let announce = move || {
            for update in calls.updates(&session) {
                notify(&client, &session, &update);
            }
        };
        announce();
        // If no thread can be started, the client has still been told once.
        let _ = thread::Builder::new().spawn(move || {
            thread::sleep(REPETITION_DELAY);
            announce();
        });
    }

    /// Replies to a prompt in the agent's place. `key` is `result` or `error`.
    fn answer(&self, prompt: &Line, key: &str, answer: Value) {
        if let Some(id) = &prompt.head.id {
            self.client.send(&json!({"jsonrpc": "2.0", "id": id, key: answer}));
        }
    }

    fn pass_on(&self, line: &Line) {
        // Replies are matched by no other kind of id.
        let id = line.head.id.as_ref().filter(|id| id.is_string() || id.is_i64());
        if let Some(id) = id
            && let Some(call) = self.call_in(line)
        {
            self.calls.expect(id, call);
        }
        // An agent that has ended is noticed by its exit.
        let _ = self.calls.write(&line.bytes);
    }

    /// The line's call, if it opens a session or changes a setting.
    fn call_in(&self, Line { head, params, .. }: &Line) -> Option<ClientCall> {
        let session_id = text(&params.session_id);
        let session = || self.calls.session(&session_id);
        let setting = match head.method.as_deref()? {
            "session/new" | "session/fork" => return Some(ClientCall::Open(None)),
            "session/load" | "session/resume" => {
                return Some(ClientCall::Open(Some(session_id)));
            }
            "session/set_config_option" => params
                .value
                .as_str()
                .map(|value| calls::setting(&session(), &text(&params.config_id), value)),
            "session/set_model" => Some(ClientSetting::Value(Field::Model, text(&params.model_id))),
            "session/set_mode" => Some(ClientSetting::Mode(text(&params.mode_id))),
            _ => return None,
        };
        Some(ClientCall::Set { revision: session().revision(), session_id, setting })
    }
}
