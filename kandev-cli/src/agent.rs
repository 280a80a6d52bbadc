//! A real agent, and the `probe` and `simulate` commands.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use kandev_acp_model::{Capabilities, Field};
use kandev_host::acp::{AcpSession, AgentProcess, Timeouts};
use kandev_session::{Agent, AgentError};
use kandev_testkit::{Conversation, SimulatedAgent};

use crate::args::{Probe, Simulate};
use crate::error::{Error, Exit, tell};
use crate::input;
use crate::output::Output;

/// Real agents take several seconds to start, however quickly they answer afterwards.
const LEAST_START: Duration = Duration::from_secs(15);

/// An agent's process, and the conversation in it.
pub struct RealAgent {
    pub process: AgentProcess,
    pub session: AcpSession,
    folder: PathBuf,
}

/// Which conversation to open.
pub enum Opening {
    New,
    /// The one with this ACP id, if an id was stored.
    Earlier(Option<String>),
}

impl RealAgent {
    pub async fn start(
        command_line: &str,
        timeout: Option<Duration>,
        opening: Opening,
    ) -> Result<Self, Error> {
        let words = shlex::split(command_line).unwrap_or_default();
        let (program, arguments) = words.split_first().ok_or(Error::AgentCommand)?;
        let mut command = Command::new(program);
        command.args(arguments);
        let mut timeouts = Timeouts::default();
        if let Some(timeout) = timeout {
            (timeouts.call, timeouts.start) = (timeout, timeout.max(LEAST_START));
        }
        let folder = std::env::current_dir()
            .map_err(|cause| Error::Read { file: "the current folder".to_owned(), cause })?;
        let process = AgentProcess::launch(command, timeouts).await?;
        if let Opening::Earlier(id) = opening {
            let why = match id {
                Some(id) => match process.reopen_session(&id, &folder).await {
                    Ok(session) => return Ok(Self { process, session, folder }),
                    Err(error) => error.to_string(),
                },
                None => "its ACP id is not stored".to_owned(),
            };
            tell(&format!(
                "note: cannot reopen the task's conversation ({why}); starting a new one with the stored settings"
            ));
        }
        Ok(Self { session: process.new_session(&folder).await?, process, folder })
    }
}

impl Agent for RealAgent {
    async fn capabilities(&self) -> Result<Option<Capabilities>, AgentError> {
        self.session.capabilities().await
    }

    async fn set(&self, field: &Field, value: &str) -> Result<Option<Capabilities>, AgentError> {
        self.session.set(field, value).await
    }
}

impl Conversation for RealAgent {
    async fn reset(&mut self) -> Result<(), AgentError> {
        let session = self.process.new_session(&self.folder).await;
        self.session = session.map_err(|error| AgentError::Disconnected(error.to_string()))?;
        Ok(())
    }
}

pub async fn probe(arguments: &Probe, output: &mut Output) -> Result<Exit, Error> {
    let agent = RealAgent::start(&arguments.agent, arguments.timeout, Opening::New).await?;
    let list = agent.capabilities().await.ok().flatten().unwrap_or_default();
    agent.process.shut_down().await;
    output.json(&BTreeMap::from([(input::family_id(&arguments.family), list)]))?;
    Ok(Exit::Success)
}

pub fn simulate(arguments: Simulate, output: &mut Output) -> Result<Exit, Error> {
    let offered = input::capabilities(&arguments.capabilities)?;
    let agent = SimulatedAgent::new(input::offered_by(&offered, &arguments.family)?.clone());
    arguments
        .habits
        .into_iter()
        .fold(agent, SimulatedAgent::with)
        .serve(io::stdin().lock(), output)?;
    Ok(Exit::Success)
}
