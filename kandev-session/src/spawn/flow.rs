//! A single call of the tool that spawns a session.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Candidates, Launcher, SessionToStart, SpawnError, SpawnTask, Spawned, launch_profile};
use crate::sanitize;

/// The session that calls the tool. The default is unknown: the payload then names it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Caller {
    /// The id of the calling session's task.
    pub task_id: String,
    /// The calling session's id.
    pub session_id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    prompt: Option<String>,
    agent_profile_id: Option<String>,
    name: Option<String>,
    task_id: Option<String>,
    sender_task_id: Option<String>,
    sender_session_id: Option<String>,
}

/// The sender's id under `key`: what the host knows, or else what the payload claims. A claim that contradicts the
/// host is an error.
fn sender(key: &str, known: &str, claimed: Option<String>) -> Result<String, SpawnError> {
    match claimed.filter(|claimed| !claimed.is_empty() && claimed != known) {
        None => Ok(known.to_owned()),
        Some(claimed) if known.is_empty() => Ok(claimed),
        Some(_) => Err(SpawnError::BadRequest(format!("`{key}` is not the caller's"))),
    }
}

/// Runs the tool with the arguments that the agent sent.
///
/// Kandev's handler gets them with `sender_task_id` and `sender_session_id` added: pass that payload with
/// [`Caller::default`]. Unless the sender's session is found in its task, it gives no profile and [`SessionToStart`]
/// doesn't name it.
pub async fn call(
    launcher: &impl Launcher,
    caller: &Caller,
    arguments: &Value,
) -> Result<Spawned, SpawnError> {
    // Serde would read a struct from a JSON list too, so the arguments are read as a map first.
    let arguments = Map::deserialize(arguments)
        .and_then(Arguments::deserialize)
        .map_err(|error| SpawnError::BadRequest(sanitize(&error.to_string())))?;
    let is_session_claimed = caller.session_id.is_empty();
    let mut caller = Caller {
        task_id: sender("sender_task_id", &caller.task_id, arguments.sender_task_id)?,
        session_id: sender("sender_session_id", &caller.session_id, arguments.sender_session_id)?,
    };
    let task_id = arguments.task_id.filter(|id| !id.is_empty());
    let task_id = task_id.unwrap_or_else(|| caller.task_id.clone());
    let prompt = arguments.prompt.unwrap_or_default();
    let required =
        [("task_id", &task_id), ("prompt", &prompt), ("sender_task_id", &caller.task_id)];
    if let Some((name, _)) = required.into_iter().find(|(_, value)| value.is_empty()) {
        return Err(SpawnError::Missing(name));
    }

    let target = task(launcher, &task_id).await?;
    let is_callers_task = task_id == caller.task_id;
    if !is_callers_task
        && task(launcher, &caller.task_id).await?.workspace_id != target.workspace_id
    {
        return Err(SpawnError::OtherWorkspace(task_id));
    }
    let step = target.step.unwrap_or_default();
    let mut candidates = Candidates {
        step: step.pinned,
        workflow_default: step.workflow_default,
        requested: arguments.agent_profile_id.unwrap_or_default(),
        caller: String::new(),
        primary: target.primary_profile_id,
    };
    let may_inherit = is_callers_task && candidates.requested.is_empty();
    if (may_inherit || is_session_claimed) && !caller.session_id.is_empty() {
        let found = launcher.session(&caller.session_id).await;
        // A failed look-up is an error only if the profile may depend on it.
        let found = if may_inherit { found? } else { found.ok().flatten() };
        let is_foreign = match &found {
            Some(session) => session.task_id != caller.task_id,
            None => is_session_claimed,
        };
        if is_foreign {
            caller.session_id.clear();
        } else if may_inherit {
            candidates.caller = found.map(|session| session.agent_profile_id).unwrap_or_default();
        }
    }
    let profile = launch_profile(&candidates).ok_or(SpawnError::NoProfile)?;

    let launch = SessionToStart { task_id, prompt, profile, caller };
    let spawned = launcher.launch(&launch).await?;
    if let Some(name) = arguments.name.as_deref().map(str::trim).filter(|name| !name.is_empty()) {
        // The session runs, with or without its name.
        let _ = launcher.rename(&spawned.session_id, name).await;
    }
    with_profile(launcher, spawned).await
}

async fn task(launcher: &impl Launcher, id: &str) -> Result<SpawnTask, SpawnError> {
    launcher.task(id).await?.ok_or_else(|| SpawnError::UnknownTask(id.to_owned()))
}

/// A result without a profile is completed from the session's row. Our own choice would be a guess.
async fn with_profile(
    launcher: &impl Launcher,
    mut spawned: Spawned,
) -> Result<Spawned, SpawnError> {
    if spawned.agent_profile_id.is_empty()
        && let Ok(Some(session)) = launcher.session(&spawned.session_id).await
    {
        spawned.agent_profile_id = session.agent_profile_id;
    }
    if spawned.agent_profile_id.is_empty() {
        return Err(SpawnError::UnknownProfile(spawned.session_id));
    }
    Ok(spawned)
}
