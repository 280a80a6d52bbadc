//! What each kind of operation asks of the agent, and reports afterwards.

use std::borrow::Cow;

use kandev_acp_model::{Configuration, Field, Layers};

use crate::{Effect, FieldOutcome, Reason};

/// The values that an operation sends, and where they come from.
#[derive(Clone, Copy)]
pub(crate) enum Request<'a> {
    /// A rule's or a person's values.
    Set(&'a Configuration),
    /// The snapshot.
    Restore(&'a Configuration),
    /// Stored values, for a new process.
    Replay(&'a Configuration),
}

impl<'a> Request<'a> {
    pub(crate) fn effect(self) -> Effect {
        match self {
            Self::Set(_) => Effect::Set,
            Self::Restore(_) => Effect::Restored,
            Self::Replay(_) => Effect::Replayed,
        }
    }

    /// The values to send, given those that the agent is known to have.
    pub(crate) fn target(
        self,
        present: impl Fn(&Field) -> Option<String>,
    ) -> Cow<'a, Configuration> {
        // An empty value in the snapshot only needs restoring once the option has another.
        let is_wanted = |(field, value): &(Field, &str)| {
            !value.is_empty() || present(field).is_some_and(|now| !now.is_empty())
        };
        match self {
            Self::Set(values) | Self::Replay(values) => Cow::Borrowed(values),
            Self::Restore(snapshot) => Cow::Owned(snapshot.fields().filter(is_wanted).collect()),
        }
    }

    /// Whether fields that the request doesn't name must keep their values.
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
            (Self::Replay(_), Some(Reason::FieldNotOffered)) => is_overridden(),
            _ => true,
        }
    }
}
