//! An agent on stdio, with its sessions.

mod turn;

use std::fmt::{self, Debug, Formatter};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use async_io::Timer;
use futures::channel::oneshot;
use futures_lite::FutureExt;
use kandev_acp_model::Quoted;
use kandev_session::{AgentError, sanitize};
use serde_json::{Value, json};

use super::child::Child;
use super::driver::drive;
use super::hooks::Hooks;
use super::inbox::{Inbox, MOST_BYTES};
use super::offers::{Offers, greeting};
use super::request::{Failure, request};
pub use turn::ProcessTurn;
use turn::cancel_turn;

use super::{AcpSession, AuthMethod, Connection};
use crate::lock;

/// How long an agent gets to end a cancelled turn, to close a session, or to exit once its input is closed.
const GRACE: Duration = Duration::from_secs(2);
/// How long standard error gets to catch up with standard output.
const LAST_WORDS: Duration = Duration::from_millis(50);

/// The longest waits for an agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timeouts {
    /// For its start, and for opening a session. The default is 60 seconds.
    pub start: Duration,
    /// For the answer to one configuration call. The default is 30 seconds.
    pub call: Duration,
    /// For any word during a turn, which is then cancelled. By default there is no limit.
    pub prompt: Option<Duration>,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { start: Duration::from_secs(60), call: Duration::from_secs(30), prompt: None }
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

/// A request's method, and how it failed.
type Failed = (&'static str, Failure);

/// An agent that runs as a child process. It declines every permission request.
///
/// Dropping it kills the process. On Unix, so does the end of this program by any signal, and the
/// agent's own children go with it. A line of over 64 MiB from it ends the connection.
pub struct AgentProcess {
    connection: Connection,
    inbox: Arc<Mutex<Inbox>>,
    timeouts: Timeouts,
    offers: Offers,
    mcp_servers: Vec<Value>,
    child: Mutex<Child>,
    /// Dropping it closes the connection.
    stop: Mutex<Option<oneshot::Sender<()>>>,
}

impl AgentProcess {
    /// Starts `command`, whose standard streams it takes over, and initializes the protocol.
    pub async fn launch(command: Command, timeouts: Timeouts) -> Result<Self, ProcessError> {
        Self::launch_with(command, timeouts, Hooks::default()).await
    }

    pub(super) async fn launch_with(
        command: Command,
        timeouts: Timeouts,
        mut hooks: Hooks,
    ) -> Result<Self, ProcessError> {
        let mcp_servers = std::mem::take(&mut hooks.mcp_servers);
        let program = command.get_program().to_string_lossy().into_owned();
        let cannot_start = |cause| ProcessError::Start { program: program.clone(), cause };
        let (mut child, stdin, stdout) = Child::spawn(command).map_err(cannot_start)?;
        let inbox = Arc::default();
        let (connected, connection) = oneshot::channel();
        let (stop, stopped) = oneshot::channel();
        // A child process of the agent may hold the agent's output open after the agent has ended.
        let end = child.ended().or(async { _ = stopped.await });
        let driver = drive((stdin, stdout), Arc::clone(&inbox), hooks, connected, end);
        thread::Builder::new()
            .name("acp".to_owned())
            .spawn(|| async_io::block_on(driver))
            .map_err(cannot_start)?;
        let connection =
            connection.await.map_err(|_| cannot_start(io::ErrorKind::BrokenPipe.into()))?;

        let process = Self {
            connection,
            inbox,
            timeouts,
            offers: Offers::default(),
            mcp_servers,
            child: Mutex::new(child),
            stop: Mutex::new(Some(stop)),
        };
        let read = |reply| Ok(Offers::read(reply));
        let mut offers = process.request("initialize", greeting(), timeouts.start, read).await;
        if let Some(version) = &lock(&process.inbox).version
            && *version != 1
        {
            let why =
                format!("it speaks ACP protocol version {version}, and we speak only version 1");
            offers = Err(("initialize", AgentError::Unavailable(why).into()));
        }
        Ok(Self { offers: process.explain_failure(offers).await?, ..process })
    }

    /// The ways to log in that the agent offers. None is ever used unasked.
    pub(crate) fn auth_methods(&self) -> &[AuthMethod] {
        &self.offers.auth_methods
    }

    /// Logs in by the method with this id, which may open a browser.
    pub async fn authenticate(&self, method_id: &str) -> Result<(), ProcessError> {
        let method = "authenticate";
        if self.auth_methods().iter().all(|offered| offered.id != method_id) {
            let why = format!("{} is unknown; {}", Quoted(method_id), self.offers.ways_to_log_in());
            return Err(ProcessError::Request { method, cause: AgentError::Refused(why) });
        }
        let params = json!({"methodId": method_id});
        self.explain_failure(self.request(method, params, self.timeouts.start, |_| Ok(())).await)
            .await
    }

    /// Opens a new conversation in a folder, whose path must be absolute.
    pub async fn new_session(&self, folder: &Path) -> Result<AcpSession, ProcessError> {
        self.explain_failure(self.open("session/new", None, folder).await).await
    }

    /// Reopens an earlier conversation, by `session/resume` or else `session/load`. Agents don't keep
    /// all its settings, and most can't reopen one that never had a prompt.
    ///
    /// The inner error is the agent's refusal. The outer error means that the agent wants a login, or did not answer.
    pub(super) async fn reopen(
        &self,
        id: &str,
        folder: &Path,
    ) -> Result<Result<AcpSession, ProcessError>, ProcessError> {
        let mut last = Err(ProcessError::CannotReopen);
        for method in &self.offers.reopening {
            let opened = self.open(method, Some(id.to_owned()), folder).await;
            let is_refused = opened
                .as_ref()
                .is_err_and(|(_, failure)| failure.code.is_some() && !failure.needs_login());
            last = self.explain_failure(opened).await;
            if !is_refused {
                return last.map(Ok);
            }
        }
        Ok(last)
    }

    /// Cancels a session's turn and lets go of it, with `session/close` where the agent offers that. A failure costs only
    /// the agent's memory, so none is reported.
    pub(crate) async fn close_session(&self, session: &AcpSession) {
        let mailbox = lock(&self.inbox).open.remove(session.id());
        if let Some(mailbox) = mailbox
            && mailbox.is_in_turn
        {
            cancel_turn(&self.connection, session, &mailbox.cancellation);
        }
        if self.offers.can_close {
            let params = json!({"sessionId": session.id()});
            let _ = self.request("session/close", params, GRACE, |_| Ok(())).await;
        }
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
        self.connection.termination().is_none()
            && lock(&self.stop).is_some()
            && lock(&self.child).is_running()
    }

    async fn open(
        &self,
        method: &'static str,
        id: Option<String>,
        folder: &Path,
    ) -> Result<AcpSession, Failed> {
        let servers = self.offers.reachable(&self.mcp_servers);
        let mut params = json!({"cwd": folder.to_string_lossy(), "mcpServers": servers});
        if let Some(id) = &id {
            params["sessionId"] = json!(id);
            lock(&self.inbox).open.remove(id);
        }
        let connection = self.connection.clone();
        let inbox = Arc::clone(&self.inbox);
        let timeout = self.timeouts.call;
        let read = move |reply: Value| {
            let id = id.as_deref().or(reply["sessionId"].as_str());
            let id =
                id.ok_or_else(|| AgentError::Unreadable("it has no `sessionId`".to_owned()))?;
            let session = AcpSession::new(connection, id, &reply, timeout);
            lock(&inbox).add(&session);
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
    ) -> Result<T, Failed> {
        let result = request(&self.connection, (method, params), timeout, read).await;
        result.map_err(|failure| (method, failure))
    }

    /// Adds what the process knows of a failure's cause.
    async fn explain_failure<T>(&self, result: Result<T, Failed>) -> Result<T, ProcessError> {
        let (method, failure) = match result {
            Ok(result) => return Ok(result),
            Err(failed) => failed,
        };
        let needs_login = failure.needs_login();
        let cause = match failure.error {
            AgentError::Disconnected(_) if lock(&self.inbox).has_overflowed => {
                AgentError::Disconnected(format!(
                    "it wrote a line of over {} MiB",
                    MOST_BYTES >> 20
                ))
            }
            AgentError::Disconnected(_) => {
                // The agent's last words may still be in the pipe.
                Timer::after(LAST_WORDS).await;
                let words = sanitize(&lock(&self.child).last_words());
                let why = if words.is_empty() { "it closed its output".to_owned() } else { words };
                AgentError::Disconnected(why)
            }
            // The methods come first, as a long text is cut.
            AgentError::Unavailable(text) if needs_login => AgentError::Unavailable(format!(
                "it needs a login, and {}: {}",
                self.offers.ways_to_log_in(),
                sanitize(&text)
            )),
            AgentError::Refused(text) => AgentError::Refused(sanitize(&text)),
            AgentError::Unavailable(text) => AgentError::Unavailable(sanitize(&text)),
            AgentError::Unreadable(text) => AgentError::Unreadable(sanitize(&text)),
            other => other,
        };
        Err(ProcessError::Request { method, cause })
    }
}

impl Debug for AgentProcess {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentProcess").field("timeouts", &self.timeouts).finish_non_exhaustive()
    }
}
