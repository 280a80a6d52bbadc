//! The host's agents behind pointers, so that the engine has no type parameter for them.

use std::sync::Arc;

use async_trait::async_trait;
use kandev_acp_model::{Configuration, Field};
use kandev_rules::Descriptor;
use kandev_session::{Agent, AgentError, Agents, Launch, OptionList, Reply, RunningAgent, Usage};

/// A running agent and its conversation. A prompt that is under way holds a clone.
#[derive(Clone)]
pub(crate) struct Running {
    pub(crate) process: Arc<dyn DynRunningAgent>,
    /// The profile's values that the agent has accepted. `Some` only for a transport whose option list may be out of date.
    pub(crate) applied_profile: Option<Configuration>,
}

impl Running {
    fn new(agent: impl RunningAgent) -> Self {
        let applied_profile = Agent::applied_profile(&agent).map(|_| Configuration::new());
        Self { process: Arc::new(agent), applied_profile }
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.process, &other.process)
    }
}

/// A session's agent as the runtime calls it. `None` for a session in a terminal, or whose agent failed to start.
#[derive(Clone, Copy)]
pub(crate) struct SessionAgent<'a>(pub(crate) Option<&'a Running>);

impl SessionAgent<'_> {
    fn process(&self) -> Result<&dyn DynRunningAgent, AgentError> {
        let running =
            self.0.ok_or_else(|| AgentError::Disconnected("no agent is running".to_owned()))?;
        Ok(&*running.process)
    }
}

impl Agent for SessionAgent<'_> {
    async fn capabilities(&self) -> OptionList {
        self.process()?.capabilities().await
    }

    async fn set(&self, field: &Field, value: &str) -> OptionList {
        self.process()?.set(field, value).await
    }

    fn applied_profile(&self) -> Option<Configuration> {
        self.0?.applied_profile.clone()
    }

    async fn set_unlisted_model(&self, model: &str) -> Option<OptionList> {
        self.process().ok()?.set_unlisted_model(model).await
    }

    fn mode(&self) -> Option<String> {
        self.process().ok()?.mode()
    }

    async fn set_mode(&self, mode: &str) -> Result<(), AgentError> {
        self.process()?.set_mode(mode).await
    }
}

/// [`Agents`] with boxed futures, so that it can be a `dyn`.
#[async_trait]
pub(crate) trait DynAgents: Send + Sync {
    async fn start(&self, launch: &Launch) -> Result<Running, AgentError>;
    fn profile(&self, id: &str) -> Option<Descriptor>;
}

#[async_trait]
impl<T: Agents> DynAgents for T {
    async fn start(&self, launch: &Launch) -> Result<Running, AgentError> {
        let agent = Agents::start(self, launch).await?;
        Ok(Running::new(agent))
    }

    fn profile(&self, id: &str) -> Option<Descriptor> {
        Agents::profile(self, id)
    }
}

/// [`RunningAgent`] and its [`Agent`] with boxed futures, so that they can be a `dyn`.
#[async_trait]
pub(crate) trait DynRunningAgent: Send + Sync {
    async fn capabilities(&self) -> OptionList;
    async fn set(&self, field: &Field, value: &str) -> OptionList;
    async fn set_unlisted_model(&self, model: &str) -> Option<OptionList>;
    fn mode(&self) -> Option<String>;
    async fn set_mode(&self, mode: &str) -> Result<(), AgentError>;
    fn conversation(&self) -> Option<&str>;
    fn reopen_failure(&self) -> Option<&str>;
    async fn prompt(&self, text: &str) -> Result<Reply, AgentError>;
    async fn finish_cancelled_turn(&self);
    fn take_usage(&self) -> Option<Usage>;
    fn has_worked(&self) -> bool;
    fn last_words(&self) -> Option<String>;
    async fn reset(&self) -> Result<Running, AgentError>;
    fn is_alive(&self) -> bool;
    async fn stop(&self);
}

#[async_trait]
impl<T: RunningAgent> DynRunningAgent for T {
    async fn capabilities(&self) -> OptionList {
        Agent::capabilities(self).await
    }

    async fn set(&self, field: &Field, value: &str) -> OptionList {
        Agent::set(self, field, value).await
    }

    async fn set_unlisted_model(&self, model: &str) -> Option<OptionList> {
        Agent::set_unlisted_model(self, model).await
    }

    fn mode(&self) -> Option<String> {
        Agent::mode(self)
    }

    async fn set_mode(&self, mode: &str) -> Result<(), AgentError> {
        Agent::set_mode(self, mode).await
    }

    fn conversation(&self) -> Option<&str> {
        RunningAgent::conversation(self)
    }

    fn reopen_failure(&self) -> Option<&str> {
        RunningAgent::reopen_failure(self)
    }

    async fn prompt(&self, text: &str) -> Result<Reply, AgentError> {
        RunningAgent::prompt(self, text).await
    }

    async fn finish_cancelled_turn(&self) {
        RunningAgent::finish_cancelled_turn(self).await
    }

    fn take_usage(&self) -> Option<Usage> {
        RunningAgent::take_usage(self)
    }

    fn has_worked(&self) -> bool {
        RunningAgent::has_worked(self)
    }

    fn last_words(&self) -> Option<String> {
        RunningAgent::last_words(self)
    }

    async fn reset(&self) -> Result<Running, AgentError> {
        let agent = RunningAgent::reset(self).await?;
        Ok(Running::new(agent))
    }

    fn is_alive(&self) -> bool {
        RunningAgent::is_alive(self)
    }

    async fn stop(&self) {
        RunningAgent::stop(self).await
    }
}
