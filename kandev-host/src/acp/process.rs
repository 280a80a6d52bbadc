//! An agent on stdio, with its sessions and prompts.

use std::collections::{HashMap, VecDeque};
use std::fmt::{self, Debug, Formatter};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use agent_client_protocol::v1::schema::{
    PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome,
};
use agent_client_protocol::v1::{Dispatch, Responder};
use agent_client_protocol::{ByteStreams, Client, on_receive_dispatch, on_receive_request};
use async_io::Timer;
use async_process::{ChildStdin, ChildStdout};
use futures::channel::oneshot;
use futures_lite::FutureExt;
use kandev_acp_model::Quoted;
use kandev_session::{AgentError, sanitize};
use serde::Serialize;
use serde_json::{Value, json};

use super::child::Child;
use super::request::request;
use super::{AcpSession, Connection};
use crate::lock;

/// How long an agent gets to end by itself, and save its conversation, once its input is closed.
const GRACE: Duration = Duration::from_secs(2);

/// The longest waits for an agent. A prompt has none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timeouts {
    /// For its start, and for opening a session. The default is 60 seconds.
    pub start: Duration,
    /// For the answer to one configuration call. The default is 30 seconds.
    pub call: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { start: Duration::from_secs(60), call: Duration::from_secs(30) }
    }
}

/// Why an agent process is of no use. Text from the agent has been through [`sanitize`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProcessError {
    /// The program could not be started.
    #[error("cannot start the agent {}: {cause}", Quoted(program))]
    Start {
        /// The program, without its arguments, which may hold secrets.
        program: String,
        /// The system's error.
        cause: io::Error,
    },
    /// A request failed.
    #[error("`{method}` failed: {cause}")]
    Request {
        /// The ACP method.
        method: &'static str,
        /// How it failed. For an agent that is gone, the text is its last words on standard error.
        cause: AgentError,
    },
    /// The agent offers neither `session/resume` nor `session/load`.
    #[error("the agent has no way to reopen a session")]
    CannotReopen,
}

/// The end of one prompt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Turn {
    /// ACP's reason, such as `end_turn`.
    pub stop_reason: String,
    /// The text of the agent's answer.
    pub text: String,
}

#[derive(Default)]
struct Inbox {
    /// Each open session, with the text of the answer so far.
    open: HashMap<String, (AcpSession, String)>,
    /// The last option lists of sessions whose opening reply is still to come, oldest first.
    early: VecDeque<Value>,
}

type Sessions = Arc<Mutex<Inbox>>;

/// More sessions than this are never opened at once.
const MOST_EARLY: usize = 64;

/// An agent that runs as a child process. It declines every permission request.
///
/// Dropping it kills the process. On Unix, so does the end of this program by any signal, and the
/// agent's own children go with it.
pub struct AgentProcess {
    connection: Connection,
    sessions: Sessions,
    timeouts: Timeouts,
    reopen_method: Option<&'static str>,
    child: Mutex<Child>,
    /// Dropping it closes the connection.
    stop: Mutex<Option<oneshot::Sender<()>>>,
}

impl AgentProcess {
    /// Starts `command`, whose standard streams it takes over, and initializes the protocol.
    pub async fn launch(command: Command, timeouts: Timeouts) -> Result<Self, ProcessError> {
        let program = command.get_program().to_string_lossy().into_owned();
        let cannot_start = |cause| ProcessError::Start { program: program.clone(), cause };
        let (mut child, stdin, stdout) = Child::spawn(command).map_err(cannot_start)?;
        let sessions = Sessions::default();
        let ((connected, connection), (stop, stopped)) = (oneshot::channel(), oneshot::channel());
        // One of the agent's own children may hold its output open after it has ended.
        let end = child.ended().or(async { _ = stopped.await });
        let driver = drive(ByteStreams::new(stdin, stdout), Arc::clone(&sessions), connected, end);
        thread::Builder::new()
            .name("acp".to_owned())
            .spawn(|| async_io::block_on(driver))
            .map_err(cannot_start)?;
        let connection =
            connection.await.map_err(|_| cannot_start(io::ErrorKind::BrokenPipe.into()))?;

        let (child, stop) = (Mutex::new(child), Mutex::new(Some(stop)));
        let mut process = Self { connection, sessions, timeouts, reopen_method: None, child, stop };
        let params = json!({"protocolVersion": 1, "clientCapabilities": {}});
        let read = |reply: Value| match &reply["protocolVersion"] {
            version if *version == 1 => Ok(reply),
            version => {
                Err(AgentError::Unreadable(format!("it speaks ACP version {version}, not 1")))
            }
        };
        let offers = &process.request("initialize", params, timeouts.start, read).await?["agentCapabilities"];
        process.reopen_method = if offers["sessionCapabilities"]["resume"].is_object() {
            Some("session/resume")
        } else {
            (offers["loadSession"] == true).then_some("session/load")
        };
        Ok(process)
    }

    /// Opens a new conversation in a folder, whose path must be absolute.
    pub async fn new_session(&self, folder: &Path) -> Result<AcpSession, ProcessError> {
        self.open("session/new", None, folder).await
    }

    /// Reopens an earlier conversation. Agents don't keep its settings, and can't reopen one that
    /// never had a prompt.
    pub async fn reopen_session(
        &self,
        id: &str,
        folder: &Path,
    ) -> Result<AcpSession, ProcessError> {
        self.open(
            self.reopen_method.ok_or(ProcessError::CannotReopen)?,
            Some(id.to_owned()),
            folder,
        )
        .await
    }

    /// Sends a prompt, and waits for the turn to end.
    pub async fn prompt(&self, session: &AcpSession, text: &str) -> Result<Turn, ProcessError> {
        let (sessions, id) = (Arc::clone(&self.sessions), session.id().to_owned());
        let take_answer =
            move || lock(&sessions).open.get_mut(&id).map(|(_, answer)| std::mem::take(answer));
        take_answer();
        let params = json!({"sessionId": session.id(), "prompt": [{"type": "text", "text": text}]});
        let read = move |reply: Value| {
            let stop_reason = reply["stopReason"].as_str().unwrap_or_default().to_owned();
            Ok(Turn { stop_reason, text: take_answer().unwrap_or_default() })
        };
        self.request("session/prompt", params, Duration::MAX, read).await
    }

    /// Closes the agent's input, and gives it two seconds to end before it is killed.
    pub async fn shut_down(self) {
        self.stop().await;
    }

    pub(super) async fn stop(&self) {
        drop(lock(&self.stop).take());
        let ended = lock(&self.child).wait(GRACE);
        ended.await;
        lock(&self.child).kill();
    }

    pub(super) fn is_alive(&self) -> bool {
        self.connection.termination().is_none() && lock(&self.child).is_running()
    }

    pub(super) fn forget(&self, session: &AcpSession) {
        lock(&self.sessions).open.remove(session.id());
    }

    async fn open(
        &self,
        method: &'static str,
        id: Option<String>,
        folder: &Path,
    ) -> Result<AcpSession, ProcessError> {
        let mut params = json!({"cwd": folder.to_string_lossy(), "mcpServers": []});
        if let Some(id) = &id {
            params["sessionId"] = json!(id);
            lock(&self.sessions).open.remove(id);
        }
        let (connection, sessions, timeout) =
            (self.connection.clone(), Arc::clone(&self.sessions), self.timeouts.call);
        let read = move |reply: Value| {
            let id = id.as_deref().or(reply["sessionId"].as_str());
            let id =
                id.ok_or_else(|| AgentError::Unreadable("it has no `sessionId`".to_owned()))?;
            let session = AcpSession::new(connection, id, &reply, timeout);
            let mut inbox = lock(&sessions);
            let early = inbox.early.iter().position(|update| update["sessionId"] == id);
            if let Some(update) = early.and_then(|index| inbox.early.remove(index))
                && !session.has_list()
            {
                session.observe(&update);
            }
            inbox.open.insert(id.to_owned(), (session.clone(), String::new()));
            Ok(session)
        };
        self.request(method, params, self.timeouts.start, read).await
    }

    async fn request<T: Send + 'static>(
        &self,
        method: &'static str,
        params: Value,
        timeout: Duration,
        read: impl FnOnce(Value) -> Result<T, AgentError> + Send + 'static,
    ) -> Result<T, ProcessError> {
        let cause = match request(&self.connection, (method, params), timeout, read)
            .await
            .map_err(|failure| failure.error)
        {
            Ok(result) => return Ok(result),
            Err(AgentError::Disconnected(_)) => {
                // Its last words may still be in the pipe.
                Timer::after(Duration::from_millis(50)).await;
                let words = Some(sanitize(&lock(&self.child).last_words()))
                    .filter(|words| !words.is_empty());
                AgentError::Disconnected(words.unwrap_or_else(|| "it closed its output".to_owned()))
            }
            Err(AgentError::Refused(text)) => AgentError::Refused(sanitize(&text)),
            Err(AgentError::Unavailable(text)) => AgentError::Unavailable(sanitize(&text)),
            Err(AgentError::Unreadable(text)) => AgentError::Unreadable(sanitize(&text)),
            Err(other) => other,
        };
        Err(ProcessError::Request { method, cause })
    }
}

impl Debug for AgentProcess {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentProcess").field("timeouts", &self.timeouts).finish_non_exhaustive()
    }
}

/// Runs the connection. How it ends reaches callers through their requests.
async fn drive(
    streams: ByteStreams<ChildStdin, ChildStdout>,
    sessions: Sessions,
    connected: oneshot::Sender<Connection>,
    end: impl Future<Output = ()>,
) {
    let decline = async |request: RequestPermissionRequest,
                         responder: Responder<RequestPermissionResponse>,
                         _| {
        let once =
            request.options.iter().find(|option| option.kind == PermissionOptionKind::RejectOnce);
        let outcome = once.map_or(RequestPermissionOutcome::Cancelled, |option| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
                option.option_id.clone(),
            ))
        });
        responder.respond(RequestPermissionResponse::new(outcome))
    };
    let receive = async move |message: Dispatch, _| match message {
        Dispatch::Notification(message) => {
            if message.method == "session/update" {
                update(&sessions, &message.params);
            }
            Ok(())
        }
        Dispatch::Request(_, responder) => {
            responder.respond_with_error(agent_client_protocol::Error::method_not_found())
        }
        Dispatch::Response(result, router) => router.route_with_result(result),
    };
    let client = Client
        .v1()
        .on_receive_request(decline, on_receive_request!())
        .on_receive_dispatch(receive, on_receive_dispatch!());
    let main = async |connection: Connection| {
        let _ = connected.send(connection);
        end.await;
        Ok(())
    };
    let _ = client.connect_with(streams, main).await;
}

fn update(sessions: &Sessions, params: &Value) {
    let Inbox { open, early } = &mut *lock(sessions);
    let Some((session, answer)) = params["sessionId"].as_str().and_then(|id| open.get_mut(id))
    else {
        if params["update"]["sessionUpdate"] == "config_option_update" {
            early.retain(|older| older["sessionId"] != params["sessionId"]);
            early.push_back(params.clone());
            early.drain(..early.len().saturating_sub(MOST_EARLY));
        }
        return;
    };
    if params["update"]["sessionUpdate"] == "agent_message_chunk" {
        answer.push_str(params["update"]["content"]["text"].as_str().unwrap_or_default());
    } else {
        session.observe(params);
    }
}
