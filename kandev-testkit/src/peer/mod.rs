//! The simulated agent on the other end of an ACP connection.

mod turn;
mod wire;

use std::io::{self, BufRead, Write};
use std::time::Duration;

use kandev_acp_model::{Capabilities, Field};
use kandev_session::AgentError;
use serde_json::{Value, json};

use crate::{Habit, Moment, SimulatedAgent};
use wire::Wire;

/// How long after a reply a late update comes.
const LATE: Duration = Duration::from_millis(30);

const AUTH_REQUIRED: i32 = -32000;
const INTERNAL_ERROR: i32 = -32603;
const INVALID_PARAMS: i32 = -32602;
const METHOD_NOT_FOUND: i32 = -32601;

/// How the agent answers a request.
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
        let mut peer = Peer {
            agent: self,
            wire: Wire { agent: self, input: input.lines(), output },
            sessions: 0,
            turns: 0,
            last_model: None,
            mcp_servers: Vec::new(),
            stalled: None,
            late: None,
            is_logged_in: false,
            has_model_picker: false,
        };
        while let Some(message) = peer.wire.receive()? {
            let (id, reply) = match (message.get("id"), message["method"].as_str()) {
                (Some(id), Some(method)) => {
                    (id.clone(), peer.answer(id, method, &message["params"])?)
                }
                (None, Some("session/cancel")) => {
                    let Some(id) = peer.stalled.take() else { continue };
                    (id, peer.cancel(&message["params"]["sessionId"])?)
                }
                _ => continue,
            };
            match reply {
                Reply::Result(result) => peer.wire.send(json!({"id": id, "result": result}))?,
                Reply::Error(code, message) => {
                    peer.wire
                        .send(json!({"id": id, "error": {"code": code, "message": message}}))?;
                }
                Reply::Silence => {}
                Reply::Exit => break,
            }
            if let Some((session, update)) = peer.late.take() {
                std::thread::sleep(LATE);
                peer.wire.notify(&session, update)?;
            }
        }
        Ok(())
    }
}

/// The agent's side of one connection.
struct Peer<'a, R, W> {
    agent: &'a SimulatedAgent,
    wire: Wire<'a, R, W>,
    sessions: usize,
    turns: usize,
    /// With [`Habit::ReportsTokens`], the model of the last turn.
    last_model: Option<String>,
    /// The names of the session's MCP servers.
    mcp_servers: Vec<String>,
    /// The id of a prompt that waits to be cancelled.
    stalled: Option<Value>,
    /// A session, and an update that follows the reply.
    late: Option<(Value, Value)>,
    is_logged_in: bool,
    has_model_picker: bool,
}

impl<R: BufRead, W: Write> Peer<'_, R, W> {
    /// Sends an update now, or keeps it until after the reply.
    fn announce(&mut self, session: &Value, update: Value, moment: Moment) -> io::Result<()> {
        if moment == Moment::Before {
            return self.wire.notify(session, update);
        }
        self.late = Some((session.clone(), update));
        Ok(())
    }

    fn announce_options(&mut self, session: &Value, moment: Moment) -> io::Result<()> {
        let update =
            json!({"sessionUpdate": "config_option_update", "configOptions": self.options()});
        self.announce(session, update, moment)
    }

    /// The id of the login method, if the agent needs a login.
    fn login_method(&self) -> Option<&str> {
        self.agent
            .find(|habit| if let Habit::NeedsLogin(id) = habit { Some(id.as_str()) } else { None })
    }

    fn answer(&mut self, id: &Value, method: &str, params: &Value) -> io::Result<Reply> {
        let agent = self.agent;
        let session = &params["sessionId"];
        let text = |key: &str| params[key].as_str().unwrap_or_default();
        let done = || Reply::Result(json!({}));
        let is_legacy = agent.has(&Habit::HasLegacyModels);
        if let Some(servers) = params["mcpServers"].as_array() {
            self.mcp_servers = servers
                .iter()
                .filter_map(|server| Some(server["name"].as_str()?.to_owned()))
                .collect();
        }
        Ok(match method {
            "initialize" => self.initialize(params),
            "authenticate" if self.login_method() == Some(text("methodId")) => {
                self.is_logged_in = true;
                done()
            }
            _ if self.login_method().is_some() && !self.is_logged_in => {
                Reply::Error(AUTH_REQUIRED, "Authentication required".to_owned())
            }
            "session/new" => self.new_session()?,
            "session/load" if agent.has(&Habit::FailsToReopen) => {
                Reply::Error(INTERNAL_ERROR, "Internal error".to_owned())
            }
            "session/load" if !agent.has(&Habit::CannotReopen) => {
                let reply = self.open(session, Value::Null, Habit::ReopensWithoutList)?;
                agent.reopen();
                self.sessions += 1;
                reply
            }
            "session/resume" if agent.has(&Habit::FailsResume) => {
                Reply::Error(INTERNAL_ERROR, "Internal error".to_owned())
            }
            "session/close" if agent.has(&Habit::OffersClose) => done(),
            "session/set_mode" => match agent.take_mode(text("modeId")) {
                Ok(()) => done(),
                Err(error) => failure(error),
            },
            "session/set_config_option" => {
                let is_model =
                    self.options().model().is_some_and(|model| model.id == text("configId"));
                let field = if is_model { Field::Model } else { Field::option(text("configId")) };
                self.set(session, &field, text("value"))?
            }
            "session/set_model" if is_legacy || agent.takes_unlisted_models() => {
                match self.set(session, &Field::Model, text("modelId"))? {
                    Reply::Result(_) => done(),
                    other => other,
                }
            }
            "session/prompt" => {
                self.log_turn(params)?;
                self.prompt(id, session)?
            }
            _ => Reply::Error(METHOD_NOT_FOUND, "method not found".to_owned()),
        })
    }

    fn initialize(&mut self, params: &Value) -> Reply {
        self.has_model_picker =
            params["clientCapabilities"]["_meta"]["parameterizedModelPicker"] == true;
        let version = self.agent.find(|habit| {
            if let Habit::SpeaksVersion(version) = habit { Some(*version) } else { None }
        });
        let offered = |habit: Habit| self.agent.has(&habit).then(|| json!({}));
        Reply::Result(json!({
            "protocolVersion": version.unwrap_or(1),
            "agentCapabilities": {
                "loadSession": !self.agent.has(&Habit::CannotReopen),
                "sessionCapabilities": {"resume": offered(Habit::FailsResume), "close": offered(Habit::OffersClose)},
            },
            "authMethods": Vec::from_iter(self.login_method().map(|id| json!({"id": id, "name": "Log in"}))),
        }))
    }

    fn new_session(&mut self) -> io::Result<Reply> {
        self.sessions += 1;
        let prefix = self.agent.find(|habit| match habit {
            Habit::PrefixesSessions(prefix) => Some(prefix.as_str()),
            _ => None,
        });
        let session = json!(format!("{}session-{}", prefix.unwrap_or_default(), self.sessions));
        self.open(&session, json!({"sessionId": session}), Habit::OpensWithoutList)
    }

    /// The `configOptions` that this client is shown.
    fn options(&self) -> Capabilities {
        let list = self.agent.shown();
        if self.agent.has(&Habit::NeedsModelPicker) && !self.has_model_picker {
            list.model().into_iter().cloned().collect()
        } else if self.agent.has(&Habit::HasLegacyModels) {
            list.other_options().cloned().collect()
        } else {
            list
        }
    }

    /// Starts a session at the defaults, and adds what it offers to `reply`. `without_list` makes the habit that
    /// keeps the options out of this kind of reply.
    fn open(
        &mut self,
        session: &Value,
        mut reply: Value,
        without_list: fn(Option<Moment>) -> Habit,
    ) -> io::Result<Reply> {
        self.agent.restart();
        if self.agent.has(&without_list(Some(Moment::Before))) {
            self.announce_options(session, Moment::Before)?;
        } else if self.agent.has(&without_list(Some(Moment::After))) {
            self.announce_options(session, Moment::After)?;
        } else if !self.agent.has(&without_list(None)) {
            reply["configOptions"] = json!(self.options());
        }
        if self.agent.has(&Habit::HasLegacyModels)
            && let Some(model) = self.agent.shown().model()
        {
            let models: Value = model
                .choices
                .iter()
                .map(|model| json!({"modelId": model.value, "name": model.name}))
                .collect();
            reply["models"] =
                json!({"currentModelId": model.current_value, "availableModels": models});
        }
        let legacy_modes = self.agent.find(|habit| match habit {
            Habit::HasLegacyModes(modes) => Some(modes),
            _ => None,
        });
        if let Some(modes) = legacy_modes {
            let listed = Value::from_iter(modes.iter().map(|id| json!({"id": id, "name": id})));
            reply["modes"] = json!({"currentModeId": modes.first(), "availableModes": listed});
        }
        Ok(Reply::Result(reply))
    }

    fn set(&mut self, session: &Value, field: &Field, value: &str) -> io::Result<Reply> {
        let result = self.agent.call(field, value);
        if result.is_ok() && self.agent.has(&Habit::NotifiesBeforeReply) {
            self.announce_options(session, Moment::Before)?;
        }
        if result.is_ok() && self.agent.has(&Habit::NotifiesAfterReply) {
            self.announce_options(session, Moment::After)?;
        }
        Ok(match result {
            Ok(Some(_)) => Reply::Result(json!({"configOptions": self.options()})),
            Ok(None) => Reply::Result(json!({})),
            Err(error) => failure(error),
        })
    }
}

/// What an agent does on the wire for a client to see this error.
fn failure(error: AgentError) -> Reply {
    match error {
        AgentError::Refused(message) => Reply::Error(INVALID_PARAMS, message),
        AgentError::Unavailable(message) => Reply::Error(AUTH_REQUIRED, message),
        AgentError::Unreadable(text) => Reply::Result(json!({"configOptions": text})),
        AgentError::Disconnected(_) => Reply::Exit,
        _ => Reply::Silence,
    }
}
