//! What a change means for the tasks that are under way.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use kandev_acp_model::{Field, Quoted};
use kandev_lint::StoredProfile;
use kandev_session::find_original;
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Method;

use super::change::Versions;
use super::client::api;
use super::leftovers::{Leftover, Retirement, Setting, Waiting};
use super::sessions::StoredSession;
use super::{BoardChange, Server, ServerError};

/// A task under way that a [`BoardChange`] bears on. It displays as a sentence.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskUnderWay {
    /// The task's id.
    pub id: String,
    /// The task's title.
    pub title: String,
    /// The id of the task's workflow.
    pub board_id: String,
    /// How many of its sessions have a profile that no step will name.
    pub abandoned_sessions: usize,
    /// Whether its first session has another profile than the default. Steps without a pin then run it on the default,
    /// in a session that rules don't configure.
    pub misses_rules: bool,
    /// What its sessions keep from the old board, until [`Server::set_right`] changes that.
    pub leftovers: Vec<Leftover>,
    /// The model that its present step will pin. Kandev switches it to that pin's session only when it next enters the step.
    pub awaited_pin: Option<String>,
}

impl Display for TaskUnderWay {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut clauses = Vec::new();
        if !self.leftovers.is_empty() {
            let leftovers = Vec::from_iter(self.leftovers.iter().map(Leftover::to_string));
            clauses.push(format!(
                "it keeps old settings unless they are set right: {}",
                leftovers.join(", ")
            ));
        }
        if let Some(model) = &self.awaited_pin {
            clauses.push(format!(
                "it gets to its step's pin, which has {}, only when it is moved out and back in",
                Quoted(model)
            ));
        }
        if self.abandoned_sessions > 0 {
            clauses.push(format!(
                "no step will return to {} of its sessions",
                self.abandoned_sessions
            ));
        }
        if self.misses_rules {
            clauses.push(
                "it began on another profile, so it will get no rules and run on the default"
                    .to_owned(),
            );
        }
        write!(f, "task {} is under way: {}", Quoted(&self.title), clauses.join("; "))
    }
}

/// Why a task's session keeps a [`Leftover`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LeftoverError {
    /// Nothing shows what the value should be.
    #[error("{0}")]
    Unknown(Leftover),
    /// Kandev has taken the request, but stores another value.
    #[error("{0} does not read back as it was sent")]
    NotStored(Leftover),
    /// A request failed.
    #[error(transparent)]
    Server(#[from] ServerError),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Task {
    id: String,
    title: String,
    state: String,
    workflow_step_id: Option<String>,
    primary_session_id: Option<String>,
    session_count: Option<usize>,
}

impl Server {
    /// The tasks under way that a change bears on. It asks for the sessions of each.
    pub fn tasks_under_way(&self, change: &BoardChange) -> Result<Vec<TaskUnderWay>, ServerError> {
        let profiles = self.profiles()?;
        let retirement = change.retirement.as_ref();
        let mut affected = Vec::new();
        for versions in change.boards.iter().chain(&change.unchanged_boards) {
            for task in self.list::<Task>("/workflows/{}/tasks", &versions.old.id, "tasks")? {
                let has_ended = ["COMPLETED", "CANCELLED"].contains(&task.state.as_str());
                if task.session_count == Some(0) || has_ended {
                    continue;
                }
                let sessions = self.sessions_of(&task.id)?;
                if let Some(effect) = effect_on(task, &sessions, versions, &profiles, retirement) {
                    affected.push(effect);
                }
            }
        }
        Ok(affected)
    }

    /// Gives a task's sessions the values that its leftovers should have, as a person's pick in the chat would, and reads
    /// them back. A failure doesn't keep the other values from being set.
    pub fn set_right(&self, task: &TaskUnderWay) -> Result<(), LeftoverError> {
        let mut first_failure = Ok(());
        for leftover in &task.leftovers {
            let result = self.replace(leftover);
            if first_failure.is_ok() {
                first_failure = result;
            }
        }
        first_failure
    }

    fn replace(&self, leftover: &Leftover) -> Result<(), LeftoverError> {
        let wanted =
            leftover.wanted.as_deref().ok_or_else(|| LeftoverError::Unknown(leftover.clone()))?;
        let (path, body) = match &leftover.setting {
            Setting::Value(Field::Model) => {
                ("/task-sessions/{}/set-model", json!({"model_id": wanted}))
            }
            Setting::Value(Field::Option(id)) => {
                ("/task-sessions/{}/set-config-option", json!({"config_id": id, "value": wanted}))
            }
            Setting::Mode => ("/task-sessions/{}/set-mode", json!({"mode_id": wanted})),
        };
        self.request::<Value>(
            Method::POST,
            &api(path, &leftover.session_id),
            Some(&body),
            self.timeout,
        )?;
        let session = self.stored_session(&leftover.session_id)?;
        let is_stored = match &leftover.setting {
            Setting::Value(field) => session.overrides().get(field) == Some(wanted),
            Setting::Mode => session.record().is_some_and(|record| record.mode() == Some(wanted)),
        };
        if is_stored { Ok(()) } else { Err(LeftoverError::NotStored(leftover.clone())) }
    }
}

/// What the change of its board means for a task; `None` if nothing.
fn effect_on(
    task: Task,
    sessions: &[StoredSession],
    versions: &Versions,
    profiles: &BTreeMap<String, StoredProfile>,
    retirement: Option<&Retirement>,
) -> Option<TaskUnderWay> {
    let records = Vec::from_iter(sessions.iter().filter_map(StoredSession::record));
    let original_id = find_original(&records).session().map(|record| &record.id);
    let old_ids = versions.old.profile_ids();
    let new_ids = versions.new.profile_ids();
    let old_reading = versions.old.read();
    let new_reading = versions.new.read();
    let old = old_reading.document().and_then(|document| document.workflows().first());
    let new = new_reading.document().and_then(|document| document.workflows().first());
    let step = versions
        .old
        .steps
        .iter()
        .position(|step| step["id"].as_str() == task.workflow_step_id.as_deref());
    let default = &versions.new.agent_profile_id;

    let mut abandoned_sessions = 0;
    let mut misses_rules = false;
    let mut leftovers = Vec::new();
    let mut awaited_pin = None;
    for session in sessions {
        let Some(profile_id) = &session.agent_profile_id else { continue };
        let is_original = Some(&session.id) == original_id;
        if old_ids.contains(profile_id) && !new_ids.contains(profile_id) {
            abandoned_sessions += 1;
        }
        let differs_from_default = !default.is_empty() && profile_id != default;
        if is_original && old_ids != new_ids && differs_from_default {
            misses_rules = true;
        }
        let Some(profile) = profiles.get(profile_id) else { continue };
        let (Some(old), Some(new)) = (old, new) else { continue };
        let is_under_rules = is_original && task.primary_session_id.as_ref() == Some(&session.id);
        let waiting = Waiting {
            session,
            profile: &profile.settings,
            is_under_rules,
            profiles,
            old,
            new,
            step,
        };
        leftovers.extend(waiting.leftovers(retirement));
        let has_new_pin =
            step.is_some_and(|step| old.steps()[step].profile() != new.steps()[step].profile());
        if has_new_pin && awaited_pin.is_none() {
            awaited_pin = waiting.model_pinned_elsewhere();
        }
    }
    let is_affected =
        abandoned_sessions > 0 || misses_rules || !leftovers.is_empty() || awaited_pin.is_some();
    is_affected.then(|| TaskUnderWay {
        id: task.id,
        title: task.title,
        board_id: versions.old.id.clone(),
        abandoned_sessions,
        misses_rules,
        leftovers,
        awaited_pin,
    })
}
