//! The host's traits behind pointers, so that the engine has no type parameters.

use std::pin::Pin;
use std::sync::Arc;

use kandev_acp_model::{Capabilities, Configuration, Field};
use kandev_rules::Descriptor;
use kandev_session::{
    Agent, AgentError, Agents, Launch, Patch, Recorded, Reply, RunningAgent, SessionRecord,
    StoreError, Switch, TaskStore, Usage,
};

pub(crate) type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
type Stored<'a, T> = Boxed<'a, Result<T, StoreError>>;
type Listed = Result<Option<Capabilities>, AgentError>;
type Answered<'a, T> = Boxed<'a, Result<T, AgentError>>;

pub(crate) trait AnyStore: Send + Sync {
    fn load<'a>(&'a self, task_id: &'a str) -> Stored<'a, Vec<SessionRecord>>;
    fn save<'a>(&'a self, session_id: &'a str, patch: &'a Patch) -> Stored<'a, ()>;
    fn save_snapshot<'a>(
        &'a self,
        session_id: &'a str,
        snapshot: Configuration,
    ) -> Stored<'a, bool>;
    fn switch<'a>(&'a self, switch: &'a Switch) -> Stored<'a, bool>;
    fn history<'a>(&'a self, task_id: &'a str) -> Stored<'a, Vec<Recorded>>;
}

impl<S: TaskStore> AnyStore for S {
    fn load<'a>(&'a self, task_id: &'a str) -> Stored<'a, Vec<SessionRecord>> {
        Box::pin(TaskStore::load(self, task_id))
    }

    fn save<'a>(&'a self, session_id: &'a str, patch: &'a Patch) -> Stored<'a, ()> {
        Box::pin(TaskStore::save(self, session_id, patch))
    }

    fn save_snapshot<'a>(
        &'a self,
        session_id: &'a str,
        snapshot: Configuration,
    ) -> Stored<'a, bool> {
        Box::pin(async move { TaskStore::save_snapshot(self, session_id, &snapshot).await })
    }

    fn switch<'a>(&'a self, switch: &'a Switch) -> Stored<'a, bool> {
        Box::pin(TaskStore::switch(self, switch))
    }

    fn history<'a>(&'a self, task_id: &'a str) -> Stored<'a, Vec<Recorded>> {
        Box::pin(TaskStore::history(self, task_id))
    }
}

pub(crate) trait AnyAgents: Send + Sync {
    fn start<'a>(&'a self, launch: &'a Launch) -> Answered<'a, Running>;
    fn profile(&self, id: &str) -> Option<Descriptor>;
}

impl<A: Agents> AnyAgents for A {
    fn start<'a>(&'a self, launch: &'a Launch) -> Answered<'a, Running> {
        Box::pin(async { Ok(Running(Arc::new(Agents::start(self, launch).await?))) })
    }

    fn profile(&self, id: &str) -> Option<Descriptor> {
        Agents::profile(self, id)
    }
}

pub(crate) trait AnyRunning: Send + Sync {
    fn conversation(&self) -> Option<&str>;
    fn reopen_failure(&self) -> Option<&str>;
    fn options(&self) -> Answered<'_, Option<Capabilities>>;
    fn set_option<'a>(
        &'a self,
        field: &'a Field,
        value: &'a str,
    ) -> Answered<'a, Option<Capabilities>>;
    fn set_unlisted_model<'a>(&'a self, model: &'a str) -> Boxed<'a, Option<Listed>>;
    fn set_mode<'a>(&'a self, mode: &'a str) -> Answered<'a, ()>;
    fn prompt<'a>(&'a self, text: &'a str) -> Answered<'a, Reply>;
    fn unlisted_mode(&self) -> Option<String>;
    fn take_usage(&self) -> Option<Usage>;
    fn reset(&self) -> Answered<'_, Running>;
    fn is_alive(&self) -> bool;
    fn stop(&self) -> Boxed<'_, ()>;
}

impl<R: RunningAgent> AnyRunning for R {
    fn conversation(&self) -> Option<&str> {
        RunningAgent::conversation(self)
    }

    fn reopen_failure(&self) -> Option<&str> {
        RunningAgent::reopen_failure(self)
    }

    fn options(&self) -> Answered<'_, Option<Capabilities>> {
        Box::pin(RunningAgent::options(self))
    }

    fn set_option<'a>(
        &'a self,
        field: &'a Field,
        value: &'a str,
    ) -> Answered<'a, Option<Capabilities>> {
        Box::pin(RunningAgent::set_option(self, field, value))
    }

    fn set_unlisted_model<'a>(&'a self, model: &'a str) -> Boxed<'a, Option<Listed>> {
        Box::pin(RunningAgent::set_unlisted_model(self, model))
    }

    fn set_mode<'a>(&'a self, mode: &'a str) -> Answered<'a, ()> {
        Box::pin(RunningAgent::set_mode(self, mode))
    }

    fn prompt<'a>(&'a self, text: &'a str) -> Answered<'a, Reply> {
        Box::pin(RunningAgent::prompt(self, text))
    }

    fn unlisted_mode(&self) -> Option<String> {
        RunningAgent::unlisted_mode(self)
    }

    fn take_usage(&self) -> Option<Usage> {
        RunningAgent::take_usage(self)
    }

    fn reset(&self) -> Answered<'_, Running> {
        Box::pin(async { Ok(Running(Arc::new(RunningAgent::reset(self).await?))) })
    }

    fn is_alive(&self) -> bool {
        RunningAgent::is_alive(self)
    }

    fn stop(&self) -> Boxed<'_, ()> {
        Box::pin(RunningAgent::stop(self))
    }
}

/// A conversation, shared with a prompt that is under way.
#[derive(Clone)]
pub(crate) struct Running(pub(crate) Arc<dyn AnyRunning>);

impl Running {
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Agent for Running {
    fn capabilities(&self) -> impl Future<Output = Result<Option<Capabilities>, AgentError>> {
        self.0.options()
    }

    async fn set(&self, field: &Field, value: &str) -> Result<Option<Capabilities>, AgentError> {
        self.0.set_option(field, value).await
    }

    async fn set_unlisted_model(&self, model: &str) -> Option<Listed> {
        self.0.set_unlisted_model(model).await
    }
}
