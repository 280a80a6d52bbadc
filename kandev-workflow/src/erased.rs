//! The host's traits behind pointers, so that the engine has no type parameters.

use std::pin::Pin;
use std::sync::Arc;

use kandev_acp_model::{Configuration, Field};
use kandev_rules::Descriptor;
use kandev_session::{
    Agent, AgentError, Agents, Launch, OptionList, Patch, Recorded, Reply, RunningAgent,
    SessionRecord, StoreError, Switch, TaskStore, Usage,
};

pub(crate) type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Declares a trait that can be a `dyn`, and implements it for every implementation of the host's trait.
/// The `futures` are boxed. A result is passed through the function after `=>`, if there is one.
macro_rules! erase {
    ($erased:ident for $host:ident;
     plain { $(fn $plain:ident($($name:ident: $type:ty),*) -> $value:ty;)* }
     futures { $(fn $future:ident($($argument:ident: $borrowed:ty),*) -> $output:ty $(=> $wrap:path)?;)* }) => {
        pub(crate) trait $erased: Send + Sync {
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
    plain {}
    futures {
        fn load(task_id: str) -> Result<Vec<SessionRecord>, StoreError>;
        fn save(session_id: str, patch: Patch) -> Result<(), StoreError>;
        fn save_snapshot(session_id: str, snapshot: Configuration) -> Result<bool, StoreError>;
        fn switch(switch: Switch) -> Result<bool, StoreError>;
        fn history(task_id: str) -> Result<Vec<Recorded>, StoreError>;
    }
}

erase! { AnyAgents for Agents;
    plain { fn profile(id: &str) -> Option<Descriptor>; }
    futures { fn start(launch: Launch) -> Result<Running, AgentError> => Running::new; }
}

erase! { AnyRunning for RunningAgent;
    plain {
        fn conversation() -> Option<&str>;
        fn reopen_failure() -> Option<&str>;
        fn unlisted_mode() -> Option<String>;
        fn take_usage() -> Option<Usage>;
        fn has_worked() -> bool;
        fn last_words() -> Option<String>;
        fn is_alive() -> bool;
    }
    futures {
        fn options() -> OptionList;
        fn set_option(field: Field, value: str) -> OptionList;
        fn set_unlisted_model(model: str) -> Option<OptionList>;
        fn set_mode(mode: str) -> Result<(), AgentError>;
        fn prompt(text: str) -> Result<Reply, AgentError>;
        fn reset() -> Result<Running, AgentError> => Running::new;
        fn stop() -> ();
    }
}

/// A conversation, shared with a prompt that is under way.
#[derive(Clone)]
pub(crate) struct Running(pub(crate) Arc<dyn AnyRunning>);

impl Running {
    fn new(agent: impl RunningAgent) -> Self {
        Self(Arc::new(agent))
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Agent for Running {
    fn capabilities(&self) -> impl Future<Output = OptionList> {
        self.0.options()
    }

    async fn set(&self, field: &Field, value: &str) -> OptionList {
        self.0.set_option(field, value).await
    }

    async fn set_unlisted_model(&self, model: &str) -> Option<OptionList> {
        self.0.set_unlisted_model(model).await
    }
}
