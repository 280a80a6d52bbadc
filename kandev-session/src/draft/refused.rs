//! Stored options that a new model has refused to keep, where no list shows why.
//!
//! An error may be temporary, so it never drops a stored value. But the agent has lost the value, and a later model
//! must not get it back. So such an option stays stored, and is noted as refused.

use std::borrow::Cow;

use kandev_acp_model::{Configuration, Field};

use super::Draft;
use crate::{FieldOutcome, Layer, Patch, Reason};

impl Draft<'_> {
    /// The overrides, without the refused options.
    pub(super) fn overrides_in_force(&self) -> Cow<'_, Configuration> {
        let mut overrides = Cow::Borrowed(&self.record.layers().overrides);
        for (id, value) in &self.record.pending.refused.config_options {
            if overrides.config_options.get(id) == Some(value) {
                overrides.to_mut().config_options.remove(id);
            }
        }
        overrides
    }

    /// Takes note of what became of a rule's or a choice's fields, once they are stored.
    pub(super) fn note_refusals(&mut self, fields: &[FieldOutcome]) {
        let overrides = &self.record.layers.overrides;
        let refused = &mut self.record.pending.refused;
        for outcome in fields.iter().filter(|outcome| outcome.field != Field::Model) {
            match (&outcome.requested, outcome.status.reason(), overrides.get(&outcome.field)) {
                // The option was asked for, and has been taken.
                (Some(_), None, _) => {
                    refused.remove(&outcome.field);
                }
                // The agent has refused to set a stored option back.
                (None, Some(Reason::Refused(_)), Some(stored)) => {
                    refused.set(outcome.field.clone(), stored);
                    refused.model.clone_from(&overrides.model);
                }
                _ => {}
            }
        }
        if refused.config_options.is_empty() {
            refused.model = None;
        }
    }

    /// Drops each refused option that the agent's list, which is up to date, turns out to lack.
    pub(super) fn drop_refused_if_unlisted(&mut self) {
        let Ok(Some(list)) = &self.list else { return };
        let refused = &mut self.record.pending.refused;
        if refused.config_options.is_empty() {
            return;
        }
        let mut patch = Patch::new();
        refused.config_options.retain(|id, value| {
            let field = Field::option(id);
            let is_unlisted = list.rules_out(&field, value);
            if is_unlisted && self.record.layers.overrides.get(&field) == Some(value) {
                patch.remove(Layer::Overrides, field);
            }
            !is_unlisted
        });
        self.store(patch);
        self.note_refusals(&[]);
    }
}
