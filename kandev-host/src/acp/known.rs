//! What an agent has said of one session's options.

use kandev_acp_model::{Capabilities, Field, SelectOption};
use kandev_session::AgentError;
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) struct Known {
    /// `None` until the agent sends `configOptions`, which ACP never obliges it to.
    pub(super) listed: Option<Capabilities>,
    /// The model of an agent that lists models only in the older `models` field, or that lists none
    /// and has taken one by the older call.
    pub(super) legacy_model: Option<SelectOption>,
    /// A new session without options has none, but a reopened one may just not have said.
    is_reopened: bool,
    /// Why the first list could not be read, until another has come.
    pub(super) trouble: Option<AgentError>,
    /// How many lists have come.
    pub(super) revision: u64,
    /// How many changes in a row no list has followed in time.
    pub(super) unannounced: usize,
    /// The mode that was last taken or announced, where no option holds it.
    mode: Option<String>,
    /// Whether the list holds an option's value that the agent has only acknowledged.
    has_assumed_option: bool,
    /// The same for the model in `legacy_model`, which no list ever confirms.
    has_assumed_model: bool,
    /// The ids in the older `modes` field.
    pub(super) legacy_modes: Vec<String>,
}

impl Known {
    pub(super) fn from_reply(reply: &Value) -> Self {
        let legacy = Capabilities::from_session_reply(&json!({"models": reply["models"]}));
        let (listed, trouble) = match (options(reply), &legacy) {
            (Ok(None), Err(error)) => (None, Some(AgentError::Unreadable(error.to_string()))),
            (Ok(listed), _) => (listed, None),
            (Err(error), _) => (None, Some(error)),
        };
        let has_model = listed.as_ref().is_some_and(|listed| listed.model().is_some());
        let legacy_model = legacy.unwrap_or_default().model().filter(|_| !has_model).cloned();
        let modes = reply["modes"]["availableModes"].as_array().into_iter().flatten();
        Self {
            listed,
            legacy_model,
            is_reopened: reply["sessionId"].is_null(),
            trouble,
            revision: 0,
            unannounced: 0,
            mode: None,
            has_assumed_option: false,
            has_assumed_model: false,
            legacy_modes: modes.filter_map(|mode| Some(mode["id"].as_str()?.to_owned())).collect(),
        }
    }

    pub(super) fn unlisted_mode(&self) -> Option<String> {
        let has_option =
            self.listed.iter().flat_map(Capabilities::options).any(SelectOption::is_mode);
        self.mode.clone().filter(|_| !has_option)
    }

    pub(super) fn list(&self) -> Option<Capabilities> {
        let list = self.merged_list()?;
        let lists_model = self.listed.as_ref().is_some_and(|listed| listed.model().is_some());
        let is_assumed = self.has_assumed_option || self.has_assumed_model && !lists_model;
        Some(if is_assumed { list.assumed() } else { list })
    }

    fn merged_list(&self) -> Option<Capabilities> {
        match (&self.listed, &self.legacy_model) {
            (Some(listed), Some(model)) if listed.model().is_none() => {
                let list: Capabilities =
                    [model].into_iter().chain(listed.options()).cloned().collect();
                Some(if listed.is_outdated() { list.outdated() } else { list })
            }
            (None, Some(model)) => {
                let list = Capabilities::from_iter([model.clone()]);
                Some(if self.is_reopened || model.choices.is_empty() {
                    list.partial()
                } else {
                    list
                })
            }
            (listed, _) => listed.clone(),
        }
    }

    pub(super) fn replace(&mut self, listed: Capabilities) {
        self.listed = Some(listed);
        self.trouble = None;
        self.has_assumed_option = false;
        self.revision += 1;
    }

    /// Takes in the reply to a call that was sent at this revision, and that `set` a value. True if it has a list.
    pub(super) fn take_reply(
        &mut self,
        reply: &Value,
        set: Option<(&Field, &str)>,
        revision: u64,
    ) -> Result<bool, AgentError> {
        let listed = options(reply)?.filter(|listed| !listed.options().is_empty());
        let has_list = listed.map(|listed| self.replace(listed)).is_some();
        if let Some((field, value)) = set {
            self.assume(field, value, revision);
        }
        Ok(has_list)
    }

    pub(super) fn replace_mode(&mut self, mode: &str) {
        let option =
            self.listed.iter().flat_map(Capabilities::options).find(|option| option.is_mode());
        match option.map(|option| Field::option(&option.id)) {
            Some(field) => {
                self.listed = self.listed.as_ref().map(|list| list.with_value(&field, mode))
            }
            None => self.mode = Some(mode.to_owned()),
        }
    }

    /// Whether a list that is newer than `revision` leaves no doubt that the agent has the value.
    pub(super) fn confirms(&self, field: &Field, value: &str, revision: u64) -> bool {
        let is_shown = |listed: &Capabilities| match listed.value(field) {
            None => *field == Field::Model,
            shown => shown == Some(value),
        };
        self.revision != revision && self.listed.as_ref().is_some_and(is_shown)
    }

    /// An outdated list can't be right about a value that the agent has since refused.
    pub(super) fn doubt(&mut self, field: &Field, value: &str) {
        if let Some(listed) = &mut self.listed
            && listed.is_outdated()
            && *field != Field::Model
            && listed.value(field) == Some(value)
        {
            let rest = listed.options().iter().filter(|option| option.id != field.name());
            *listed = rest.cloned().collect::<Capabilities>().outdated();
        }
    }

    /// Notes a value that was acknowledged, unless a list has come since the call.
    pub(super) fn assume(&mut self, field: &Field, value: &str, revision: u64) {
        let is_switch = *field == Field::Model
            && self.list().as_ref().and_then(|list| list.value(field)) != Some(value);
        if let Some(listed) = self.listed.as_mut().filter(|_| self.revision == revision) {
            self.has_assumed_option |= listed.value(field) != Some(value);
            let assumed = listed.with_value(field, value);
            *listed = if is_switch { assumed.outdated() } else { assumed };
        }
        if *field == Field::Model
            && self.listed.as_ref().is_none_or(|listed| listed.model().is_none())
        {
            self.has_assumed_model |= is_switch;
            let unlisted = || SelectOption::new("model", "", None::<String>);
            value.clone_into(&mut self.legacy_model.get_or_insert_with(unlisted).current_value);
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
