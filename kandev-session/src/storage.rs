//! What an operation writes, given what became of each field.

use kandev_acp_model::{Capabilities, Configuration, Field, Layers, SelectOption};

use crate::request::Request;
use crate::{FieldOutcome, Layer, Patch, Reason, SessionRecord};

/// What an operation has shown about one field.
#[derive(Clone, Copy)]
enum Evidence {
    /// The agent took the value asked for, or will get it at its next start.
    Taken,
    /// It didn't, and its list has no place for what the field is stored as, or was before.
    Unlisted,
    /// It didn't, or nobody knows: an error, a timeout, or a list that settles nothing.
    Inconclusive,
}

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
    let witness = list.filter(|list| has_failure && is_settled(list, fields, record));
    for outcome in fields {
        let field = &outcome.field;
        let is_unlisted = |value: Option<&str>| {
            witness.zip(value).is_some_and(|(list, value)| list.rules_out(field, value))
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

    fn choose(&mut self, field: &Field, value: &str) {
        if value.is_empty() {
            return self.forget(field);
        }
        self.patch.set(Layer::Overrides, field.clone(), value);
        if *field == Field::Model && self.layers.overrides.config_options.contains_key("model") {
            // Kandev's chat selector also keeps the model among the options.
            self.remove(Layer::Overrides, &Field::option("model"));
        }
    }

    /// Where the agent moved a field by itself, noting that as a provider's report makes the next
    /// start end up there too, without a second warning.
    fn note_displacement(&mut self, outcome: &FieldOutcome) {
        let moved_to = outcome.in_effect.as_deref().filter(|value| !value.is_empty());
        if let Some(value) = moved_to.filter(|_| outcome.previous != outcome.in_effect) {
            self.patch.set(Layer::Runtime, outcome.field.clone(), value);
        }
    }

    /// Fields that the snapshot lacks go, or a resume would bring them back. While the model is not
    /// the snapshot's, they are still that other model's, and stay with it.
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
