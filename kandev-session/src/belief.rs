//! An agent's values during one exchange, going by its acknowledgements alone.

use kandev_acp_model::{Capabilities, Configuration, Field};

use crate::{AgentError, Reason};

/// What an exchange goes by in place of a list that may lag.
pub(crate) struct Belief {
    /// The host's list, which may lag.
    pub(crate) list: Option<Capabilities>,
    /// The known values when the exchange began.
    pub(crate) before: Configuration,
    /// The known values after the calls so far.
    pub(crate) now: Configuration,
    /// The values that a switch of model must not change.
    staying: Configuration,
    /// `Some` once the model may have switched: the options that may have been set since.
    since_switch: Option<Vec<Field>>,
}

impl Belief {
    pub(crate) fn new(
        list: Option<Capabilities>,
        known: Configuration,
        overrides: &Configuration,
    ) -> Self {
        let mut staying = overrides.clone();
        staying.overlay(&known);
        Self { list, before: known.clone(), now: known, staying, since_switch: None }
    }

    /// Takes in the answer to one call. After a call for the model that may have worked, no option is known.
    pub(crate) fn hear(&mut self, field: &Field, value: &str, error: Option<&AgentError>) {
        match error {
            None => self.now.set(field.clone(), value),
            Some(error) if Reason::from(error.clone()).leaves_value_unknown() => {
                self.now.remove(field);
            }
            Some(_) => return,
        }
        if *field == Field::Model {
            self.now.config_options.clear();
            self.since_switch = Some(Vec::new());
        } else if let Some(fields) = &mut self.since_switch {
            fields.push(field.clone());
        }
    }

    /// The options to send again after a switch of model. A switch may reset any option, and nothing would show which.
    pub(crate) fn to_send_again(&self) -> Vec<(Field, String)> {
        let Some(sent) = &self.since_switch else { return Vec::new() };
        let is_due = |(field, value): &(Field, &str)| {
            *field != Field::Model && !value.is_empty() && !sent.contains(field)
        };
        self.staying
            .fields()
            .filter(is_due)
            .map(|(field, value)| (field, value.to_owned()))
            .collect()
    }
}
