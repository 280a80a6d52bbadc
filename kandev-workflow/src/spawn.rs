//! Spawning: which profile a helper gets, and the tool that agents call for one.

use std::sync::OnceLock;

use kandev_rules::{Profile, Workflow};
use kandev_session::AgentProfile;
use kandev_session::spawn::{
    self, Caller, Candidates, LaunchError, LaunchProfile, Launcher, SessionProfile, SpawnError,
    Spawned, StepProfiles,
};
use serde_json::Value;
use tokio::sync::oneshot;

use crate::operation::{Operation, joined};
use crate::plan::StepKeys;
use crate::sessions::Sessions;
use crate::shield::{in_background, shield};
use crate::task::traced;
use crate::{Error, NewHelper, Task, Turn};

impl Task {
    /// Starts a [`Helper`](crate::Helper), and changes nothing about the task's own session.
    ///
    /// As in Kandev, its profile is the first of: the pin of the task's step, the workflow's default, `requested`, and the
    /// profile of the task's own session. It fails with [`Error::Held`] if the policy would allow that profile no prompt.
    pub async fn spawn(
        &self,
        workflow: &Workflow,
        requested: Option<Profile>,
    ) -> Result<NewHelper, Error> {
        let mut profiles = Profiles::load(self, workflow).await?;
        profiles.requested = requested.map(|profile| self.engine.shared.resolve(profile));
        let mut candidates = Candidates::default();
        let StepProfiles { pinned, workflow_default } = profiles.of_step();
        candidates.step = pinned;
        candidates.workflow_default = workflow_default;
        candidates.requested = profiles.requested.as_ref().map(profile_id).unwrap_or_default();
        candidates.primary = profile_id(&profiles.primary);
        let Some(winner) = spawn::launch_profile(&candidates) else {
            return Err(Error::NoSession(self.id().to_owned()));
        };
        profiles.start(&winner).await
    }

    /// Runs `spawn_session_kandev` with the arguments that the agent of session `caller` has sent. Gives the tool's
    /// response, and the helper's first turn, which goes on in the background whether or not it is awaited.
    ///
    /// The engine knows no workspaces, so it refuses a `task_id` other than this task's. To allow those, call
    /// [`spawn::call`] with a launcher of your own that uses [`Self::spawn`].
    pub async fn call_spawn_tool(
        &self,
        workflow: &Workflow,
        caller: &str,
        arguments: &Value,
    ) -> Result<(Spawned, impl Future<Output = Result<Turn, Error>> + Send + use<>), SpawnError>
    {
        let profiles = Profiles::load(self, workflow).await.map_err(failed)?;
        let (turn_ended, first_turn) = oneshot::channel();
        let launcher = ToolCall { profiles, launched: OnceLock::new() };
        let caller = Caller { task_id: self.id().to_owned(), session_id: caller.to_owned() };
        let spawned = spawn::call(&launcher, &caller, arguments).await?;
        if let Some((NewHelper { helper, warning, .. }, prompt)) = launcher.launched.into_inner() {
            in_background(async move {
                let mut result = helper.prompt(&prompt).await;
                if let Ok(turn) = &mut result {
                    turn.warning = joined([warning, turn.warning.take()]);
                }
                let _ = turn_ended.send(result);
            });
        }
        Ok((spawned, async { first_turn.await.unwrap_or(Err(Error::Cancelled)) }))
    }
}

/// The profiles that compete for one helper. The precedence goes by ids, so each is known by its [`profile_id`].
struct Profiles<'a> {
    task: &'a Task,
    pinned: Option<AgentProfile>,
    workflow_default: Option<AgentProfile>,
    requested: Option<AgentProfile>,
    primary: AgentProfile,
    /// Each session's id and profile.
    sessions: Vec<(String, AgentProfile)>,
}

impl<'a> Profiles<'a> {
    async fn load(task: &'a Task, workflow: &Workflow) -> Result<Self, Error> {
        Operation::begin(task).await.write_unsaved().await.map_err(Error::Store)?;
        let sessions = Sessions::load(task).await?;
        let active =
            sessions.active_record().ok_or_else(|| Error::NoSession(task.id().to_owned()))?;
        let resolve = |profile: Profile| task.engine.shared.resolve(profile);
        let mut pinned = None;
        let mut workflow_default = None;
        if let Some(step) = sessions.current_step(&StepKeys::of(workflow))? {
            pinned = workflow.steps()[step].profile().map(resolve);
            workflow_default = workflow.default_profile().map(resolve);
        }
        let records = sessions.records();
        Ok(Self {
            task,
            pinned,
            workflow_default,
            requested: None,
            primary: active.profile(),
            sessions: records.iter().map(|record| (record.id.clone(), record.profile())).collect(),
        })
    }

    fn of_step(&self) -> StepProfiles {
        StepProfiles {
            pinned: self.pinned.as_ref().map(profile_id).unwrap_or_default(),
            workflow_default: self.workflow_default.as_ref().map(profile_id).unwrap_or_default(),
        }
    }

    async fn start(&self, winner: &LaunchProfile) -> Result<NewHelper, Error> {
        let named = [&self.pinned, &self.workflow_default, &self.requested].into_iter().flatten();
        let mut known = named.chain(self.sessions.iter().map(|(_, profile)| profile));
        let profile = match known.find(|profile| profile_id(profile) == winner.id) {
            Some(profile) => profile.clone(),
            None => self.task.engine.shared.resolve(Profile::Id(winner.id.clone())),
        };
        let helper = self.task.helper(&uuid::Uuid::new_v4().to_string());
        let LaunchProfile { id, is_workflow_switch, .. } = winner.clone();
        shield(async move {
            let operation = Operation::begin(&helper.0).await;
            let started = operation.spawn(helper.session_id(), profile, is_workflow_switch).await;
            let (runs_with, warning) = traced(started)?;
            Ok(NewHelper { helper, profile_id: id, runs_with, warning })
        })
        .await
    }
}

/// A profile from an export has no id, and gets one like `codex-acp: model=luna, mode=plan`.
fn profile_id(profile: &AgentProfile) -> String {
    if let Some(id) = &profile.id {
        return id.clone();
    }
    let family = profile.family.as_deref().unwrap_or("unknown");
    let mut settings: Vec<String> =
        profile.values.fields().map(|(field, value)| format!("{}={value}", field.name())).collect();
    if let Some(mode) = &profile.mode {
        settings.push(format!("mode={mode}"));
    }
    if settings.is_empty() {
        family.to_owned()
    } else {
        format!("{family}: {}", settings.join(", "))
    }
}

/// The engine as the launcher of one call of the tool.
struct ToolCall<'a> {
    profiles: Profiles<'a>,
    /// The helper that the call has started, and its first prompt.
    launched: OnceLock<(NewHelper, String)>,
}

impl Launcher for ToolCall<'_> {
    async fn task(&self, task_id: &str) -> Result<Option<spawn::SpawnTask>, LaunchError> {
        let mut task = spawn::SpawnTask::default();
        // Each task counts as a workspace of its own.
        task.workspace_id = task_id.to_owned();
        task.step = Some(self.profiles.of_step());
        task.primary_profile_id = profile_id(&self.profiles.primary);
        Ok(Some(task))
    }

    async fn session(&self, session_id: &str) -> Result<Option<SessionProfile>, LaunchError> {
        let found = self.profiles.sessions.iter().find(|(id, _)| id == session_id);
        Ok(found.map(|(_, profile)| SessionProfile {
            task_id: self.profiles.task.id().to_owned(),
            agent_profile_id: profile_id(profile),
        }))
    }

    async fn launch(&self, launch: &spawn::SessionToStart) -> Result<Spawned, LaunchError> {
        let new = self.profiles.start(&launch.profile).await.map_err(failed)?;
        let spawned = Spawned {
            task_id: launch.task_id.clone(),
            session_id: new.helper.session_id().to_owned(),
            state: "STARTING".to_owned(),
            agent_profile_id: new.profile_id.clone(),
        };
        let _ = self.launched.set((new, launch.prompt.clone()));
        Ok(spawned)
    }

    async fn rename(&self, _: &str, _: &str) -> Result<(), LaunchError> {
        Err(LaunchError::Failed("the engine's sessions have no names".to_owned()))
    }
}

fn failed(error: Error) -> LaunchError {
    LaunchError::Failed(error.to_string())
}
