//! What an agent has said of one session's options.

use kandev_acp_model::{Capabilities, Field, SelectOption};
use kandev_session::AgentError;
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) struct Known {
    /// `None` until the agent sends `configOptions`, which ACP never obliges it to.
    pub(super) listed: Option<Capabilities>,
    /// The model of an agent that lists models only in the older `models` field.
    pub(super) legacy_model: Option<SelectOption>,
    /// A new session without options has none, but a reopened one may just not have said.
    is_reopened: bool,
    /// Why the first list could not be read, until another has come.
    pub(super) trouble: Option<AgentError>,
    /// How many lists have come.
    pub(super) revision: u64,
}

impl Known {
    pub(super) fn from_reply(reply: &Value) -> Self {
        let legacy = Capabilities::from_session_reply(&json!({"models": reply["models"]}))
            .unwrap_or_default();
        let (listed, trouble) =
            options(reply).map_or_else(|error| (None, Some(error)), |listed| (listed, None));
        let has_model = listed.as_ref().is_some_and(|listed| listed.model().is_some());
        let legacy_model = legacy.model().filter(|_| !has_model).cloned();
        Self {
            listed,
            legacy_model,
            is_reopened: reply["sessionId"].is_null(),
            trouble,
            revision: 0,
        }
    }

    pub(super) fn list(&self) -> Option<Capabilities> {
        match (&self.listed, &self.legacy_model) {
            (Some(listed), Some(model)) if listed.model().is_none() => {
                Some([model].into_iter().chain(listed.options()).cloned().collect())
            }
            (None, Some(model)) => {
                let list = Capabilities::from_iter([model.clone()]);
                Some(if self.is_reopened { list.partial() } else { list })
            }
            (listed, _) => listed.clone(),
        }
    }

    pub(super) fn replace(&mut self, listed: Capabilities) {
        self.listed = Some(listed);
        self.trouble = None;
        self.revision += 1;
    }

    /// Notes a value that was acknowledged without a list, unless an update has come since the call.
    pub(super) fn assume(&mut self, field: &Field, value: String, revision: u64) {
        if self.revision == revision {
            self.listed = self.listed.as_ref().map(|listed| listed.with_value(field, &value));
        }
        if let Some(model) = self.legacy_model.as_mut().filter(|_| *field == Field::Model) {
            model.current_value = value;
        }
    }
}

/// As in the SDK, an option that can't be read is passed over; unlike there, a list that can't is an error.
pub(super) fn options(message: &Value) -> Result<Option<Capabilities>, AgentError> {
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
