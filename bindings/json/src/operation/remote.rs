//! The host's store, agent and launcher, on the far side of requests and answers.

use std::any::Any;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use kandev_acp_model::{Capabilities, Configuration, Field};
use kandev_session::spawn::{
    LaunchError, Launcher, SessionProfile, SessionToStart, SpawnTask, Spawned,
};
use kandev_session::{Agent, AgentError, Event, Patch, SessionRecord, StoreError, TaskStore};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::ErrorCode;
use crate::reply::Error;
use crate::sessions::SessionRow;

replies! {
    /// What the engine needs from the host. Each is a method of `TaskStore`, `Agent` or `Launcher`.
    #[serde(tag = "kind", rename_all = "snake_case")]
    pub(crate) enum Need<'a> {
        Sessions { task_id: &'a str },
        /// `patch` is a merge patch (RFC 7396) for the metadata.
        Patch {
            session_id: &'a str,
            patch: Value,
            /// What to append to the history in the same transaction. Only with `keeps_history`.
            #[serde(skip_serializing_if = "Option::is_none")]
            #[cfg_attr(feature = "schemars", schemars(with = "Option<Vec<Value>>"))]
            events: Option<&'a [Event]>,
        },
        WriteSnapshot { session_id: &'a str, snapshot: &'a Configuration },
        /// Answer with the option list that the agent last sent, or null. The list may be an out-of-date cache.
        Capabilities,
        /// Answer with the option list from the agent's reply, or with null if the reply has none. Never answer with a cached list.
        Set { field: &'a Field, value: &'a str },
        /// Answer with null if no task has this id.
        Task { task_id: &'a str },
        /// Answer with null if no session has this id.
        Session { session_id: &'a str },
        Launch { launch: &'a SessionToStart },
        /// Answer with null. A failure here does not fail the spawn.
        Rename { session_id: &'a str, name: &'a str },
    }
}

requests! {
    #[serde(rename_all = "snake_case")]
    pub(crate) enum Answer<T, E> {
        Ok(T),
        Error(E),
    }
}

/// An [`Answer`] whose types only the caller of [`Remote::ask`] knows.
type Decoded = Box<dyn Any + Send>;

/// Where the engine leaves a request, and finds the answer.
#[derive(Default)]
enum Mailbox {
    #[default]
    Empty,
    /// A request, and how to read its answer.
    Asking(Value, fn(Value) -> serde_json::Result<Decoded>),
    Answered(Decoded),
}

/// Stands in for the host. Its clones share one mailbox.
#[derive(Clone, Default)]
pub(crate) struct Remote {
    mailbox: Arc<Mutex<Mailbox>>,
    pub(super) keeps_history: bool,
    pub(super) applied_profile: Configuration,
    pub(super) mode: Option<String>,
}

impl Remote {
    fn mailbox(&self) -> MutexGuard<'_, Mailbox> {
        self.mailbox.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn pending(&self) -> Value {
        if let Mailbox::Asking(request, _) = &*self.mailbox() {
            request.clone()
        } else {
            Value::Null
        }
    }

    pub(super) fn deliver(&self, mut answer: serde_json::Map<String, Value>) -> Result<(), Error> {
        let mut mailbox = self.mailbox();
        let Mailbox::Asking(request, decode) = &*mailbox else {
            return Err(ErrorCode::WrongAnswer.because("no request is pending"));
        };
        let kind = &request["kind"];
        if answer.remove("kind").as_ref() != Some(kind) {
            return Err(
                ErrorCode::WrongAnswer.because(format_args!("the answer's `kind` must be {kind}"))
            );
        }
        let decoded = decode(answer.into()).map_err(|error| {
            ErrorCode::InvalidRequest
                .because(format_args!("cannot read the answer to {kind}: {error}"))
        })?;
        *mailbox = Mailbox::Answered(decoded);
        Ok(())
    }

    async fn ask<T, E>(&self, need: Need<'_>) -> Result<T, E>
    where
        T: DeserializeOwned + Send + 'static,
        E: DeserializeOwned + Send + 'static,
    {
        *self.mailbox() = Mailbox::Asking(json!(need), |answer| {
            Ok(Box::new(serde_json::from_value::<Answer<T, E>>(answer)?))
        });
        // The operation is polled again only once an answer has been delivered.
        poll_fn(|_| {
            let mut mailbox = self.mailbox();
            match std::mem::take(&mut *mailbox) {
                Mailbox::Answered(answer) => {
                    let Ok(answer) = answer.downcast::<Answer<T, E>>() else {
                        return Poll::Pending;
                    };
                    match *answer {
                        Answer::Ok(value) => Poll::Ready(Ok(value)),
                        Answer::Error(error) => Poll::Ready(Err(error)),
                    }
                }
                waiting => {
                    *mailbox = waiting;
                    Poll::Pending
                }
            }
        })
        .await
    }

    async fn ask_store<T: DeserializeOwned + Send + 'static>(
        &self,
        need: Need<'_>,
    ) -> Result<T, StoreError> {
        self.ask::<T, String>(need).await.map_err(StoreError::backend)
    }
}

impl TaskStore for Remote {
    async fn load(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        let rows: Vec<SessionRow> = self.ask_store(Need::Sessions { task_id }).await?;
        rows.into_iter().map(SessionRow::record).collect()
    }

    async fn save(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        let events = if patch.events().is_empty() { None } else { Some(patch.events()) };
        self.ask_store(Need::Patch { session_id, patch: patch.to_value(), events }).await
    }

    fn has_history(&self) -> bool {
        self.keeps_history
    }

    async fn save_snapshot(
        &self,
        session_id: &str,
        snapshot: &Configuration,
    ) -> Result<bool, StoreError> {
        self.ask_store(Need::WriteSnapshot { session_id, snapshot }).await
    }
}

impl Agent for Remote {
    async fn capabilities(&self) -> Result<Option<Capabilities>, AgentError> {
        self.ask(Need::Capabilities).await
    }

    async fn set(&self, field: &Field, value: &str) -> Result<Option<Capabilities>, AgentError> {
        self.ask(Need::Set { field, value }).await
    }

    fn applied_profile(&self) -> Option<Configuration> {
        Some(self.applied_profile.clone())
    }

    fn mode(&self) -> Option<String> {
        self.mode.clone()
    }
}

impl Launcher for Remote {
    async fn task(&self, task_id: &str) -> Result<Option<SpawnTask>, LaunchError> {
        self.ask(Need::Task { task_id }).await
    }

    async fn session(&self, session_id: &str) -> Result<Option<SessionProfile>, LaunchError> {
        self.ask(Need::Session { session_id }).await
    }

    async fn launch(&self, launch: &SessionToStart) -> Result<Spawned, LaunchError> {
        self.ask(Need::Launch { launch }).await
    }

    async fn rename(&self, session_id: &str, name: &str) -> Result<(), LaunchError> {
        self.ask(Need::Rename { session_id, name }).await
    }
}
