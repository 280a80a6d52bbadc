//! The configuration calls of one ACP session.

use std::fmt::{self, Debug, Formatter};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_io::Timer;
use event_listener::Event;
use futures_lite::FutureExt;
use kandev_acp_model::{Capabilities, Field, Quoted};
use kandev_session::{Agent, AgentError};
use serde::Serialize;
use serde_json::{Value, json};

use super::Connection;
use super::known::{Known, options};
use super::request::{Failure, request};
use crate::lock;

/// How long an agent that opens a session without saying anything gets to announce its options.
const FIRST_LIST: Duration = Duration::from_secs(2);
/// The same for an agent that has said something, and most likely all.
const FURTHER_LIST: Duration = Duration::from_millis(500);

/// An [`Agent`] for one session on a connection that the host owns. Clones share one option list.
///
/// It sends only `session/set_config_option`, and the older `session/set_model` to an agent that has
/// no other way. Don't await its calls inside one of the connection's handlers: that deadlocks.
#[derive(Clone)]
pub struct AcpSession {
    connection: Connection,
    id: Arc<str>,
    timeout: Duration,
    known: Arc<Mutex<Known>>,
    announcement: Arc<Event>,
    /// Until when a list that the opening reply lacked is waited for.
    first_list_by: Instant,
}

impl AcpSession {
    /// Starts from the reply to `session/new`, `session/load` or `session/resume`, typed or raw. Only
    /// a raw one has the older `models` field. `timeout` bounds the wait for each call's answer.
    ///
    /// If the reply's list is unreadable, operations warn of that until the agent sends another. If it
    /// has none, they wait up to two seconds for one; pass [`Self::observe`] any that came before it.
    pub fn new(
        connection: Connection,
        session_id: &str,
        reply: &impl Serialize,
        timeout: Duration,
    ) -> Self {
        let known = Known::from_reply(&serde_json::to_value(reply).unwrap_or_default());
        let wait = if known.legacy_model.is_some() { FURTHER_LIST } else { FIRST_LIST };
        Self {
            connection,
            id: session_id.into(),
            timeout,
            known: Arc::new(Mutex::new(known)),
            announcement: Arc::default(),
            first_list_by: Instant::now() + wait.min(timeout),
        }
    }

    /// The agent's id for the session.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Takes the parameters of a `session/update`, typed or raw. Call it from the connection's
    /// handler. It passes over everything but this session's readable `config_option_update`.
    pub fn observe(&self, notification: &impl Serialize) {
        let notification = serde_json::to_value(notification).unwrap_or_default();
        let update = &notification["update"];
        if notification["sessionId"] == *self.id
            && update["sessionUpdate"] == "config_option_update"
            && let Ok(Some(listed)) = options(update)
        {
            lock(&self.known).replace(listed);
            self.announcement.notify(usize::MAX);
        }
    }

    /// Sets the permission mode, for a profile or a step: through its option if the agent lists one,
    /// else with `session/set_mode`.
    pub async fn set_mode(&self, mode: &str) -> Result<(), AgentError> {
        let list = self.capabilities().await?.unwrap_or_default();
        let Some(option) = list.options().iter().find(|option| option.is_mode()) else {
            let message = ("session/set_mode", json!({"sessionId": self.id(), "modeId": mode}));
            return request(&self.connection, message, self.timeout, |_| Ok(()))
                .await
                .map_err(|failure| failure.error);
        };
        if !option.offers(mode) {
            let offered: Vec<_> =
                option.choices.iter().map(|choice| Quoted(&choice.value).to_string()).collect();
            return Err(AgentError::Refused(format!("it offers only {}", offered.join(", "))));
        }
        let field = Field::option(&option.id);
        match self.set(&field, mode).await?.as_ref().and_then(|list| list.value(&field)) {
            Some(other) if other != mode => {
                Err(AgentError::Refused(format!("it reports {}", Quoted(other))))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn has_list(&self) -> bool {
        let known = lock(&self.known);
        known.listed.is_some() || known.trouble.is_some()
    }

    /// Waits until more lists than `revision` have been announced, or until the deadline.
    async fn announced(&self, revision: u64, deadline: Instant) {
        let listener = self.announcement.listen();
        if lock(&self.known).revision == revision && Instant::now() < deadline {
            listener.or(async { _ = Timer::at(deadline).await }).await;
        }
    }

    async fn call(
        &self,
        message: (&str, Value),
        field: &Field,
        value: &str,
    ) -> Result<Option<Capabilities>, Failure> {
        let (known, field, value) = (Arc::clone(&self.known), field.clone(), value.to_owned());
        let revision = lock(&known).revision;
        request(&self.connection, message, self.timeout, move |reply| {
            let mut known = lock(&known);
            let listed = options(&reply)?;
            known.assume(&field, value, revision);
            Ok(listed.and_then(|listed| {
                known.replace(listed);
                known.list()
            }))
        })
        .await
    }
}

impl Agent for AcpSession {
    async fn capabilities(&self) -> Result<Option<Capabilities>, AgentError> {
        if !self.has_list() {
            self.announced(0, self.first_list_by).await;
        }
        let known = lock(&self.known);
        known.trouble.clone().map_or_else(|| Ok(known.list()), Err)
    }

    async fn set(&self, field: &Field, value: &str) -> Result<Option<Capabilities>, AgentError> {
        let (listed, has_legacy_models) = {
            let known = lock(&self.known);
            (known.listed.clone(), known.legacy_model.is_some())
        };
        let option_id = match (field, &listed) {
            (Field::Model, Some(listed)) => listed.model().map(|model| model.id.as_str()),
            _ => Some(field.name()),
        };
        if let Some(id) = option_id {
            let params = json!({"sessionId": self.id(), "configId": id, "value": value});
            let has_older_way = |failure: &Failure| {
                let was_a_guess = listed.is_none() && has_legacy_models;
                failure.is_unknown_method
                    || was_a_guess && matches!(failure.error, AgentError::Refused(_))
            };
            match self.call(("session/set_config_option", params), field, value).await {
                Err(failure) if *field == Field::Model && has_older_way(&failure) => {}
                result => return result.map_err(|failure| failure.error),
            }
        }
        let params = json!({"sessionId": self.id(), "modelId": value});
        self.call(("session/set_model", params), field, value)
            .await
            .map_err(|failure| failure.error)
    }
}

impl Debug for AcpSession {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("AcpSession").field("id", &self.id).finish_non_exhaustive()
    }
}
