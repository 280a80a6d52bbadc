//! The host's traits behind pointers, so that the engine has no type parameters.

use std::pin::Pin;
use std::sync::Arc;

use kandev_acp_model::{Configuration, Field};
use kandev_rules::Descriptor;
use kandev_session::{
    Agent, AgentError, Agents, Launch, NewRow, OptionList, Patch, Recorded, Reply, RunningAgent,
    SessionRecord, StoreError, Switch, TaskStore, Usage,
};

pub(crate) type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Declares a trait that can be a `dyn`, and implements it for every implementation of the host's trait.
/// The `futures` are boxed. A result is passed through the function after `=>`, if there is one.
macro_rules! erase {
    ($erased:ident $(: $extended:ident)? for $host:ident;
     plain { $(fn $plain:ident($($name:ident: $type:ty),*) -> $value:ty;)* }
     futures { $(fn $future:ident($($argument:ident: $borrowed:ty),*) -> $output:ty $(=> $wrap:path)?;)* }) => {
        pub(crate) trait $erased: Send + Sync $(+ $extended)? {
            $(fn $plain(&self, $($name: $type),*) -> $value;)*
            $(fn $future<'a>(&'a self, $($argument: &'a $borrowed),*) -> Boxed<'a, $output>;)*
        }

        impl<T: $host> $erased for T {
            $(fn $plain(&self, $($name: $type),*) -> $value {
                $host::$plain(self, $($name),*)
            })*
            $(fn $future<'a>(&'a self, $($argument: &'a $borrowed),*) -> Boxed<'a, $output> {
                Box::pin(async move { $host::$future(self, $($argument),*).await $(.map($wrap))? })
            })*
        }
    };
}

erase! { AnyStore for TaskStore;
    plain { fn has_history() -> bool; }
    futures {
        fn load(task_id: str) -> Result<Vec<SessionRecord>, StoreError>;
        fn save(session_id: str, patch: Patch) -> Result<(), StoreError>;
        fn save_snapshot(session_id: str, snapshot: Configuration) -> Result<bool, StoreError>;
        fn switch(switch: Switch) -> Result<bool, StoreError>;
        fn add_helper(task_id: str, session_id: str, row: NewRow) -> Result<(), StoreError>;
        fn history(task_id: str) -> Result<Vec<Recorded>, StoreError>;
    }
}

erase! { AnyAgents for Agents;
    plain { fn profile(id: &str) -> Option<Descriptor>; }
    futures { fn start(launch: Launch) -> Result<Running, AgentError> => Running::new; }
}

erase! { AnyAgent for Agent;
    plain { fn mode() -> Option<String>; }
    futures {
        fn capabilities() -> OptionList;
        fn set(field: Field, value: str) -> OptionList;
        fn set_unlisted_model(model: str) -> Option<OptionList>;
        fn set_mode(mode: str) -> Result<(), AgentError>;
    }
}

erase! { AnyRunning: AnyAgent for RunningAgent;
    plain {
        fn conversation() -> Option<&str>;
        fn reopen_failure() -> Option<&str>;
        fn take_usage() -> Option<Usage>;
        fn has_worked() -> bool;
        fn last_words() -> Option<String>;
        fn is_alive() -> bool;
    }
    futures {
        fn prompt(text: str) -> Result<Reply, AgentError>;
        fn reset() -> Result<Running, AgentError> => Running::new;
        fn finish_cancelled_turn() -> ();
        fn stop() -> ();
    }
}

/// The host's store.
pub(crate) struct Store(Box<dyn AnyStore>);

impl Store {
    pub(crate) fn new(store: impl TaskStore + 'static) -> Self {
        Self(Box::new(store))
    }
}

impl TaskStore for Store {
    async fn load(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        self.0.load(task_id).await
    }

    async fn save(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        self.0.save(session_id, patch).await
    }

    async fn save_snapshot(
        &self,
        session_id: &str,
        snapshot: &Configuration,
    ) -> Result<bool, StoreError> {
        self.0.save_snapshot(session_id, snapshot).await
    }

    async fn switch(&self, switch: &Switch) -> Result<bool, StoreError> {
        self.0.switch(switch).await
    }

    async fn add_helper(&self, task_id: &str, id: &str, row: &NewRow) -> Result<(), StoreError> {
        self.0.add_helper(task_id, id, row).await
    }

    fn has_history(&self) -> bool {
        self.0.has_history()
    }

    async fn history(&self, task_id: &str) -> Result<Vec<Recorded>, StoreError> {
        self.0.history(task_id).await
    }
}

/// A conversation, shared with a prompt that is under way.
#[derive(Clone)]
pub(crate) struct Running {
    pub(crate) process: Arc<dyn AnyRunning>,
    /// `Some` if the transport's list may lag: the values of the profile that the agent has taken.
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

/// A session's agent as the runtime calls it. A session in a terminal has none, and neither has one whose start failed.
#[derive(Clone, Copy)]
pub(crate) struct Reached<'a>(pub(crate) Option<&'a Running>);

impl Reached<'_> {
    fn process(&self) -> Result<&dyn AnyRunning, AgentError> {
        let running =
            self.0.ok_or_else(|| AgentError::Disconnected("no agent is running".to_owned()))?;
        Ok(&*running.process)
    }
}

impl Agent for Reached<'_> {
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
