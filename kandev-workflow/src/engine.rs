//! The engine, and what all its tasks share.

use std::collections::BTreeSet;
use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kandev_acp_model::Catalogue;
use kandev_lint::{Policy, Requirements};
use kandev_rules::Profile;
use kandev_session::{AgentProfile, Agents, TaskStore};

use crate::dyn_agents::DynAgents;
use crate::dyn_store::Store;
use crate::slots::{Owner, Slots};
use crate::{Error, Task};

/// Runs tasks on a store and agents. Clones share everything, so keep one in the server's state.
///
/// An engine runs one operation at a time for each task, and keeps an agent running for each task's active session
/// until [`Task::stop`]. The engine works under any async runtime that the store and agents work under.
///
/// Operations on a task run in the order in which they were asked for, but no operation waits for a prompt. Operations
/// make the `tracing` spans `enter`, `choose` and `prompt`, with an event for each start, switch, entry and warning.
///
/// # Which session runs a step
///
/// A step's profile is the one that the step pins, or else the workflow's default. A task's first session is called its
/// original session. The original session has the first step's profile, or else what `task.started_with` names.
///
/// | The step has | The step runs in | With start policy `new` |
/// |---|---|---|
/// | No profile and no `session_target` | The active session | The active session |
/// | A profile | The active session if it has that profile; else the newest unfinished session with that profile; else a new session | A new session |
/// | `session_target: initial` | The original session if it is unfinished; else a new session with the original's profile | A new session |
/// | `session_target: step` | The session that the named step last ran in, if it is unfinished; else a new session with that step's profile | A new session |
///
/// When a task leaves a step with end policy `complete` and switches to another session, the old session is finished.
/// Only the active session's agent runs. When the task returns to a parked session, the engine reopens that session's
/// conversation.
///
/// # When something fails
///
/// - **A setting or a mode fails.** The engine warns, and the prompt can go out.
/// - **The agent can't start, or a new session's agent refuses its profile's model.** The call returns
///   `Error::NotStarted`. No session is created, and the task stays where it was.
/// - **The agent announces another value, as when it falls back to another model.** The turn has a warning, and the
///   next entry, prompt or choice also warns, once. The engine sends nothing and changes no override, so the
///   agent returns to the stored value at its next start. The engine also warns if an agent starts on a model other
///   than the snapshot's.
/// - **A turn is answered by another model, ends with anything but `end_turn`, or overflows the context window.** The
///   turn has a warning, and is booked to the model that answered.
/// - **A turn fails.** The call returns `Error::Prompt`, which holds what the agent has logged. If the model has
///   changed, the error also gives the conversation's size. The failure is recorded in the history.
/// - **A model lacks the session's mode.** The engine warns. After the next change of model, the engine sets the mode
///   again if a profile or a step named that mode. Otherwise the engine warns.
/// - **The agent has died.** The next call starts the agent, reopens the conversation and replays the settings. If the
///   agent died while a rule was being applied, the rule is sent once more.
/// - **The conversation can't be reopened.** The engine opens a new conversation, and warns unless the old one was
///   empty. The agent's next three starts try the old conversation first, and warn if they return to it.
/// - **A step is renamed or moved, or its workflow is renamed.** A `session_target` still finds its session. Entering
///   the step that the task is already in counts as a new entry.
/// - **A write to the store fails.** The engine warns, and the task's next call makes that write first. No turn is
///   booked twice. If the end of a turn was never stored, the agent's next start marks that turn.
/// - **The store can't be read.** If the running agent can serve the step, the engine warns and changes nothing.
///   Otherwise the call returns `Error::Store`.
/// - **The caller drops the future.** The operation goes on in the background. Raise a `Cancellation` to stop it.
/// - **A `Cancellation` is raised during an entry.** The call returns `Error::Cancelled`. If the task is in the step by
///   then, the step's rule is stored, and is sent before the next prompt.
/// - **The backend crashes.** Entering the step again makes no second session, and does not repeat a reset that had
///   finished.
/// - **Two backends enter the same step.** Only one session is made. A backend restarts its agent if another backend
///   has served the task in the meantime, and a prompt warns if the model is now a different one. If a turn on one
///   backend overlaps the start of the other backend's agent, the next cost is unknown. If another process stores a
///   choice while an agent is running, the choice reaches that agent only at its next start.
#[derive(Clone)]
pub struct Engine {
    pub(crate) shared: Arc<Shared>,
    policy: Option<Arc<AppliedPolicy>>,
}

struct AppliedPolicy {
    policy: Arc<Policy>,
    /// The workflow's path from the policy's folder.
    file: String,
}

/// What all clones of an engine, and all their tasks, have in common.
pub(crate) struct Shared {
    pub(crate) store: Store,
    pub(crate) agents: Box<dyn DynAgents>,
    pub(crate) catalogue: Arc<Catalogue>,
    pub(crate) has_history: bool,
    pub(crate) slots: Slots,
    pub(crate) is_shut_down: AtomicBool,
}

impl Engine {
    /// An engine for Kandev's built-in agent families.
    pub fn new(store: impl TaskStore + 'static, agents: impl Agents) -> Self {
        Self::with_catalogue(store, agents, Catalogue::builtin().clone())
    }

    /// An engine that resolves agent names through the host's own catalogue.
    pub fn with_catalogue(
        store: impl TaskStore + 'static,
        agents: impl Agents,
        catalogue: Catalogue,
    ) -> Self {
        let has_history = store.has_history();
        let shared = Arc::new(Shared {
            store: Store::new(store),
            agents: Box::new(agents),
            catalogue: Arc::new(catalogue),
            has_history,
            slots: Slots::default(),
            is_shut_down: AtomicBool::new(false),
        });
        Self { shared, policy: None }
    }

    /// This engine under a team's policy: it sends no prompt that breaks a requirement, or warns of one with `enforce = false`.
    /// The result shares its tasks with this one, so each file can have its own.
    ///
    /// `file` is the workflow's path from the policy's folder. It may be empty unless a requirement has `files`; entries and
    /// prompts then fail with [`Error::Policy`].
    ///
    /// The policy is checked at an entry that would start a prompt, and again before each prompt. A prompt is also held
    /// if another backend has just moved the task out of a required step.
    #[must_use]
    pub fn with_policy(self, policy: impl Into<Arc<Policy>>, file: &str) -> Self {
        let applied = AppliedPolicy { policy: policy.into(), file: file.to_owned() };
        Self { policy: Some(Arc::new(applied)), ..self }
    }

    /// What the policy requires of a step; `None` if that is nothing.
    pub(crate) fn requirements(
        &self,
        workflow: &str,
        step: &str,
    ) -> Result<Option<Requirements>, Error> {
        let Some(applied) = &self.policy else { return Ok(None) };
        let requirements = applied.policy.gate(&applied.file, workflow, step)?;
        if requirements.is_empty() { Ok(None) } else { Ok(Some(requirements)) }
    }

    /// Whether the policy holds prompts in any step.
    pub(crate) fn enforces(&self) -> bool {
        self.policy.as_ref().is_some_and(|applied| applied.policy.enforces())
    }

    /// A handle for the task with this id, new or stored. Making one costs nothing.
    pub fn task(&self, id: &str) -> Task {
        Task::new(self.clone(), Owner { task_id: id.into(), helper: None })
    }

    /// The tasks that hold anything in memory: an operation, an agent, or a write to try again.
    pub fn busy_tasks(&self) -> Vec<String> {
        let owners = self.shared.slots.owners();
        let ids: BTreeSet<&str> = owners.iter().map(|owner| &*owner.task_id).collect();
        ids.into_iter().map(str::to_owned).collect()
    }
}

impl Shared {
    /// What a step's or a person's profile launches.
    pub(crate) fn resolve(&self, profile: Profile) -> AgentProfile {
        match profile {
            Profile::Descriptor(descriptor) => {
                AgentProfile::described(&descriptor, &self.catalogue)
            }
            Profile::Id(id) => {
                let described = self.agents.profile(&id);
                let mut profile = described
                    .map(|descriptor| AgentProfile::described(&descriptor, &self.catalogue))
                    .unwrap_or_default();
                profile.id = Some(id);
                profile
            }
        }
    }
}

impl Debug for Engine {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").finish_non_exhaustive()
    }
}
