//! Which of a task's sessions the rules configure.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::SessionRecord;

/// A task's original session, and how it is known; or why there is none.
///
/// Its JSON is `{session_id, basis, reason}`, where `basis` is the case's name in snake case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Original<'a> {
    /// This session alone carries the marker.
    Marked(&'a SessionRecord),
    /// None is marked, and it started first among those that no workflow switch created.
    Earliest(&'a SessionRecord),
    /// Several sessions carry the marker.
    SeveralMarked,
    /// None is marked, and the two earliest started at the same instant.
    Tied,
    /// None is marked, and there is none that a workflow switch didn't create.
    NoCandidate,
}

impl<'a> Original<'a> {
    /// The session, if there is one.
    pub fn session(self) -> Option<&'a SessionRecord> {
        match self {
            Self::Marked(session) | Self::Earliest(session) => Some(session),
            Self::SeveralMarked | Self::Tied | Self::NoCandidate => None,
        }
    }

    fn basis(self) -> &'static str {
        match self {
            Self::Marked(_) => "marked",
            Self::Earliest(_) => "earliest",
            Self::SeveralMarked => "several_marked",
            Self::Tied => "tied",
            Self::NoCandidate => "no_candidate",
        }
    }

    /// Why, in words.
    #[doc(hidden)]
    pub fn reason(self) -> &'static str {
        match self {
            Self::Marked(_) => "it is marked as the task's first session",
            Self::Earliest(_) => {
                "no session is marked, and it is the earliest that no workflow switch created"
            }
            Self::SeveralMarked => "several sessions are marked as the task's first",
            Self::Tied => "no session is marked, and the two earliest started at the same instant",
            Self::NoCandidate => {
                "no session is marked, and there is none that a workflow switch did not create"
            }
        }
    }
}

impl Serialize for Original<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Original", 3)?;
        fields.serialize_field("session_id", &self.session().map(|session| &session.id))?;
        fields.serialize_field("basis", self.basis())?;
        fields.serialize_field("reason", self.reason())?;
        fields.end()
    }
}

/// Finds the original among all of one task's sessions. State, `is_primary` and ids play no part.
pub fn find_original(sessions: &[SessionRecord]) -> Original<'_> {
    let mut marked = sessions.iter().filter(|session| session.is_marked_original);
    match (marked.next(), marked.next()) {
        (Some(session), None) => return Original::Marked(session),
        (Some(_), Some(_)) => return Original::SeveralMarked,
        (None, _) => {}
    }
    let candidates = sessions.iter().filter(|session| !session.is_workflow_switch);
    // A session without a start time comes last.
    let earliest =
        candidates.clone().min_by_key(|session| (session.started_at.is_none(), session.started_at));
    let Some(earliest) = earliest else { return Original::NoCandidate };
    let is_tied =
        candidates.filter(|session| session.started_at == earliest.started_at).count() > 1;
    if is_tied { Original::Tied } else { Original::Earliest(earliest) }
}
