//! How the simulated agent takes a prompt.

use std::io::{self, BufRead, Write};

use kandev_acp_model::Field;
use serde_json::{Value, json};

use super::{INTERNAL_ERROR, LATE, Peer, Reply};
use crate::{Habit, Moment};

impl<R: BufRead, W: Write> Peer<'_, R, W> {
    /// Sends one chunk of the agent's answer.
    fn say(&mut self, session: &Value, message_id: Option<&str>, text: &str) -> io::Result<()> {
        let content = json!({"type": "text", "text": text});
        self.wire.notify(session, json!({"sessionUpdate": "agent_message_chunk", "messageId": message_id, "content": content}))
    }

    pub(super) fn log_turn(&self, params: &Value) -> io::Result<()> {
        if !self.agent.has(&Habit::LogsTurns) {
            return Ok(());
        }
        let blocks = params["prompt"].as_array().into_iter().flatten();
        let mut turn = json!(self.agent.current());
        turn["prompt"] =
            json!(String::from_iter(blocks.filter_map(|block| block["text"].as_str())));
        turn["session"] = params["sessionId"].clone();
        // In one write, so that agents can share a log.
        io::stderr().write_all(format!("{turn}\n").as_bytes())
    }

    pub(super) fn prompt(&mut self, id: &Value, session: &Value) -> io::Result<Reply> {
        let agent = self.agent;
        self.turns += 1;
        if agent.has(&Habit::WritesEndlessLine) {
            self.wire.write_endless_line()?;
        } else if agent.has(&Habit::StallsForGood) {
            return Ok(Reply::Silence);
        } else if agent.has(&Habit::StallsUntilCancelled) && self.turns == 1 {
            self.stalled = Some(id.clone());
            return Ok(Reply::Silence);
        }
        if let Some(has_output) = agent.failure() {
            self.say(session, None, if has_output { "Let me see. " } else { "" })?;
            io::stderr().write_all(b"the quota is used up\n")?;
            return Ok(Reply::Error(INTERNAL_ERROR, "429 Too Many Requests".to_owned()));
        }
        let mut text = agent.current().to_string();
        if agent.has(&Habit::NamesMcpServers) {
            text = format!("{text}; servers: {}", self.mcp_servers.join(", "));
        }
        if agent.has(&Habit::AsksPermission) {
            let decision = self.ask_permission(session)?;
            text = format!("{text}; permission: {decision}");
        }
        if agent.fall_back() {
            self.announce_options(session, Moment::Before)?;
        }
        self.write_answer(session, &text)?;
        if let Some(usage) = agent.charge() {
            let mut update = json!(usage);
            update["sessionUpdate"] = json!("usage_update");
            let moment =
                if agent.has(&Habit::ReportsUsageLate) { Moment::After } else { Moment::Before };
            self.announce(session, update, moment)?;
        }
        Ok(self.end_turn())
    }

    /// Ends a stalled turn that the client has cancelled.
    pub(super) fn cancel(&mut self, session: &Value) -> io::Result<Reply> {
        if self.agent.has(&Habit::AnswersAfterCancel) {
            std::thread::sleep(LATE);
            self.say(session, None, "Too late. ")?;
        }
        Ok(Reply::Result(json!({"stopReason": "cancelled"})))
    }

    /// Asks the client for a permission, and gives the id of the option that it chose, or null.
    fn ask_permission(&mut self, session: &Value) -> io::Result<Value> {
        let rejection =
            if self.agent.has(&Habit::OnlyRejectsAlways) { "reject_always" } else { "reject_once" };
        let options = ["allow_once", rejection]
            .map(|kind| json!({"optionId": kind, "name": kind, "kind": kind}));
        let params =
            json!({"sessionId": session, "toolCall": {"toolCallId": "call"}, "options": options});
        self.wire.send(
            json!({"id": "permission", "method": "session/request_permission", "params": params}),
        )?;
        let answer = self.wire.receive()?.unwrap_or_default();
        Ok(answer["result"]["outcome"]["optionId"].clone())
    }

    /// Sends the answer's text. With [`Habit::AnswersOn`], an update of the model comes before and after it.
    fn write_answer(&mut self, session: &Value, text: &str) -> io::Result<()> {
        let agent = self.agent;
        let temporary_model = agent.find(|habit| match habit {
            Habit::AnswersOn(model) => Some(model),
            _ => None,
        });
        if let Some(model) = temporary_model {
            let list = agent.shown().with_value(&Field::Model, model);
            let update = json!({"sessionUpdate": "config_option_update", "configOptions": list});
            self.announce(session, update, Moment::Before)?;
        }
        if agent.has(&Habit::AnswersInTwoMessages) {
            self.say(session, Some("1"), "Work")?;
            self.say(session, Some("1"), "ing.")?;
            self.say(session, Some("2"), text)?;
        } else {
            self.say(session, None, text)?;
        }
        if temporary_model.is_some() {
            self.announce_options(session, Moment::Before)?;
        }
        Ok(())
    }

    /// The reply to a prompt that has been answered.
    fn end_turn(&mut self) -> Reply {
        let agent = self.agent;
        let mut reply = json!({"stopReason": agent.stop_reason()});
        if let Some(other) = agent.stand_in() {
            reply["_meta"] = json!({"quota": {"model_usage": [{"model": other}]}});
        }
        if agent.has(&Habit::ReportsTokens) {
            let last = std::mem::replace(&mut self.last_model, agent.current().model);
            let written = if last.is_some() && last != self.last_model { 900 } else { 30 };
            reply["usage"] = json!({"inputTokens": 100, "outputTokens": 50, "cachedReadTokens": 600,
                "cachedWriteTokens": written, "totalTokens": 750 + written});
        }
        Reply::Result(reply)
    }
}
