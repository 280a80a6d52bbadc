//! `kandev-workflow probe`, and how a real agent is started.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use kandev_acp_model::Quoted;
use kandev_session::sanitize;
use kandev_workflow::host::acp::{AgentProcess, Timeouts};

use crate::args::Probe;
use crate::error::{Error, Exit, tell};
use crate::input;
use crate::output::Output;

/// Real agents take several seconds to start, however quickly they answer afterwards.
const LEAST_START: Duration = Duration::from_secs(15);

pub fn timeouts(call: Option<Duration>) -> Timeouts {
    let mut timeouts = Timeouts::default();
    if let Some(call) = call {
        (timeouts.call, timeouts.start) = (call, call.max(LEAST_START));
    }
    timeouts
}

pub fn command(line: &str) -> Result<Command, Error> {
    let words = shlex::split(line).unwrap_or_default();
    let (program, arguments) = words.split_first().ok_or(Error::AgentCommand)?;
    let mut command = Command::new(program);
    command.args(arguments);
    Ok(command)
}

pub async fn execute(arguments: &Probe, output: &mut Output) -> Result<Exit, Error> {
    let folder = std::env::current_dir()
        .map_err(|cause| Error::Read { file: "the current folder".to_owned(), cause })?;
    let process = AgentProcess::launch(
        command(arguments.agent.as_deref().unwrap_or_default())?,
        timeouts(arguments.timeout),
    )
    .await?;
    if let Some(method) = &arguments.auth {
        process.authenticate(method).await?;
    }
    let survey = process.new_session(&folder).await?.survey().await;
    process.shut_down().await;
    let survey = survey.map_err(|error| Error::Unlisted(sanitize(&error.to_string())))?;
    if survey.capabilities.options().is_empty() {
        tell("note: the agent lists no models and no options");
    }
    for (model, error) in &survey.missed {
        tell(&format!(
            "note: the options of {} are unknown: {}",
            Quoted(model),
            sanitize(&error.to_string())
        ));
    }
    output.json(&BTreeMap::from([(
        input::family_id(arguments.family.as_deref().unwrap_or_default()),
        survey.capabilities,
    )]))?;
    Ok(Exit::Success)
}
