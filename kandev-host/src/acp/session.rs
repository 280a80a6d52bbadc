//! The configuration calls of one ACP session.

use std::fmt::{self, Debug, Formatter};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kandev_acp_model::{Capabilities, Field, SelectOption};
use kandev_session::{Agent, AgentError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Connection;
use super::request::{Failure, request};
use crate::lock;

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
}

/// What the agent has said of its options.
struct Known {
    listed: Capabilities,
    /// The model of an agent that lists models only in the older `models` field.
    legacy_model: Option<SelectOption>,
    /// Why the first list could not be read, until another has come.
    trouble: Option<AgentError>,
    /// How many lists have come.
    revision: u64,
}

impl Known {
    fn list(&self) -> Capabilities {
        match self.legacy_model.as_ref().filter(|_| self.listed.model().is_none()) {
            Some(model) => [model].into_iter().chain(self.listed.options()).cloned().collect(),
            None => self.listed.clone(),
        }
    }

    fn replace(&mut self, listed: Capabilities) {
        self.listed = listed;
        self.trouble = None;
        self.revision += 1;
    }

    /// Notes a value that was acknowledged without a list, unless an update has come since the call.
    fn assume(&mut self, field: &Field, value: String, revision: u64) {
        if self.revision == revision {
            self.listed = self.listed.with_value(field, &value);
        }
        if let Some(model) = self.legacy_model.as_mut().filter(|_| *field == Field::Model) {
            model.current_value = value;
        }
    }
}

/// As in the SDK, an option that can't be read is passed over; unlike there, a list that can't is an error.
fn options(message: &Value) -> Result<Option<Capabilities>, AgentError> {
    let list = &message["configOptions"];
    Option::deserialize(list).or_else(|error| {
        let read =
            |option| Capabilities::deserialize(json!([option])).ok()?.options().first().cloned();
        let readable: Capabilities =
            list.as_array().into_iter().flatten().filter_map(read).collect();
        if readable.options().is_empty() {
            Err(AgentError::Unreadable(error.to_string()))
        } else {
            Ok(Some(readable))
        }
    })
}

impl AcpSession {
    /// Starts from the reply to `session/new`, `session/load` or `session/resume`, typed or raw. Only
    /// a raw one has the older `models` field. `timeout` bounds the wait for each call's answer.
    ///
    /// If the reply's list is unreadable, operations warn of that until the agent sends another.
    pub fn new(
        connection: Connection,
        session_id: &str,
        reply: &impl Serialize,
        timeout: Duration,
    ) -> Self {
        let reply = serde_json::to_value(reply).unwrap_or_default();
        let legacy = Capabilities::from_session_reply(&json!({"models": reply["models"]}))
            .unwrap_or_default();
        let (listed, trouble) =
            options(&reply).map_or_else(|error| (None, Some(error)), |listed| (listed, None));
        let listed = listed.unwrap_or_default();
        let legacy_model = legacy.model().filter(|_| listed.model().is_none()).cloned();
        let known = Arc::new(Mutex::new(Known { listed, legacy_model, trouble, revision: 0 }));
        Self { connection, id: session_id.into(), timeout, known }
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
            Ok(listed.map(|listed| {
                known.replace(listed);
                known.list()
            }))
        })
        .await
    }
}

impl Agent for AcpSession {
    async fn capabilities(&self) -> Result<Option<Capabilities>, AgentError> {
        let known = lock(&self.known);
        known.trouble.clone().map_or_else(|| Ok(Some(known.list())), Err)
    }

    async fn set(&self, field: &Field, value: &str) -> Result<Option<Capabilities>, AgentError> {
        let option_id = match field {
            Field::Model => lock(&self.known).listed.model().map(|model| model.id.clone()),
            Field::Option(id) => Some(id.clone()),
        };
        if let Some(id) = option_id {
            let params = json!({"sessionId": self.id(), "configId": id, "value": value});
            match self.call(("session/set_config_option", params), field, value).await {
                Err(failure) if failure.is_unknown_method && *field == Field::Model => {}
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
