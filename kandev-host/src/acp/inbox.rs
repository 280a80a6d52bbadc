//! What an agent has sent about each of its sessions.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Instant;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::Shared;
use kandev_acp_model::Field;
use kandev_session::{Cancellation, Cost, Tokens, Usage};
use serde_json::Value;

use super::{AcpSession, tokens};

/// The longest line, and the longest answer. Model APIs take at most about half of this, images included.
pub(super) const MOST_BYTES: usize = 64 << 20;
/// How many updates are kept for sessions whose opening replies are still to come.
const MOST_EARLY: usize = 128;

/// The updates that are not output. Any other message counts as work.
const NO_WORK: [&str; 6] = [
    "available_commands_update",
    "config_option_update",
    "current_mode_update",
    "session_info_update",
    "usage_update",
    "user_message_chunk",
];

#[derive(Default)]
pub(super) struct Inbox {
    pub(super) open: HashMap<String, Mailbox>,
    /// For each session whose opening reply is still to come, its last option list and usage.
    early: VecDeque<Value>,
    /// The protocol version in the first reply. The ACP crate withholds one that isn't ours.
    pub(super) version: Option<Value>,
    /// Whether a line that was too long has ended the connection.
    pub(super) has_overflowed: bool,
}

/// What the agent has sent about one open session.
pub(super) struct Mailbox {
    session: AcpSession,
    /// The text of the answer so far.
    pub(super) answer: String,
    message_id: Value,
    pub(super) usage: Option<Usage>,
    /// The sum of the tokens that came with the turn's chunks, as from Qwen.
    pub(super) tokens: Option<Tokens>,
    pub(super) heard_at: Instant,
    pub(super) is_in_turn: bool,
    /// Whether the last turn has had any output or request.
    pub(super) has_worked: bool,
    /// The model that Claude names for the turn.
    pub(super) served_by: Option<String>,
    /// The model that the agent has announced in this turn, and not yet worked on.
    pub(super) announced: Option<String>,
    /// Each announced model that the agent has worked on in this turn.
    pub(super) worked_on: BTreeSet<String>,
    /// Ends once the last prompt has its reply, whether or not anybody waits for that. It is shared, so that
    /// it is still here after a waiter has given up.
    pub(super) turn_end: Option<Shared<oneshot::Receiver<()>>>,
    /// Raised as the turn is cancelled, which ends its permission requests.
    pub(super) cancellation: Cancellation,
    /// How many permission requests wait for the host. The agent isn't silent meanwhile.
    pub(super) open_requests: usize,
}

impl Inbox {
    pub(super) fn add(&mut self, session: &AcpSession) {
        let mut mailbox = Mailbox {
            session: session.clone(),
            answer: String::new(),
            message_id: Value::Null,
            usage: None,
            tokens: None,
            heard_at: Instant::now(),
            is_in_turn: false,
            has_worked: false,
            served_by: None,
            announced: None,
            worked_on: BTreeSet::new(),
            turn_end: None,
            cancellation: Cancellation::new(),
            open_requests: 0,
        };
        // If the opening reply has a list, that list is newer than any early one.
        let has_list = session.has_list();
        for params in self.early.iter().filter(|params| params["sessionId"] == session.id()) {
            if !has_list || params["update"]["sessionUpdate"] == "usage_update" {
                mailbox.update(params);
            }
        }
        self.early.retain(|params| params["sessionId"] != session.id());
        self.open.insert(session.id().to_owned(), mailbox);
    }

    /// Keeps the first reply's protocol version. Call it with each message, before the ACP crate gets that.
    pub(super) fn note_version(&mut self, message: &str) {
        if self.version.is_none() {
            let message: Value = serde_json::from_str(message).unwrap_or_default();
            self.version = message.get("result").map(|result| result["protocolVersion"].clone());
        }
    }

    /// The mailbox of the open session that a message is about.
    pub(super) fn mailbox_for(&mut self, params: &Value) -> Option<&mut Mailbox> {
        self.open.get_mut(params["sessionId"].as_str()?)
    }

    /// Takes any notification or request.
    pub(super) fn hear(&mut self, method: &str, params: &Value) {
        let kind = &params["update"]["sessionUpdate"];
        if let Some(mailbox) = self.mailbox_for(params) {
            let is_empty = params["update"]["content"]["text"] == "";
            let is_work = !is_empty && !NO_WORK.iter().any(|idle_kind| kind == idle_kind);
            if is_work {
                mailbox.has_worked = true;
                if let Some(model) = mailbox.announced.take() {
                    mailbox.worked_on.insert(model);
                }
            }
            mailbox.heard_at = Instant::now();
            if method == "session/update" {
                mailbox.update(params);
            }
        } else if kind == "config_option_update" || kind == "usage_update" {
            self.keep_early(params);
        }
    }

    /// Keeps an update for a session that isn't open yet, in place of its last update of the same kind.
    fn keep_early(&mut self, params: &Value) {
        let id = &params["sessionId"];
        let kind = &params["update"]["sessionUpdate"];
        self.early.retain(|old| old["sessionId"] != *id || old["update"]["sessionUpdate"] != *kind);
        self.early.push_back(params.clone());
        let excess = self.early.len().saturating_sub(MOST_EARLY);
        self.early.drain(..excess);
    }
}

impl Mailbox {
    /// Forgets the last turn, as a new prompt goes out.
    pub(super) fn start_turn(
        &mut self,
        turn_end: oneshot::Receiver<()>,
        cancellation: Cancellation,
    ) {
        self.answer = String::new();
        self.heard_at = Instant::now();
        self.is_in_turn = true;
        self.tokens = None;
        self.served_by = None;
        self.has_worked = false;
        self.announced = None;
        self.worked_on.clear();
        self.turn_end = Some(turn_end.shared());
        self.cancellation = cancellation;
    }

    fn update(&mut self, params: &Value) {
        let update = &params["update"];
        match update["sessionUpdate"].as_str() {
            Some("agent_message_chunk") => {
                self.tokens =
                    Tokens::sum(self.tokens, tokens::read(&update["_meta"]["usage"], None));
                self.append(&update["messageId"], &update["content"]["text"])
            }
            Some("usage_update") => self.update_usage(update),
            _ => {
                self.session.observe(params);
                if self.is_in_turn && update["sessionUpdate"] == "config_option_update" {
                    self.announced = self.model();
                }
            }
        }
    }

    fn update_usage(&mut self, update: &Value) {
        if let Some(model) = update["_meta"]["_claude/model"].as_str() {
            self.served_by = Some(model.to_owned());
        }
        let Some(used) = update["used"].as_u64() else { return };
        let Some(size) = update["size"].as_u64() else { return };
        // An agent may give the cost in only some of a turn's updates.
        let cost = read_cost(&update["cost"]).or_else(|| self.usage.take()?.cost);
        self.usage = Some(Usage::new(used, size, cost));
    }

    fn model(&self) -> Option<String> {
        Some(self.session.list()?.value(&Field::Model)?.to_owned())
    }

    /// The models that have answered, going by the turn's updates. Any that the agent has run on and left again
    /// outrank the one that Claude names, since the list no longer shows them.
    pub(super) fn take_served_by(&mut self) -> Option<Vec<String>> {
        let named = self.served_by.take();
        let current = self.model();
        let earlier_models = Vec::from_iter(
            self.worked_on.iter().filter(|model| Some(*model) != current.as_ref()).cloned(),
        );
        if earlier_models.is_empty() {
            named.map(|model| vec![model])
        } else {
            Some(earlier_models)
        }
    }

    fn append(&mut self, message_id: &Value, text: &Value) {
        let Some(text) = text.as_str().filter(|text| !text.is_empty()) else { return };
        if self.answer.len() >= MOST_BYTES {
            return;
        }
        let starts_message = *message_id != self.message_id && !message_id.is_null();
        if starts_message {
            if !self.answer.is_empty() {
                self.answer.push_str("\n\n");
            }
            self.message_id = message_id.clone();
        }
        self.answer.push_str(text);
    }
}

fn read_cost(cost: &Value) -> Option<Cost> {
    Cost::new(cost["amount"].as_f64()?, cost["currency"].as_str()?)
}
