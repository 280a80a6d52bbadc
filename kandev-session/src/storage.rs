//! What an operation writes, given what became of each field.

use kandev_acp_model::{Capabilities, Configuration, Field, Layers, SelectOption};

use crate::request::Request;
use crate::{FieldOutcome, Layer, Patch, Reason, SessionRecord};

/// What an operation has shown about one field.
#[derive(Clone, Copy)]
enum Evidence {
    /// The agent took the value asked for, or will get it at its next start.
    Taken,
    /// The agent didn't take the value, and its list lacks the field's stored value, or else its previous one.
    Unlisted,
    /// The agent didn't take the value, or nobody knows: an error, a timeout, or a list that settles nothing.
    Inconclusive,
}

/// What to do with a field's stored values.
#[derive(Clone, Copy)]
enum Action {
    /// Store the value asked for as an override.
    Override,
    /// Drop each stored value that the list lacks.
    DropUnlisted,
    Keep,
}

#[rustfmt::skip]
fn action(request: Request<'_>, evidence: Evidence) -> Action {
    match (request,                              evidence) {
        (Request::Set(_) | Request::Restore(_),  Evidence::Taken)        => Action::Override,
        (Request::Replay(_),                     Evidence::Taken)        => Action::Keep,
        (_,                                      Evidence::Unlisted)     => Action::DropUnlisted,
        (_,                                      Evidence::Inconclusive) => Action::Keep,
    }
}

/// The one write that follows an operation. `list` is the agent's, if it is known to be up to date.
pub(crate) fn patch(
    request: Request<'_>,
    fields: &[FieldOutcome],
    record: &SessionRecord,
    list: Option<&Capabilities>,
) -> Patch {
    let layers = record.layers();
    let mut write = Write { patch: Patch::new(), layers };
    let has_failure = fields.iter().any(|outcome| outcome.status.reason().is_some());
    // Only a settled list can show that a stored value is no longer offered.
    let settled_list = list.filter(|list| has_failure && is_settled(list, fields, record));
    for outcome in fields {
        let field = &outcome.field;
        let is_unlisted = |value: Option<&str>| match (settled_list, value) {
            (Some(list), Some(value)) => list.rules_out(field, value),
            _ => false,
        };
        let stored = write.stored(field);
        let evidence = match outcome.status.reason() {
            None => Evidence::Taken,
            Some(Reason::Reserved | Reason::ModeChanged) => Evidence::Inconclusive,
            Some(_) if is_unlisted(stored.or(outcome.previous.as_deref())) => Evidence::Unlisted,
            Some(_) => Evidence::Inconclusive,
        };
        match action(request, evidence) {
            Action::Override => {
                write.choose(field, outcome.requested.as_deref().unwrap_or_default())
            }
            Action::DropUnlisted => {
                for layer in [Layer::Overrides, Layer::Runtime] {
                    if is_unlisted(write.layer(layer).get(field)) {
                        write.remove(layer, field);
                    }
                }
                write.note_displacement(outcome);
            }
            Action::Keep => {}
        }
    }
    if let Request::Restore(snapshot) = request {
        write.forget_all_but(snapshot, fields, list);
    }
    write.patch
}

/// Whether the agent is on every stored value that it offers. Only then does its list speak for the
/// stored settings: after a failed model call, it is some other model's.
fn is_settled(list: &Capabilities, fields: &[FieldOutcome], record: &SessionRecord) -> bool {
    let is_taken = |field: &Field| {
        fields.iter().any(|outcome| outcome.field == *field && outcome.status.reason().is_none())
    };
    let is_unknown =
        |outcome: &FieldOutcome| outcome.status.reason().is_some_and(Reason::leaves_value_unknown);
    let agrees = |(field, value): (Field, &str)| match list.value(&field) {
        _ if is_taken(&field) || list.is_reserved(&field) => true,
        Some(current) => current == value || list.rules_out(&field, value),
        None => field != Field::Model,
    };
    let mut stored = record.layers().replay();
    if list.model().is_some() {
        stored.model = stored.model.or_else(|| record.first_model().map(str::to_owned));
    }
    !fields.iter().any(is_unknown) && stored.fields().all(agrees)
}

/// What a restore means before the session's first start: no earlier rule's values remain.
pub(crate) fn clear_overrides(layers: &Layers) -> Patch {
    let mut patch = Patch::new();
    for (field, _) in layers.overrides.fields().filter(|(field, _)| !field.is_mode()) {
        patch.remove(Layer::Overrides, field);
    }
    patch
}

/// A patch in the making, and the stored layers that it will change.
struct Write<'a> {
    patch: Patch,
    layers: &'a Layers,
}

impl<'a> Write<'a> {
    fn layer(&self, layer: Layer) -> &'a Configuration {
        if layer == Layer::Runtime { &self.layers.runtime } else { &self.layers.overrides }
    }

    fn stored(&self, field: &Field) -> Option<&'a str> {
        self.layers.overrides.get(field).or_else(|| self.layers.runtime.get(field))
    }

    /// Stores a value as an override. An empty value removes the field instead.
    fn choose(&mut self, field: &Field, value: &str) {
        if value.is_empty() {
            self.forget(field);
            return;
        }
        self.patch.set(Layer::Overrides, field.clone(), value);
        if *field == Field::Model && self.layers.overrides.config_options.contains_key("model") {
            // Kandev's chat selector also keeps the model among the options.
            self.remove(Layer::Overrides, &Field::option("model"));
        }
    }

    /// Stores a value that the agent has moved a field to, as a provider's report. The next start then ends up on that
    /// value too, without a second warning.
    fn note_displacement(&mut self, outcome: &FieldOutcome) {
        let has_moved = outcome.previous != outcome.in_effect;
        if has_moved
            && let Some(value) = &outcome.in_effect
            && !value.is_empty()
        {
            self.patch.set(Layer::Runtime, outcome.field.clone(), value);
        }
    }

    /// After a restore, removes the stored fields that the snapshot lacks, or a resume would bring them back.
    /// If the model could not be restored, those fields stay, since they belong to the model that is still in effect.
    fn forget_all_but(
        &mut self,
        snapshot: &Configuration,
        fields: &[FieldOutcome],
        list: Option<&Capabilities>,
    ) {
        let model = fields.iter().find(|outcome| outcome.field == Field::Model);
        if model.is_some_and(|model| {
            model.status.reason().is_some() && model.in_effect != snapshot.model
        }) {
            return;
        }
        let is_permission = |field: &Field| {
            field.is_mode()
                || list.and_then(|list| list.get(field)).is_some_and(SelectOption::is_permission)
        };
        for (field, _) in self.layers.overrides.fields().chain(self.layers.runtime.fields()) {
            let has_failed = fields
                .iter()
                .any(|outcome| outcome.field == field && outcome.status.reason().is_some());
            if !is_permission(&field)
                && !has_failed
                && snapshot.get(&field).is_none_or(str::is_empty)
            {
                self.forget(&field);
            }
        }
    }

    fn forget(&mut self, field: &Field) {
        self.remove(Layer::Overrides, field);
        self.remove(Layer::Runtime, field);
    }

    /// Removes only what is stored, so that no write is made, and no layer created, for nothing.
    fn remove(&mut self, layer: Layer, field: &Field) {
        if self.layer(layer).get(field).is_some() {
            self.patch.remove(layer, field.clone());
        }
    }
}
