//! Simulated agents for the engine.

use std::collections::HashMap;
use std::fmt::{self, Debug, Formatter};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

use kandev_acp_model::{Catalogue, Configuration, Field};
use kandev_rules::{Descriptor, Workflow};
use kandev_session::{Agent, AgentError, Agents, Launch, OptionList, Reply, RunningAgent, Usage};

use crate::{Habit, SimulatedAgent, lock};

type Make = dyn Fn(&Launch) -> Result<SimulatedAgent, AgentError> + Send + Sync;

/// [`Agents`] that start a [`SimulatedAgent`] for each launch. Clones share what they have started.
#[derive(Clone)]
pub struct SimulatedAgents {
    make: Arc<Make>,
    profiles: HashMap<String, Descriptor>,
    started: Arc<Started>,
}

/// What the clones of one [`SimulatedAgents`] share.
#[derive(Default)]
struct Started {
    conversations: AtomicUsize,
    /// By task id, oldest first.
    processes: Mutex<HashMap<String, Vec<Weak<Process>>>>,
    prompts: Mutex<Vec<(String, Configuration)>>,
}

impl Started {
    fn new_conversation(&self) -> String {
        format!("simulated-{}", self.conversations.fetch_add(1, Ordering::Relaxed) + 1)
    }
}

/// Stands for an agent's process, which outlives a conversation that is reset.
struct Process {
    agent: Arc<SimulatedAgent>,
    is_stopped: AtomicBool,
    has_worked: AtomicBool,
    usage: Mutex<Option<Usage>>,
}

impl SimulatedAgents {
    /// Calls `make` for each launch. An error from `make` fails the launch.
    pub fn new(
        make: impl Fn(&Launch) -> Result<SimulatedAgent, AgentError> + Send + Sync + 'static,
    ) -> Self {
        Self { make: Arc::new(make), profiles: HashMap::new(), started: Arc::default() }
    }

    /// An agent of each family as [`SimulatedAgent::for_workflow`] makes it.
    pub fn for_workflow(workflow: &Workflow) -> Self {
        let workflow = workflow.clone();
        Self::new(move |launch| {
            let family = launch.profile.family.as_deref().unwrap_or_default();
            let catalogue = launch.catalogue.as_deref().unwrap_or(Catalogue::builtin());
            Ok(SimulatedAgent::for_workflow(&workflow, catalogue, family)
                .offering([&launch.profile.values]))
        })
    }

    /// Says what a stored step's `agent_profile_id` stands for.
    #[must_use]
    pub fn with_profile(mut self, id: impl Into<String>, profile: Descriptor) -> Self {
        self.profiles.insert(id.into(), profile);
        self
    }

    /// A task's agents that have been neither stopped nor dropped, oldest first.
    pub fn running(&self, task_id: &str) -> Vec<Arc<SimulatedAgent>> {
        let processes = lock(&self.started.processes);
        let processes = processes.get(task_id).into_iter().flatten().filter_map(Weak::upgrade);
        let running = processes.filter(|process| !process.is_stopped.load(Ordering::Relaxed));
        running.map(|process| Arc::clone(&process.agent)).collect()
    }

    /// Each prompt that has reached an agent, with the settings that it met.
    pub fn prompts(&self) -> Vec<(String, Configuration)> {
        lock(&self.started.prompts).clone()
    }

    /// How many empty conversations have been opened, by a start or by a context reset.
    pub fn conversations(&self) -> usize {
        self.started.conversations.load(Ordering::Relaxed)
    }
}

impl Agents for SimulatedAgents {
    type Running = SimulatedConversation;

    async fn start(&self, launch: &Launch) -> Result<SimulatedConversation, AgentError> {
        let agent = Arc::new((self.make)(launch)?);
        let reopened =
            if agent.has(&Habit::CannotReopen) { None } else { launch.conversation.clone() };
        if reopened.is_some() {
            agent.reopen();
        }
        let process = Arc::new(Process {
            agent,
            is_stopped: AtomicBool::new(false),
            has_worked: AtomicBool::new(false),
            usage: Mutex::default(),
        });
        let mut processes = lock(&self.started.processes);
        let task_processes = processes.entry(launch.task_id.clone()).or_default();
        task_processes.retain(|process| process.strong_count() > 0);
        task_processes.push(Arc::downgrade(&process));
        let id = reopened.unwrap_or_else(|| self.started.new_conversation());
        Ok(SimulatedConversation { id, process, started: Arc::clone(&self.started) })
    }

    fn profile(&self, id: &str) -> Option<Descriptor> {
        self.profiles.get(id).cloned()
    }
}

impl Debug for SimulatedAgents {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("SimulatedAgents").finish_non_exhaustive()
    }
}

/// A conversation that [`SimulatedAgents`] has started. It answers a prompt with its settings.
pub struct SimulatedConversation {
    id: String,
    process: Arc<Process>,
    started: Arc<Started>,
}

impl Agent for SimulatedConversation {
    async fn capabilities(&self) -> OptionList {
        self.process.agent.capabilities().await
    }

    async fn set(&self, field: &Field, value: &str) -> OptionList {
        self.process.agent.set(field, value).await
    }

    fn applied_profile(&self) -> Option<Configuration> {
        self.process.agent.applied_profile()
    }

    async fn set_unlisted_model(&self, model: &str) -> Option<OptionList> {
        self.process.agent.set_unlisted_model(model).await
    }

    fn mode(&self) -> Option<String> {
        Agent::mode(&self.process.agent)
    }

    async fn set_mode(&self, mode: &str) -> Result<(), AgentError> {
        self.process.agent.take_mode(mode)
    }
}

impl RunningAgent for SimulatedConversation {
    fn conversation(&self) -> Option<&str> {
        Some(&self.id)
    }

    async fn prompt(&self, prompt: &str) -> Result<Reply, AgentError> {
        if !self.is_alive() {
            return Err(AgentError::Disconnected("the process has exited".to_owned()));
        }
        let agent = &self.process.agent;
        lock(&self.started.prompts).push((prompt.to_owned(), agent.current()));
        let turn = agent.take_turn();
        *lock(&self.process.usage) = turn.usage;
        self.process.has_worked.store(turn.has_worked, Ordering::Relaxed);
        turn.reply
    }

    fn has_worked(&self) -> bool {
        self.process.has_worked.load(Ordering::Relaxed)
    }

    fn take_usage(&self) -> Option<Usage> {
        lock(&self.process.usage).take()
    }

    async fn reset(&self) -> Result<Self, AgentError> {
        self.process.agent.restart();
        let process = Arc::clone(&self.process);
        let started = Arc::clone(&self.started);
        Ok(Self { id: started.new_conversation(), process, started })
    }

    fn is_alive(&self) -> bool {
        !self.process.is_stopped.load(Ordering::Relaxed) && !self.process.agent.is_gone()
    }

    async fn stop(&self) {
        self.process.is_stopped.store(true, Ordering::Relaxed);
    }
}

impl Debug for SimulatedConversation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("SimulatedConversation").field("id", &self.id).finish_non_exhaustive()
    }
}
