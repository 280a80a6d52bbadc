//! What an agent has sent about each of its sessions.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use kandev_session::{Cost, Tokens, Usage};
use serde_json::Value;

use super::{AcpSession, tokens};

/// The longest line, and the longest answer. Model APIs take at most about half of this, images included.
pub(super) const MOST_BYTES: usize = 64 << 20;
/// Updates of more sessions than this never wait at once for their opening replies.
const MOST_EARLY: usize = 128;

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

pub(super) struct Mailbox {
    session: AcpSession,
    /// The text of the answer so far.
    pub(super) answer: String,
    message_id: Value,
    pub(super) usage: Option<Usage>,
    /// The sum of those that came with the turn's chunks, as from Qwen.
    pub(super) tokens: Option<Tokens>,
    pub(super) heard_at: Instant,
    pub(super) is_in_turn: bool,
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
        };
        // The reply's own list is the newer.
        let has_list = session.has_list();
        for params in self.early.iter().filter(|params| params["sessionId"] == session.id()) {
            if !has_list || params["update"]["sessionUpdate"] == "usage_update" {
                mailbox.update(params);
            }
        }
        self.early.retain(|params| params["sessionId"] != session.id());
        self.open.insert(session.id().to_owned(), mailbox);
    }

    /// Takes each message before the ACP crate does.
    pub(super) fn overhear(&mut self, message: &str) {
        if self.version.is_none() {
            let message: Value = serde_json::from_str(message).unwrap_or_default();
            self.version = message.get("result").map(|result| result["protocolVersion"].clone());
        }
    }

    /// Takes any notification or request.
    pub(super) fn hear(&mut self, method: &str, params: &Value) {
        let (id, kind) = (&params["sessionId"], &params["update"]["sessionUpdate"]);
        if let Some(mailbox) = id.as_str().and_then(|id| self.open.get_mut(id)) {
            mailbox.heard_at = Instant::now();
            if method == "session/update" {
                mailbox.update(params);
            }
        } else if kind == "config_option_update" || kind == "usage_update" {
            self.early
                .retain(|old| (&old["sessionId"], &old["update"]["sessionUpdate"]) != (id, kind));
            self.early.push_back(params.clone());
            self.early.drain(..self.early.len().saturating_sub(MOST_EARLY));
        }
    }
}

impl Mailbox {
    fn update(&mut self, params: &Value) {
        let update = &params["update"];
        match update["sessionUpdate"].as_str() {
            Some("agent_message_chunk") => {
                self.tokens = Tokens::sum(self.tokens, tokens::read(&update["_meta"]["usage"]));
                self.append(&update["messageId"], &update["content"]["text"])
            }
            Some("usage_update") => {
                let Some((used, size)) = update["used"].as_u64().zip(update["size"].as_u64())
                else {
                    return;
                };
                let cost =
                    update["cost"]["amount"].as_f64().zip(update["cost"]["currency"].as_str());
                let cost = cost.and_then(|(amount, currency)| Cost::new(amount, currency));
                // An agent may give the cost in only some of a turn's updates.
                self.usage = Some(Usage::new(used, size, cost.or_else(|| self.usage.take()?.cost)));
            }
            _ => self.session.observe(params),
        }
    }

    fn append(&mut self, message_id: &Value, text: &Value) {
        let Some(text) = text.as_str().filter(|text| !text.is_empty()) else { return };
        if self.answer.len() >= MOST_BYTES {
            return;
        }
        if *message_id != self.message_id && !message_id.is_null() {
            self.answer.push_str(if self.answer.is_empty() { "" } else { "\n\n" });
            self.message_id = message_id.clone();
        }
        self.answer.push_str(text);
    }
}
