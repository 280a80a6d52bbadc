//! The simulated agent on the other end of an ACP connection.

use std::io::{self, BufRead, Write};
use std::time::Duration;

use kandev_acp_model::{Capabilities, Field};
use kandev_session::AgentError;
use serde_json::{Value, json};

use crate::{Habit, Moment, SimulatedAgent};

/// How long after a reply a late update comes.
const LATE: Duration = Duration::from_millis(30);

const AUTH_REQUIRED: i32 = -32000;
const INVALID_PARAMS: i32 = -32602;
const METHOD_NOT_FOUND: i32 = -32601;

enum Reply {
    Result(Value),
    Error(i32, String),
    Silence,
    Exit,
}

impl SimulatedAgent {
    /// Speaks ACP version 1, a message a line, until the input ends. This tests a transport.
    ///
    /// It keeps one session at a time; a new or reopened one has the defaults. The answer to a prompt
    /// is the values in effect, such as `model=luna, effort=max`.
    pub fn serve(&self, input: impl BufRead, output: impl Write) -> io::Result<()> {
        let mut peer =
            Peer { agent: self, input: input.lines(), output, sessions: 0, to_announce: None };
        while let Some(message) = peer.receive()? {
            let (Some(id), Some(method)) = (message.get("id"), message["method"].as_str()) else {
                continue;
            };
            match peer.answer(method, &message["params"])? {
                Reply::Result(result) => peer.send(json!({"id": id, "result": result}))?,
                Reply::Error(code, message) => {
                    peer.send(json!({"id": id, "error": {"code": code, "message": message}}))?;
                }
                Reply::Silence => {}
                Reply::Exit => break,
            }
            if let Some(session) = peer.to_announce.take() {
                std::thread::sleep(LATE);
                peer.notify_options(&session)?;
            }
        }
        Ok(())
    }
}

struct Peer<'a, R, W> {
    agent: &'a SimulatedAgent,
    input: io::Lines<R>,
    output: W,
    sessions: usize,
    /// The session whose options follow the reply.
    to_announce: Option<Value>,
}

impl<R: BufRead, W: Write> Peer<'_, R, W> {
    fn receive(&mut self) -> io::Result<Option<Value>> {
        self.input.next().map(|line| Ok(serde_json::from_str(&line?)?)).transpose()
    }

    fn send(&mut self, mut message: Value) -> io::Result<()> {
        message["jsonrpc"] = json!("2.0");
        self.output.write_all(format!("{message}\n").as_bytes())?;
        self.output.flush()
    }

    fn notify(&mut self, session: &Value, update: Value) -> io::Result<()> {
        self.send(
            json!({"method": "session/update", "params": {"sessionId": session, "update": update}}),
        )
    }

    fn notify_options(&mut self, session: &Value) -> io::Result<()> {
        let update =
            json!({"sessionUpdate": "config_option_update", "configOptions": self.options()});
        self.notify(session, update)
    }

    fn answer(&mut self, method: &str, params: &Value) -> io::Result<Reply> {
        let (session, text) =
            (&params["sessionId"], |key: &str| params[key].as_str().unwrap_or_default());
        let (is_legacy, can_reopen) =
            (self.agent.has(&Habit::HasLegacyModels), !self.agent.has(&Habit::CannotReopen));
        Ok(match method {
            "initialize" => Reply::Result(
                json!({"protocolVersion": 1, "agentCapabilities": {"loadSession": can_reopen}}),
            ),
            "session/new" => {
                self.sessions += 1;
                let session = json!(format!("session-{}", self.sessions));
                self.open(&session, json!({"sessionId": session}), Habit::OpensWithoutList)?
            }
            "session/load" if can_reopen => {
                self.open(session, Value::Null, Habit::ReopensWithoutList)?
            }
            "session/set_mode" => self
                .agent
                .set_mode(text("modeId"))
                .map_or_else(failure, |()| Reply::Result(json!({}))),
            "session/set_config_option" => {
                let is_model =
                    self.agent.list().model().is_some_and(|model| model.id == text("configId"));
                let field = if is_model && !is_legacy {
                    Field::Model
                } else {
                    Field::option(text("configId"))
                };
                self.set(session, &field, text("value"))?
            }
            "session/set_model" if is_legacy => {
                match self.set(session, &Field::Model, text("modelId"))? {
                    Reply::Result(_) => Reply::Result(json!({})),
                    other => other,
                }
            }
            "session/prompt" => self.prompt(session)?,
            _ => Reply::Error(METHOD_NOT_FOUND, "method not found".to_owned()),
        })
    }

    fn options(&self) -> Capabilities {
        let list = self.agent.list();
        if self.agent.has(&Habit::HasLegacyModels) {
            list.other_options().cloned().collect()
        } else {
            list
        }
    }

    fn open(
        &mut self,
        session: &Value,
        mut reply: Value,
        without_list: fn(Option<Moment>) -> Habit,
    ) -> io::Result<Reply> {
        self.agent.restart();
        if self.agent.has(&without_list(Some(Moment::Before))) {
            self.notify_options(session)?;
        } else if self.agent.has(&without_list(Some(Moment::After))) {
            self.to_announce = Some(session.clone());
        } else if !self.agent.has(&without_list(None)) {
            reply["configOptions"] = json!(self.options());
        }
        if let Some(model) =
            self.agent.list().model().filter(|_| self.agent.has(&Habit::HasLegacyModels))
        {
            let models: Value = model
                .choices
                .iter()
                .map(|model| json!({"modelId": model.value, "name": model.name}))
                .collect();
            reply["models"] =
                json!({"currentModelId": model.current_value, "availableModels": models});
        }
        Ok(Reply::Result(reply))
    }

    fn set(&mut self, session: &Value, field: &Field, value: &str) -> io::Result<Reply> {
        let result = self.agent.call(field, value);
        if result.is_ok() && self.agent.has(&Habit::NotifiesBeforeReply) {
            self.notify_options(session)?;
        }
        Ok(match result {
            Ok(Some(_)) => Reply::Result(json!({"configOptions": self.options()})),
            Ok(None) => Reply::Result(json!({})),
            Err(error) => failure(error),
        })
    }

    fn prompt(&mut self, session: &Value) -> io::Result<Reply> {
        let mut text = self.agent.current().to_string();
        if self.agent.has(&Habit::AsksPermission) {
            let options = ["allow_once", "reject_once"]
                .map(|kind| json!({"optionId": kind, "name": kind, "kind": kind}));
            let params = json!({"sessionId": session, "toolCall": {"toolCallId": "call"}, "options": options});
            self.send(json!({"id": "permission", "method": "session/request_permission", "params": params}))?;
            let answer = self.receive()?.unwrap_or_default();
            text = format!("{text}; permission: {}", answer["result"]["outcome"]["optionId"]);
        }
        if self.agent.fall_back() {
            self.notify_options(session)?;
        }
        self.notify(session, json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}))?;
        Ok(Reply::Result(json!({"stopReason": "end_turn"})))
    }
}

fn failure(error: AgentError) -> Reply {
    match error {
        AgentError::Refused(message) => Reply::Error(INVALID_PARAMS, message),
        AgentError::Unavailable(message) => Reply::Error(AUTH_REQUIRED, message),
        AgentError::Unreadable(text) => Reply::Result(json!({"configOptions": text})),
        AgentError::Disconnected(_) => Reply::Exit,
        _ => Reply::Silence,
    }
}
