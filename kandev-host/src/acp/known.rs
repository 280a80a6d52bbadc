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
    /// Why the options are unknown: a list could not be read, or a call is overdue. The next list clears it.
    pub(super) trouble: Option<AgentError>,
    /// How many lists have come.
    pub(super) revision: u64,
    /// How many changes in a row the agent has not confirmed with a list in time.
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
        let legacy_model =
            if has_model { None } else { legacy.unwrap_or_default().model().cloned() };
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

    /// The mode, unless a listed option holds it.
    pub(super) fn unlisted_mode(&self) -> Option<String> {
        if self.mode_option().is_some() { None } else { self.mode.clone() }
    }

    fn mode_option(&self) -> Option<&SelectOption> {
        self.listed.as_ref()?.options().iter().find(|option| option.is_mode())
    }

    fn lists_model(&self) -> bool {
        self.listed.as_ref().is_some_and(|listed| listed.model().is_some())
    }

    pub(super) fn list(&self) -> Option<Capabilities> {
        let list = self.merged_list()?;
        let is_assumed = self.has_assumed_option || (self.has_assumed_model && !self.lists_model());
        Some(if is_assumed { list.assumed() } else { list })
    }

    /// The listed options, with the legacy model in front if they have no model.
    fn merged_list(&self) -> Option<Capabilities> {
        match (&self.listed, &self.legacy_model) {
            (Some(listed), Some(model)) if listed.model().is_none() => {
                let list: Capabilities =
                    [model].into_iter().chain(listed.options()).cloned().collect();
                Some(if listed.is_outdated() { list.outdated() } else { list })
            }
            (None, Some(model)) => {
                let list = Capabilities::from_iter([model.clone()]);
                let may_have_more = self.is_reopened || model.choices.is_empty();
                Some(if may_have_more { list.partial() } else { list })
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

    /// Takes in the reply to a call that was sent at this revision. `set` is the field and value that the call set.
    /// Returns whether the reply has a list.
    pub(super) fn take_reply(
        &mut self,
        reply: &Value,
        set: Option<(&Field, &str)>,
        revision: u64,
    ) -> Result<bool, AgentError> {
        let listed = options(reply)?.filter(|listed| !listed.options().is_empty());
        let has_list = listed.is_some();
        if let Some(listed) = listed {
            self.replace(listed);
        }
        if let Some((field, value)) = set {
            self.assume(field, value, revision);
        }
        Ok(has_list)
    }

    pub(super) fn replace_mode(&mut self, mode: &str) {
        match self.mode_option().map(|option| Field::option(&option.id)) {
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

    /// Drops an option from an outdated list if that shows a value which the agent has since failed to take.
    pub(super) fn forget_refused(&mut self, field: &Field, value: &str) {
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
        let changes_model = *field == Field::Model
            && self.list().as_ref().and_then(|list| list.value(field)) != Some(value);
        if self.revision == revision
            && let Some(listed) = &mut self.listed
        {
            self.has_assumed_option |= listed.value(field) != Some(value);
            let assumed = listed.with_value(field, value);
            *listed = if changes_model { assumed.outdated() } else { assumed };
        }
        if *field == Field::Model && !self.lists_model() {
            self.has_assumed_model |= changes_model;
            let model = self
                .legacy_model
                .get_or_insert_with(|| SelectOption::new("model", "", None::<String>));
            value.clone_into(&mut model.current_value);
        }
    }
}

/// Reads a message's `configOptions`. As in the SDK, an unreadable option is passed over. Unlike there, a list in
/// which nothing can be read is an error.
pub(super) fn options(message: &Value) -> Result<Option<Capabilities>, AgentError> {
    let list = &message["configOptions"];
    let error = match Option::deserialize(list) {
        Ok(listed) => return Ok(listed),
        Err(error) => error,
    };
    let readable: Capabilities =
        list.as_array().into_iter().flatten().filter_map(read_option).collect();
    if readable.options().is_empty() {
        Err(AgentError::Unreadable(error.to_string()))
    } else {
        Ok(Some(readable))
    }
}

fn read_option(option: &Value) -> Option<SelectOption> {
    Capabilities::deserialize(json!([option])).ok()?.options().first().cloned()
}
