//! The engine's agents, as a command for each family.

use std::collections::HashMap;
use std::fmt::{self, Debug, Formatter};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_io::Timer;
use kandev_acp_model::{Configuration, Field, Quoted};
use kandev_rules::Descriptor;
use kandev_session::{
    Agent, AgentError, Agents, Launch, OptionList, Reply, RunningAgent, Tokens, Usage,
};
use serde_json::Value;

use super::hooks::Hooks;
use super::{
    AcpSession, AgentProcess, Decision, PermissionRequest, ProcessError, ProcessTurn, Timeouts,
    served, tokens,
};
use crate::lock;

/// The pause before the second try to reopen a conversation.
const SECOND_TRY: Duration = Duration::from_secs(1);

type MakeCommand = Arc<dyn Fn(&Launch) -> Option<Command> + Send + Sync>;
type ListServers = Arc<dyn Fn(&Launch) -> Vec<Value> + Send + Sync>;

/// [`Agents`] that run on stdio: a process for each active session.
///
/// On Unix, a `/bin/sh` watchdog kills an agent and its children when your process ends, even by `SIGKILL`. An MCP
/// server over HTTP or SSE goes only to an agent that declares that transport. The ACP crate turns on `serde_json`'s
/// `preserve_order` for your whole build.
#[derive(Clone, Default)]
pub struct AcpAgents {
    /// Each family's name as it was given, and its command. Only a launch can resolve a name. The last match counts.
    commands: Vec<(String, MakeCommand)>,
    profiles: HashMap<String, Descriptor>,
    /// Each family's name, and the id of its login method. The last match counts here too.
    logins: Vec<(String, String)>,
    timeouts: Timeouts,
    hooks: Hooks,
    mcp_servers: Option<ListServers>,
}

impl AcpAgents {
    /// No family has a command yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs this for a family, in the current folder. It is split into words, with no shell.
    #[must_use]
    pub fn with(self, family: &str, command_line: &str) -> Self {
        let words = shlex::split(command_line).unwrap_or_default();
        self.with_maker(
            family,
            Arc::new(move |_| {
                let mut command = Command::new(words.first()?);
                command.args(&words[1..]);
                Some(command)
            }),
        )
    }

    /// Runs a command that is made for each launch. The conversation's folder is the command's, so
    /// this is how each task gets a worktree of its own.
    #[must_use]
    pub fn with_command(
        self,
        family: &str,
        make: impl Fn(&Launch) -> Command + Send + Sync + 'static,
    ) -> Self {
        self.with_maker(family, Arc::new(move |launch| Some(make(launch))))
    }

    /// Says what a stored step's `agent_profile_id` stands for.
    #[must_use]
    pub fn with_profile(mut self, id: impl Into<String>, profile: Descriptor) -> Self {
        self.profiles.insert(id.into(), profile);
        self
    }

    /// Logs each of a family's processes in by the agent's method with this id, which may open a browser.
    /// Without it, an agent that wants a login doesn't start, and the error lists its methods.
    #[must_use]
    pub fn with_login(mut self, family: &str, method_id: impl Into<String>) -> Self {
        self.logins.push((family.to_owned(), method_id.into()));
        self
    }

    /// Waits for agents this long.
    #[must_use]
    pub fn with_timeouts(self, timeouts: Timeouts) -> Self {
        Self { timeouts, ..self }
    }

    /// Lets the host answer permission requests; without this, each is rejected. The turn waits for the answer, with no timeout.
    ///
    /// The future runs on the connection's own thread, outside any async runtime. A channel can take the question elsewhere.
    #[must_use]
    pub fn on_permission<F: Future<Output = Decision> + Send + 'static>(
        mut self,
        decide: impl Fn(PermissionRequest) -> F + Send + Sync + 'static,
    ) -> Self {
        self.hooks.decide = Some(Arc::new(move |request| Box::pin(decide(request))));
        self
    }

    /// Gives the host each task's id and ACP's `update` objects as they come: text, thoughts, tool calls and plans. It is called
    /// on the connection's own thread, and must not block.
    #[must_use]
    pub fn on_update(mut self, listen: impl Fn(&str, &Value) + Send + Sync + 'static) -> Self {
        self.hooks.listen = Some(Arc::new(listen));
        self
    }

    /// Names the MCP servers of each launch's conversations, as ACP's `mcpServers` has them.
    ///
    /// A server of type `http` or `sse` goes only to an agent whose `mcpCapabilities` has that transport. To reach every
    /// agent, list a server on stdio with the same name after it: an agent gets the first of each name that it can use.
    #[must_use]
    pub fn with_mcp_servers(
        self,
        list: impl Fn(&Launch) -> Vec<Value> + Send + Sync + 'static,
    ) -> Self {
        Self { mcp_servers: Some(Arc::new(list)), ..self }
    }

    fn with_maker(mut self, family: &str, make: MakeCommand) -> Self {
        self.commands.push((family.to_owned(), make));
        self
    }

    fn command(&self, launch: &Launch) -> Result<Command, String> {
        let Some(family) = &launch.profile.family else {
            let id = launch.profile.id.as_deref().unwrap_or_default();
            return Err(format!("the agent of profile {} is unknown", Quoted(id)));
        };
        let Some((_, make)) = self.commands.iter().rfind(|(name, _)| launch.is_of(name)) else {
            return Err(format!("no command is given for {}", Quoted(family)));
        };
        make(launch).ok_or_else(|| "its command is empty, or has an open quote".to_owned())
    }
}

impl Agents for AcpAgents {
    type Running = AcpConversation;

    async fn start(&self, launch: &Launch) -> Result<AcpConversation, AgentError> {
        let command = self.command(launch).map_err(AgentError::Unavailable)?;
        let folder = std::path::absolute(command.get_current_dir().unwrap_or(Path::new(".")))
            .map_err(|error| AgentError::Unavailable(format!("it has no folder: {error}")))?;
        let mcp_servers = self.mcp_servers.as_ref().map(|list| list(launch)).unwrap_or_default();
        let hooks = Hooks {
            task_id: launch.task_id.clone(),
            session_id: launch.session_id.clone(),
            mcp_servers,
            ..self.hooks.clone()
        };
        let process = Arc::new(
            AgentProcess::launch_with(command, self.timeouts, hooks).await.map_err(unavailable)?,
        );
        if let Some((_, method)) = self.logins.iter().rfind(|(name, _)| launch.is_of(name)) {
            process.authenticate(method).await.map_err(unavailable)?;
        }
        let reopened = match &launch.conversation {
            Some(id) => Some(reopen_with_retry(&process, id, &folder).await.map_err(unavailable)?),
            None => None,
        };
        let (session, reopen_failure) = match reopened {
            Some(Ok(session)) => (session, None),
            Some(Err(refusal)) => {
                let session = process.new_session(&folder).await.map_err(unavailable)?;
                (session, Some(refusal.to_string()))
            }
            None => (process.new_session(&folder).await.map_err(unavailable)?, None),
        };
        let is_gemini = launch.is_of("gemini");
        let total = launch.is_of("copilot-acp").then(Box::default);
        Ok(AcpConversation { process, session, folder, reopen_failure, total, is_gemini })
    }

    fn profile(&self, id: &str) -> Option<Descriptor> {
        self.profiles.get(id).cloned()
    }
}

impl Debug for AcpAgents {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let families = Vec::from_iter(self.commands.iter().map(|(name, _)| name));
        f.debug_struct("AcpAgents").field("families", &families).finish_non_exhaustive()
    }
}

/// As [`AgentProcess::reopen`], with a second try after a refusal.
///
/// Agents give the same error for a lost conversation and for passing trouble, and a new conversation would replace
/// this one for good.
async fn reopen_with_retry(
    process: &AgentProcess,
    id: &str,
    folder: &Path,
) -> Result<Result<AcpSession, ProcessError>, ProcessError> {
    match process.reopen(id, folder).await? {
        Err(ProcessError::Request { cause: AgentError::Refused(_), .. }) => {
            Timer::after(SECOND_TRY).await;
            process.reopen(id, folder).await
        }
        reopened => Ok(reopened),
    }
}

fn unavailable(error: ProcessError) -> AgentError {
    AgentError::Unavailable(match error {
        ProcessError::Request { method, cause: AgentError::Unavailable(why) } => {
            format!("`{method}` failed: {why}")
        }
        error => error.to_string(),
    })
}

/// A conversation that [`AcpAgents`] has started.
#[derive(Debug)]
pub struct AcpConversation {
    process: Arc<AgentProcess>,
    session: AcpSession,
    folder: PathBuf,
    reopen_failure: Option<String>,
    /// The tokens so far, for an agent that reports only their total.
    total: Option<Box<Mutex<Tokens>>>,
    /// Gemini's tokens are read in a way of their own.
    is_gemini: bool,
}

impl AcpConversation {
    /// The tokens of this turn alone. Call it once for each turn, since it moves the running total on.
    fn take_turn_tokens(&self, turn: &ProcessTurn) -> Option<Tokens> {
        let family = if self.is_gemini { Some("gemini") } else { None };
        let reported = tokens::read(&turn.usage, family).or(turn.tokens)?;
        let Some(total) = &self.total else { return Some(reported) };
        let previous_total = std::mem::replace(&mut *lock(total), reported);
        Some(tokens::since(previous_total, reported))
    }
}

impl Agent for AcpConversation {
    async fn capabilities(&self) -> OptionList {
        self.session.capabilities().await
    }

    async fn set(&self, field: &Field, value: &str) -> OptionList {
        self.session.set(field, value).await
    }

    fn applied_profile(&self) -> Option<Configuration> {
        self.session.applied_profile()
    }

    async fn set_unlisted_model(&self, model: &str) -> Option<OptionList> {
        self.session.set_unlisted_model(model).await
    }

    fn mode(&self) -> Option<String> {
        self.session.mode()
    }

    async fn set_mode(&self, mode: &str) -> Result<(), AgentError> {
        self.session.set_mode(mode).await
    }
}

impl RunningAgent for AcpConversation {
    fn conversation(&self) -> Option<&str> {
        Some(self.session.id())
    }

    fn reopen_failure(&self) -> Option<&str> {
        self.reopen_failure.as_deref()
    }

    async fn prompt(&self, text: &str) -> Result<Reply, AgentError> {
        let list = self.session.list();
        match self.process.prompt(&self.session, text).await {
            Ok(turn) => {
                let tokens = self.take_turn_tokens(&turn);
                let mut reply = Reply::new(turn.stop_reason, turn.text);
                reply.served_by =
                    list.and_then(|list| served::other(list.model()?, &turn.served_by));
                reply.tokens = tokens;
                Ok(reply)
            }
            Err(ProcessError::Request { cause, .. }) => Err(cause),
            Err(error) => Err(unavailable(error)),
        }
    }

    async fn finish_cancelled_turn(&self) {
        // An agent that doesn't end the turn is stopped, which `is_alive` then shows.
        let _ = self.process.end_last_turn(&self.session).await;
    }

    fn has_worked(&self) -> bool {
        self.process.has_worked(&self.session)
    }

    fn last_words(&self) -> Option<String> {
        self.process.last_words()
    }

    fn take_usage(&self) -> Option<Usage> {
        self.process.take_usage(&self.session)
    }

    async fn reset(&self) -> Result<Self, AgentError> {
        let session = self.process.new_session(&self.folder).await.map_err(unavailable)?;
        if session.id() != self.session.id() {
            self.process.close_session(&self.session).await;
        }
        Ok(Self {
            process: Arc::clone(&self.process),
            session,
            folder: self.folder.clone(),
            reopen_failure: None,
            total: self.total.as_ref().map(|_| Box::default()),
            is_gemini: self.is_gemini,
        })
    }

    fn is_alive(&self) -> bool {
        self.process.is_alive()
    }

    async fn stop(&self) {
        self.process.stop().await;
    }
}
