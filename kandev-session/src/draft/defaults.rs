//! The options that a profile leaves to the agent. A list that lags can keep their first values out of the snapshot.

use kandev_acp_model::{Capabilities, Configuration, Field};

use super::Draft;
use crate::notes::Defaults;
use crate::{FieldOutcome, WarningCause};

/// A list's model and options. Permissions are left out, since the host may be changing them.
pub(super) fn settings_in(list: &Capabilities) -> Configuration {
    let mut values = list.current();
    values.config_options.retain(|id, _| !list.is_reserved(&Field::option(id)));
    values
}

impl Draft<'_> {
    /// Completes the snapshot, if the list has caught up with the profile before anything else is sent.
    pub(super) fn learn_defaults(&mut self) {
        if self.record.pending.defaults != Some(Defaults::Awaited) {
            return;
        }
        let Some(listed) = self.list().map(settings_in) else { return };
        let first_model = self.record.snapshot().and_then(|snapshot| snapshot.model.as_ref());
        if first_model.is_none_or(|model| listed.model.as_ref() == Some(model)) {
            let mut known = listed.clone();
            known.overlay(self.record.standing.known.get_or_insert_default());
            self.record.standing.known = Some(known);
            self.record.pending.defaults = Some(Defaults::Learnt(listed));
            self.record.pending.agent_defaults = Configuration::new();
            self.record.complete_snapshot();
        }
    }

    /// Stops waiting for the defaults once a call has changed a value. No later list shows what the session started with.
    pub(super) fn give_up_on_defaults(&mut self, sent: &[FieldOutcome]) {
        let is_change = |outcome: &FieldOutcome| {
            outcome.requested.as_deref()
                != self.record.snapshot().and_then(|snapshot| snapshot.get(&outcome.field))
        };
        if self.record.pending.defaults == Some(Defaults::Awaited) && sent.iter().any(is_change) {
            self.record.pending.defaults = Some(Defaults::Missed);
        }
    }

    /// What a restore returns to: the snapshot, over the agent's defaults for the options that it has missed.
    pub(super) fn first_values(&self) -> Option<Configuration> {
        let snapshot = self.record.snapshot()?;
        if self.record.pending.defaults != Some(Defaults::Missed) {
            return Some(snapshot.clone());
        }
        let mut values = self.record.pending.agent_defaults.clone();
        values.config_options.retain(|id, _| !self.is_permission(&Field::option(id)));
        values.overlay(snapshot);
        Some(values)
    }

    /// Each option that a restore to `target` may not have given its first value. Another model can have other defaults.
    pub(super) fn doubts_about_restore(
        &self,
        target: &Configuration,
        sent: &[FieldOutcome],
    ) -> Vec<WarningCause> {
        if self.record.pending.defaults != Some(Defaults::Missed) {
            return Vec::new();
        }
        let mut causes = Vec::new();
        for outcome in sent.iter().filter(|outcome| outcome.status.reason().is_none()) {
            let was_seen = self
                .record
                .snapshot()
                .is_some_and(|snapshot| snapshot.get(&outcome.field).is_some());
            if !was_seen && let Some(value) = &outcome.requested {
                causes.push(WarningCause::DefaultRestored {
                    field: outcome.field.clone(),
                    value: value.clone(),
                });
            }
        }
        let mut present = self.record.standing.known.clone().unwrap_or_default();
        present.overlay(&self.record.layers().overrides);
        for (field, value) in present.fields() {
            let is_option =
                field != Field::Model && !field.is_reserved() && !self.is_permission(&field);
            if is_option && target.get(&field).is_none() {
                causes.push(WarningCause::OriginalValueUnknown { field, value: value.to_owned() });
            }
        }
        causes
    }
}
