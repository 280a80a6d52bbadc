//! The one record of what a session's agent runs with, and how sure that is. Every host keeps it in the session's notes.

use kandev_acp_model::{Capabilities, Configuration, Field, SelectOption};
use serde::{Deserialize, Serialize};

use crate::decision::Tries;
use crate::meter::Meter;
use crate::{FieldChange, WarningCause};

/// Stands in `unconfirmed` for a value that no list can show.
const UNSETTLED: &str = "\n";

/// What is known of the agent process that serves a session.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Standing {
    /// The values that the agent has listed or acknowledged; one that is absent is unknown. `None` if no operation has looked yet.
    pub(crate) known: Option<Configuration>,
    /// The values that were sent, and that no list has shown since. Those that the agent acknowledged are `known` too.
    pub(crate) unconfirmed: Configuration,
    /// Whether a call for another model has failed since the last reply with a list. An agent may switch and still report an error.
    pub(crate) doubts_model: bool,
    /// The permission mode that the runtime last set, or that the agent has announced in its place.
    pub(crate) given_mode: Option<String>,
    /// Whether the agent has changed its mode by itself, as after an approved plan.
    pub(crate) has_own_mode: bool,
    /// What the agent has changed by itself, until an entry, a choice or a prompt has warned of it.
    pub(crate) untold_drift: Vec<Drift>,
    /// The model that the policy has put the agent on, in place of the stored one.
    pub(crate) fallback: Option<Substitution>,
    /// The model that has answered for the selected one.
    pub(crate) served: Option<Substitution>,
    /// What has been tried for a prompt that is still to be sent.
    pub(crate) tries: Option<Tries>,
    pub(crate) meter: Meter,
}

/// A model that takes the place of another, for one step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Substitution {
    /// The step's name.
    pub(crate) step: String,
    /// The model whose place is taken, if that is known.
    pub(crate) of: Option<String>,
    /// The model that takes it.
    pub(crate) by: String,
    /// Why a `fallback` of the policy was needed. A model from the step's profile has none.
    #[serde(default = "unknown_reason")]
    pub(crate) why: Option<String>,
}

/// Format 0.3 kept no reason.
fn unknown_reason() -> Option<String> {
    Some("the agent's settings failed the policy".to_owned())
}

/// A value that the agent has changed by itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Drift {
    pub(crate) field: Field,
    pub(crate) from: String,
    pub(crate) to: String,
}

impl Drift {
    pub(crate) fn change(&self) -> Option<FieldChange> {
        FieldChange::between(self.field.name(), Some(&self.from), Some(&self.to))
    }
}

impl From<Drift> for WarningCause {
    fn from(Drift { field, from, to }: Drift) -> Self {
        Self::Drifted { field, from, to }
    }
}

/// How new the host's list is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Freshness {
    /// The list may be older than any number of calls, so it can only confirm what the agent has acknowledged.
    MayLag,
    /// The list is the agent's last word, though a call that no list has followed may still take effect.
    Present,
    /// The agent has had time for every call, as at the end of a turn.
    Settled,
}

/// What became of a call that reached the agent.
#[derive(Clone, Copy)]
pub(crate) enum Call<'a> {
    /// A later list shows the value.
    Confirmed,
    /// A later list shows this instead.
    Contradicted(Option<&'a str>),
    /// The agent has taken it, and sent no list.
    Acknowledged,
    /// Nobody knows whether it took effect.
    Unanswered,
}

impl Standing {
    pub(crate) fn model(&self) -> Option<&str> {
        self.known.as_ref()?.model.as_deref()
    }

    fn value(&self, field: &Field) -> Option<&str> {
        self.known.as_ref()?.get(field)
    }

    /// The values that the record and the list agree on, and that no call has left in doubt.
    pub(crate) fn confirmed(&self, list: &Capabilities) -> Configuration {
        let Some(known) = &self.known else { return Configuration::new() };
        let is_confirmed = |(field, value): &(Field, &str)| {
            let is_doubted = self.unconfirmed.get(field).is_some()
                || (*field == Field::Model && self.doubts_model);
            !is_doubted && list.value(field) == Some(value)
        };
        known.fields().filter(is_confirmed).collect()
    }

    /// Whether the list has the known model and options, and no others. Permissions don't count, since the host may be changing them.
    pub(crate) fn is_shown_by(&self, list: &Capabilities) -> bool {
        let Some(known) = &self.known else { return false };
        self.unconfirmed.is_empty()
            && list.value(&Field::Model) == known.model.as_deref()
            && list
                .other_options()
                .all(|option| option.is_permission() || has_value_of(known, option))
    }

    /// Takes in a list that came outside any call, and gives what the agent has changed by itself.
    pub(crate) fn hear_list(&mut self, list: &Capabilities, freshness: Freshness) -> Vec<Drift> {
        if self.unconfirmed.is_empty()
            && self.known.as_ref().is_some_and(|known| is_exactly(known, list))
        {
            return Vec::new();
        }
        let before = self.known.clone().unwrap_or_default();
        match freshness {
            Freshness::MayLag => {
                self.confirm_by(list, |standing, field| standing.value(field).is_some())
            }
            _ if list.is_outdated() => {
                // Such a list came before the last switch of model, and is right only about permissions.
                let known = self.known.get_or_insert_default();
                for option in list.other_options().filter(|option| option.is_permission()) {
                    known.set(Field::option(&option.id), &option.current_value);
                }
            }
            Freshness::Settled if !list.is_assumed() => {
                self.known = Some(list.current());
                self.unconfirmed = Configuration::new();
            }
            Freshness::Present | Freshness::Settled => self.take_list(list, false),
        }
        let mut drifts = Vec::new();
        for (field, from) in before.fields() {
            if let Some(to) = self.value(&field)
                && to != from
            {
                drifts.push(Drift { field, from: from.to_owned(), to: to.to_owned() });
            }
        }
        drifts
    }

    /// Takes the values of a list that is up to date.
    ///
    /// An unconfirmed value that the list doesn't show stays unconfirmed. The exception is an acknowledged value and
    /// a list from a reply: that list is newer than the call, so it wins.
    pub(crate) fn take_list(&mut self, list: &Capabilities, is_from_reply: bool) {
        self.confirm_by(list, |_, _| true);
        let mut values = list.current();
        for (field, value) in std::mem::take(&mut self.unconfirmed).fields() {
            let is_acknowledged = self.value(&field) == Some(value);
            if is_acknowledged && is_from_reply && !list.is_assumed() {
                continue;
            }
            if is_acknowledged {
                values.set(field.clone(), value);
            } else {
                values.remove(&field);
            }
            self.unconfirmed.set(field, value);
        }
        self.known = Some(values);
    }

    /// Confirms each unconfirmed value that the list shows, if `may_confirm` allows it for that field.
    fn confirm_by(&mut self, list: &Capabilities, may_confirm: impl Fn(&Self, &Field) -> bool) {
        if list.is_assumed() {
            return;
        }
        for (field, value) in self.unconfirmed.clone().fields() {
            if list.value(&field) == Some(value) && may_confirm(self, &field) {
                self.take_call(&field, value, Call::Confirmed);
            }
        }
    }

    /// Notes what became of a call that was to set `field` to `value`.
    pub(crate) fn take_call(&mut self, field: &Field, value: &str, call: Call<'_>) {
        let in_effect = match call {
            Call::Confirmed | Call::Acknowledged => Some(value),
            Call::Contradicted(shown) => shown,
            Call::Unanswered => None,
        };
        let has_other_unanswered = self.value(field).is_none()
            && self.unconfirmed.get(field).is_some_and(|sent| sent != value);
        let known = self.known.get_or_insert_default();
        match in_effect {
            Some(value) if known.get(field) == Some(value) => {}
            Some(value) => known.set(field.clone(), value),
            None => {
                known.remove(field);
            }
        }
        match call {
            Call::Confirmed | Call::Contradicted(_) => {
                self.unconfirmed.remove(field);
            }
            // Either call may still take effect, so no value in a list would settle the field.
            Call::Unanswered if has_other_unanswered => {
                self.unconfirmed.set(field.clone(), UNSETTLED)
            }
            Call::Acknowledged | Call::Unanswered => self.unconfirmed.set(field.clone(), value),
        }
    }

    /// After a switch of model that no list has followed, only the permissions are still known.
    pub(crate) fn forget_options(&mut self, older_list: Option<&Capabilities>) {
        let is_permission = |id: &str| {
            older_list
                .and_then(|list| list.get(&Field::option(id)))
                .is_some_and(SelectOption::is_permission)
        };
        if let Some(known) = &mut self.known {
            known.config_options.retain(|id, _| is_permission(id));
        }
    }
}

fn has_value_of(values: &Configuration, option: &SelectOption) -> bool {
    values.config_options.get(&option.id) == Some(&option.current_value)
}

/// `*values == list.current()`, without building the latter at every operation.
fn is_exactly(values: &Configuration, list: &Capabilities) -> bool {
    list.value(&Field::Model) == values.model.as_deref()
        && list.other_options().count() == values.config_options.len()
        && list.other_options().all(|option| has_value_of(values, option))
}
