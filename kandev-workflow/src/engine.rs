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
/// An engine runs one operation at a time for each task, and keeps an agent running for each task's active
/// session until [`Task::stop`]. It works under any async runtime that the store and agents work under.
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
