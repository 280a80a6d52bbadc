//! The engine, and what all its tasks share.

use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;
use std::task::Poll;

use kandev_acp_model::Catalogue;
use kandev_rules::Profile;
use kandev_session::{AgentProfile, Agents, TaskStore};

use crate::Task;
use crate::erased::{AnyAgents, AnyStore};
use crate::slots::Slots;

/// Runs tasks on a store and agents. Clones share everything, so keep one in the server's state.
///
/// It runs one operation at a time for each task, and keeps an agent running for each task's active
/// session until [`Task::stop`]. It works under any async runtime that the store and agents work under.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) store: Box<dyn AnyStore>,
    pub(crate) agents: Box<dyn AnyAgents>,
    pub(crate) catalogue: Arc<Catalogue>,
    pub(crate) keeps_history: bool,
    pub(crate) slots: Slots,
}

impl Engine {
    /// An engine for Kandev's built-in agent families.
    pub fn new(store: impl TaskStore, agents: impl Agents) -> Self {
        Self::with_catalogue(store, agents, Catalogue::builtin().clone())
    }

    /// An engine that resolves agent names through the host's own catalogue.
    pub fn with_catalogue(
        store: impl TaskStore,
        agents: impl Agents,
        catalogue: Catalogue,
    ) -> Self {
        let keeps_history = store.has_history();
        let (store, agents, catalogue) = (Box::new(store), Box::new(agents), Arc::new(catalogue));
        Self(Arc::new(Shared { store, agents, catalogue, keeps_history, slots: Slots::default() }))
    }

    /// A handle for the task with this id, new or stored. Making one costs nothing.
    pub fn task(&self, id: &str) -> Task {
        Task::new(self.clone(), id)
    }

    /// The tasks that hold anything in memory: an operation, an agent, or a write to try again.
    pub fn busy_tasks(&self) -> Vec<String> {
        self.0.slots.task_ids().iter().map(|id| id.to_string()).collect()
    }

    /// Waits for the operations under way, abandoned ones too, and stops every agent. Call it before
    /// the process ends, so that agents can save their conversations.
    pub async fn shut_down(&self) {
        let mut stops: Vec<_> =
            self.busy_tasks().iter().map(|id| Box::pin(self.task(id).stop())).collect();
        std::future::poll_fn(|context| {
            stops.retain_mut(|stop| stop.as_mut().poll(context).is_pending());
            if stops.is_empty() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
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
                    .map(|own| AgentProfile::described(&own, &self.catalogue))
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
