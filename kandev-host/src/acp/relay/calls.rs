//! The calls whose replies a relay looks out for, and the sessions that they are about.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::process::ChildStdin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use kandev_acp_model::Field;
use serde_json::{Value, json};

use super::watcher::{ClientSetting, Job, Opening};
use crate::acp::AcpSession;
use crate::acp::request::Link;
use crate::lock;

/// The longest wait for the answer to one configuration call, ours or the client's.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Takes a reply's `result` or its `error`.
type ReplyReader = Box<dyn FnOnce(Result<Value, Value>) + Send>;

/// A call of the client's that bears on a session's settings.
pub(super) enum ClientCall {
    /// Opens a session. It has the session's id, unless the agent is to choose one.
    Open(Option<String>),
    /// Sets a value. `setting` is `None` if the value isn't text. `revision` counts the lists that came before the call.
    Set { session_id: String, setting: Option<ClientSetting>, revision: u64 },
}

/// A call that the agent has yet to answer.
struct Pending {
    caller: Caller,
    /// The session that the call may change. `None` for a call that opens one.
    session_id: Option<String>,
    sent: Instant,
}

enum Caller {
    /// The reader is taken when the reply comes.
    Relay(Option<ReplyReader>),
    Client(Arc<ClientCall>),
}

impl Pending {
    fn opens_session(&self) -> bool {
        match &self.caller {
            Caller::Client(call) => matches!(**call, ClientCall::Open(_)),
            Caller::Relay(_) => false,
        }
    }
}

/// A session whose settings the relay follows.
struct Watched {
    session: AcpSession,
    /// The last `configOptions` as the agent wrote them.
    raw_options: Value,
}

#[derive(Default)]
struct State {
    /// By the JSON of their ids.
    pending: HashMap<String, Pending>,
    sessions: HashMap<String, Watched>,
    /// Options that were announced before the reply that opened their session, by its id.
    early_options: HashMap<String, Value>,
}

/// What the relay's threads share: the agent's input, the unanswered calls, and the sessions.
pub(in crate::acp) struct Calls {
    to_agent: Mutex<Option<ChildStdin>>,
    state: Mutex<State>,
    jobs: Sender<Job>,
    /// Our ids begin with this random text, so that they are nobody else's.
    id_prefix: String,
    next_id: AtomicU64,
}

impl Calls {
    pub(super) fn new(to_agent: ChildStdin, jobs: Sender<Job>) -> Self {
        let id_prefix =
            format!("kandev-workflow-{:016x}", RandomState::new().hash_one(std::process::id()));
        Self {
            to_agent: Mutex::new(Some(to_agent)),
            state: Mutex::default(),
            jobs,
            id_prefix,
            next_id: AtomicU64::new(0),
        }
    }

    pub(super) fn write(&self, line: &[u8]) -> io::Result<()> {
        lock(&self.to_agent).as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(line)
    }

    /// Ends the agent's input.
    pub(super) fn close(&self) {
        lock(&self.to_agent).take();
    }

    /// The agent's output has ended, so no reply will come.
    pub(super) fn abandon(&self) {
        lock(&self.state).pending.clear();
    }

    /// Queues a job for the watcher.
    pub(super) fn give(&self, job: Job) {
        // The watcher's thread ends only after the last sender.
        let _ = self.jobs.send(job);
    }

    /// Sends a request of our own. `read` is dropped if no reply can come.
    pub(in crate::acp) fn send(&self, method: &str, params: Value, read: ReplyReader) {
        let id =
            json!(format!("{}-{}", self.id_prefix, self.next_id.fetch_add(1, Ordering::Relaxed)));
        let line = format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        );
        let session_id = params["sessionId"].as_str().map(str::to_owned);
        let pending =
            Pending { caller: Caller::Relay(Some(read)), session_id, sent: Instant::now() };
        lock(&self.state).pending.insert(id.to_string(), pending);
        if self.write(line.as_bytes()).is_err() {
            lock(&self.state).pending.remove(&id.to_string());
        }
    }

    /// Looks out for the reply to a call of the client's.
    pub(super) fn expect(&self, id: &Value, call: ClientCall) {
        let session_id = match &call {
            ClientCall::Open(_) => None,
            ClientCall::Set { session_id, .. } => Some(session_id.clone()),
        };
        let pending =
            Pending { caller: Caller::Client(Arc::new(call)), session_id, sent: Instant::now() };
        lock(&self.state).pending.insert(id.to_string(), pending);
    }

    pub(super) fn expects_any(&self) -> bool {
        !lock(&self.state).pending.is_empty()
    }

    /// Whether a call, ours or the client's, may still change a session and is worth waiting for.
    pub(super) fn awaits_reply(&self) -> bool {
        lock(&self.state).pending.values().any(|pending| pending.sent.elapsed() < TIMEOUT)
    }

    /// A call that is overdue may take effect at any time, so its session's settings are unknown until the reply comes.
    pub(in crate::acp) fn note_overdue_calls(&self) {
        let state = lock(&self.state);
        for pending in state.pending.values().filter(|pending| pending.sent.elapsed() >= TIMEOUT) {
            if let Some(watched) = pending.session_id.as_ref().and_then(|id| state.sessions.get(id))
            {
                watched.session.note_overdue_call();
            }
        }
    }

    /// The session with this id. Nothing is known of one that we never saw opened.
    pub(super) fn session(self: &Arc<Self>, id: &str) -> AcpSession {
        let unknown =
            || Watched { session: self.new_session(id, &Value::Null), raw_options: Value::Null };
        lock(&self.state).sessions.entry(id.to_owned()).or_insert_with(unknown).session.clone()
    }

    fn new_session(self: &Arc<Self>, id: &str, reply: &Value) -> AcpSession {
        let session = AcpSession::over(Link::Relay(Arc::downgrade(self)), id, reply, TIMEOUT);
        if let Some(mode) = reply["modes"]["currentModeId"].as_str()
            && session.listed_mode().is_none()
        {
            session.note_mode(mode);
        }
        session
    }

    /// Takes note of a message of the agent's. False if it is a reply to us, which the client must not get.
    pub(super) fn hear(self: &Arc<Self>, mut message: Value) -> bool {
        if message["method"] == "session/update" {
            self.hear_update(&message["params"]);
        }
        if message.get("method").is_some() {
            return true;
        }
        let id = message["id"].to_string();
        let reply = match message.get_mut("error") {
            Some(error) => Err(error.take()),
            None => Ok(message["result"].take()),
        };
        if let Some((caller, session_id)) = self.take_caller(&id) {
            if let Some(session_id) = session_id {
                self.session(&session_id).note_answered_call();
            }
            match caller {
                Caller::Relay(Some(read)) => read(reply),
                Caller::Relay(None) => {}
                Caller::Client(call) => {
                    // A refused call has changed nothing.
                    if let Ok(result) = &reply {
                        self.hear_result(&call, result);
                    }
                }
            }
            // Only now may a prompt stop waiting for the reply.
            lock(&self.state).pending.remove(&id);
        }
        let is_for_us = message["id"].as_str().is_some_and(|id| id.starts_with(&self.id_prefix));
        !is_for_us
    }

    /// Who made the call with this id, and the session that it may change. The call stays pending.
    fn take_caller(&self, id: &str) -> Option<(Caller, Option<String>)> {
        let mut state = lock(&self.state);
        let pending = state.pending.get_mut(id)?;
        let caller = match &mut pending.caller {
            Caller::Relay(read) => Caller::Relay(read.take()),
            Caller::Client(call) => Caller::Client(Arc::clone(call)),
        };
        Some((caller, pending.session_id.take()))
    }

    fn hear_update(&self, notification: &Value) {
        let mut state = lock(&self.state);
        let id = notification["sessionId"].as_str().unwrap_or_default();
        let options = &notification["update"]["configOptions"];
        if options.is_array() && state.pending.values().any(Pending::opens_session) {
            state.early_options.insert(id.to_owned(), options.clone());
        }
        if let Some(watched) = state.sessions.get_mut(id) {
            watched.session.observe(notification);
            watched.remember(options);
        }
    }

    /// The agent has accepted a call of the client's.
    fn hear_result(self: &Arc<Self>, call: &ClientCall, result: &Value) {
        match call {
            ClientCall::Open(asked_id) => self.hear_opened(asked_id.as_deref(), result),
            ClientCall::Set { session_id, setting, revision } => {
                self.hear_set(session_id, setting.as_ref(), *revision, result);
            }
        }
    }

    fn hear_opened(self: &Arc<Self>, asked_id: Option<&str>, result: &Value) {
        let Some(id) = result["sessionId"].as_str().or(asked_id) else { return };
        let mut state = lock(&self.state);
        let mut result = result.as_object().cloned().unwrap_or_default();
        if let Some(options) = state.early_options.remove(id) {
            result.entry("configOptions").or_insert(options);
        }
        let result = Value::Object(result);
        let session = self.new_session(id, &result);
        let opening = Opening { is_new: asked_id.is_none(), list: session.list() };
        self.give(Job::Opened(session.clone(), opening));
        let raw_options = result["configOptions"].clone();
        state.sessions.insert(id.to_owned(), Watched { session, raw_options });
    }

    fn hear_set(
        self: &Arc<Self>,
        session_id: &str,
        setting: Option<&ClientSetting>,
        revision: u64,
        result: &Value,
    ) {
        // The session may have been reopened since the call.
        let session = self.session(session_id);
        self.remember_options(session.id(), result);
        match setting {
            Some(ClientSetting::Value(field, value)) => {
                session.note_reply(result, Some((field, value)), revision)
            }
            Some(ClientSetting::Mode(mode)) => {
                session.note_mode(mode);
                session.note_reply(result, None, revision);
            }
            None => session.note_reply(result, None, revision),
        }
        if let Some(setting) = setting {
            self.give(Job::SetByClient(session.clone(), setting.clone(), session.list()));
        }
    }

    /// Keeps the options that a reply has, for [`Self::updates`].
    pub(in crate::acp) fn remember_options(&self, session_id: &str, result: &Value) {
        if let Some(watched) = lock(&self.state).sessions.get_mut(session_id) {
            watched.remember(&result["configOptions"]);
        }
    }

    /// The `session/update`s that bring a client up to date with a session's settings.
    pub(super) fn updates(&self, session: &AcpSession) -> Vec<Value> {
        let raw_options =
            lock(&self.state).sessions.get(session.id()).map(|watched| watched.raw_options.clone());
        let list = session.list().unwrap_or_default();
        let mut updates = Vec::new();
        if let Some(Value::Array(mut options)) = raw_options {
            // An agent may have taken a value without sending a list.
            for option in options.iter_mut().filter(|option| option["currentValue"].is_string()) {
                let id = option["id"].as_str().unwrap_or_default();
                if let Some(known) = list.options().iter().find(|known| known.id == id) {
                    option["currentValue"] = json!(known.current_value);
                }
            }
            updates
                .push(json!({"sessionUpdate": "config_option_update", "configOptions": options}));
        }
        if let Some(mode) = session.listed_mode().or_else(|| kandev_session::Agent::mode(session)) {
            updates.push(json!({"sessionUpdate": "current_mode_update", "currentModeId": mode}));
        }
        updates
    }
}

impl Watched {
    fn remember(&mut self, options: &Value) {
        if options.as_array().is_some_and(|options| !options.is_empty()) {
            self.raw_options = options.clone();
        }
    }
}

/// What `session/set_config_option` sets with this id and value.
pub(super) fn setting(session: &AcpSession, id: &str, value: &str) -> ClientSetting {
    let list = session.list().unwrap_or_default();
    let value = value.to_owned();
    let option = list.options().iter().find(|option| option.id == id);
    let model_option_id = list.model().map_or("model", |model| &model.id);
    if option.is_some_and(|option| option.is_mode()) {
        ClientSetting::Mode(value)
    } else if id == model_option_id {
        ClientSetting::Value(Field::Model, value)
    } else {
        ClientSetting::Value(Field::option(id), value)
    }
}
