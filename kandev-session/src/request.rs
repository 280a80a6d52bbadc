//! What each kind of operation asks of the agent, reports, and stores afterwards.

use std::borrow::Cow;

use kandev_acp_model::{Capabilities, Configuration, Field, Layers};

use crate::{Effect, FieldOutcome, Layer, Patch, Reason, Status};

#[derive(Clone, Copy)]
pub(crate) enum Request<'a> {
    /// A rule's or a person's values.
    Set(&'a Configuration),
    /// The snapshot.
    Restore(&'a Configuration),
    /// Whatever is stored.
    Replay,
}

impl<'a> Request<'a> {
    pub(crate) fn effect(self) -> Effect {
        match self {
            Self::Set(_) => Effect::Set,
            Self::Restore(_) => Effect::Restored,
            Self::Replay => Effect::Replayed,
        }
    }

    /// The values to send, given the agent's list if it is running and has one.
    pub(crate) fn target(
        self,
        layers: &Layers,
        list: Option<&Capabilities>,
    ) -> Cow<'a, Configuration> {
        // An empty value in the snapshot only needs restoring once the option has another.
        let is_wanted = |(field, value): &(Field, &str)| {
            !value.is_empty()
                || list.and_then(|list| list.value(field)).is_some_and(|now| !now.is_empty())
        };
        match self {
            Self::Set(values) => Cow::Borrowed(values),
            Self::Restore(snapshot) => Cow::Owned(snapshot.fields().filter(is_wanted).collect()),
            Self::Replay => Cow::Owned(layers.replay()),
        }
    }

    /// Whether fields that it doesn't name must keep their values.
    pub(crate) fn keeps_unnamed_fields(self) -> bool {
        !matches!(self, Self::Restore(_))
    }

    /// Whether a field's outcome is news to anybody.
    pub(crate) fn reports(self, outcome: &FieldOutcome, layers: &Layers) -> bool {
        let is_overridden = || layers.overrides.get(&outcome.field).is_some();
        match (self, outcome.status.reason()) {
            (Self::Set(_), Some(Reason::Vanished)) => is_overridden(),
            (Self::Set(_), _) => true,
            (_, Some(Reason::Reserved | Reason::Vanished))
            | (Self::Restore(_), Some(Reason::Reset)) => false,
            // The provider's reports pile up, including options of models that are long gone.
            (Self::Replay, Some(Reason::FieldNotOffered)) => is_overridden(),
            _ => true,
        }
    }

    /// The one write that follows. `before` is the agent's list from before the first call.
    pub(crate) fn patch(
        self,
        fields: &[FieldOutcome],
        layers: &Layers,
        before: Option<&Capabilities>,
    ) -> Patch {
        let mut write = Write { patch: Patch::new(), layers };
        for outcome in fields {
            let field = &outcome.field;
            match (outcome.status.reason(), outcome.requested.as_deref()) {
                (None, _) if matches!(self, Self::Replay) => {}
                (None, Some("") | None) => write.forget(field),
                (None, Some(value)) => write.choose(field, value),
                (Some(reason), requested)
                    if reason.is_refusal()
                        || matches!(reason, Reason::Reset | Reason::Vanished) =>
                {
                    let in_effect = outcome.in_effect.as_deref();
                    if !matches!(self, Self::Set(_)) && reason.is_refusal() {
                        write.remove(Layer::Overrides, field);
                    }
                    if matches!(self, Self::Replay) && layers.runtime.get(field) == requested {
                        write.remove(Layer::Runtime, field);
                    }
                    if before.is_some_and(|before| before.value(field) != in_effect) {
                        write.displaced(field, in_effect);
                    }
                }
                (Some(_), _) => {}
            }
        }
        if let Self::Restore(snapshot) = self {
            let is_mode = |field: &Field| {
                field.is_mode()
                    || before
                        .and_then(|list| list.get(field))
                        .is_some_and(|option| option.is_mode())
            };
            let is_in_snapshot =
                |field: &Field| snapshot.get(field).is_some_and(|value| !value.is_empty());
            // After a restore that was cut short, the old model may still be there with its options.
            let is_model_unsettled = fields.iter().any(|outcome| {
                outcome.field == Field::Model && outcome.status == Status::Failed(Reason::NotSent)
            });
            for (field, _) in layers.overrides.fields().chain(layers.runtime.fields()) {
                if !is_model_unsettled && !is_mode(&field) && !is_in_snapshot(&field) {
                    write.forget(&field);
                }
            }
        }
        write.patch
    }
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

impl Write<'_> {
    fn choose(&mut self, field: &Field, value: &str) {
        self.patch.set(Layer::Overrides, field.clone(), value);
        if *field == Field::Model {
            // Kandev's chat selector also keeps the model among the options.
            self.remove(Layer::Overrides, &Field::option("model"));
        }
    }

    /// The agent moved a field by itself. Noting where, as a provider's report, makes the next start
    /// end up there too, without a second warning.
    fn displaced(&mut self, field: &Field, in_effect: Option<&str>) {
        self.forget(field);
        if let Some(value) = in_effect.filter(|value| !value.is_empty()) {
            self.patch.set(Layer::Runtime, field.clone(), value);
        }
    }

    fn forget(&mut self, field: &Field) {
        self.remove(Layer::Overrides, field);
        self.remove(Layer::Runtime, field);
    }

    /// Removes only what is stored, so that no write is made, and no layer created, for nothing.
    fn remove(&mut self, layer: Layer, field: &Field) {
        let stored =
            if layer == Layer::Runtime { &self.layers.runtime } else { &self.layers.overrides };
        if stored.get(field).is_some() {
            self.patch.remove(layer, field.clone());
        }
    }
}
